import tiny
import torch

from wherewhat.training import machine


def test_without_a_compiler_training_goes_on_quietly(monkeypatch, capfd):
    def missing(*_, **__):
        raise RuntimeError("No working C++ compiler found")

    monkeypatch.setattr(torch, "compile", missing)
    monkeypatch.setattr(machine, "_compiler_works", machine._compiler_works.__wrapped__)
    asked, plain = tiny.trainer(runtime__compile=True), tiny.trainer(runtime__compile=False)
    torch.testing.assert_close(asked.step(), plain.step(), rtol=0, atol=0)
    assert not asked.compiler.active
    assert capfd.readouterr() == ("", "")


def test_traced_networks_give_the_same_gradients_and_leave_r1_eager(monkeypatch):
    """Traced as for the compiler, forward and backward, but without generating code."""
    compile_ = torch.compile
    monkeypatch.setattr(
        torch,
        "compile",
        lambda f, **given: compile_(f, backend="aot_eager", fullgraph=True, **given),
    )
    monkeypatch.setattr(machine, "_compiler_works", lambda device: True)
    monkeypatch.setitem(machine.AUTO_COMPILE_STEP, "cpu", 2)
    traced, plain = tiny.trainer(), tiny.trainer(runtime__compile=False)
    traced.next_batches()
    assert not traced.compiler.active
    traced.steps = plain.steps = 2
    found, wanted = tiny.phase_gradients(traced), tiny.phase_gradients(plain)
    assert traced.compiler.active
    for name in ("generator", "discriminator", "r1"):
        tiny.assert_near(found[name], wanted[name])
