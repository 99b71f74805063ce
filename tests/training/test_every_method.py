"""What holds for each built-in method: it works on a GPU, names idle settings, and stands alone."""

import ast
import re
from pathlib import Path

import pytest
import tiny
import torch
from metrics.toys import resnet_or_skip
from training.simulated_gpu import DEVICE, lacks_mps_kernel, simulated_gpu

import wherewhat
from wherewhat.config.toml import load_config
from wherewhat.config.validate import keys_in, unused_settings
from wherewhat.methods.muon import Muon
from wherewhat.methods.settings import Section
from wherewhat.registry import BUILT_IN, method_of
from wherewhat.training.distributed import World
from wherewhat.training.trainer import Trainer

# Every phase and every term has joined by then, and each lazy phase is due.
LATE_STEP = 16_000
VAE = {"vae__widths": [4, 4], "vae__hidden": 8, "vae__batch": 8, "vae__discriminator_width": 8}

each_method = pytest.mark.parametrize("method", [*BUILT_IN, "photos-gan"])


def small_config(method):
    if method == "photos":
        resnet_or_skip()
        return load_config(
            "photos", tiny.PHOTOS | {"data.resolution": 16, "photos.pose": "turning"}
        )
    if method == "photos-gan":
        resnet_or_skip()
        return load_config(method, tiny.PHOTOS_GAN)
    own = tiny.DIALS if method == "dials" else VAE if method in tiny.VAES else {}
    return tiny.config(**own | {"method": method, "loss__augment_below": 100})


def test_the_simulated_gpu_notices_what_a_real_one_would():
    with simulated_gpu() as gpu:
        ones = torch.ones(2, 2, device=DEVICE)
        for fault in (lambda: torch.nn.functional.linear(ones, torch.ones(2, 2)), ones.double):
            with pytest.raises(AssertionError):
                fault()
        assert (ones @ ones).sum().tolist() == 8 and gpu.waits.total() == 1
        for wait in (ones.sum().item, lambda: ones.new_tensor([1]), lambda: ones[:, [0]]):
            gpu.waits.clear()
            wait()
            assert gpu.waits.total() == 1
    assert not lacks_mps_kernel(torch.ops.aten.mm.default)
    assert lacks_mps_kernel(torch.ops.aten._cudnn_rnn.default)


@each_method
@pytest.mark.filterwarnings("ignore:.*copying from a non-meta parameter")
def test_a_whole_run_and_an_edit_work_on_a_gpu(method, run):
    config, pictures = small_config(method), tiny.pixels()
    kimg = 0.096 if method == "dials" else config.training.kimg  # Until D has joined.
    train, load, edit = wherewhat.train, wherewhat.load, wherewhat.edit
    with simulated_gpu() as gpu:
        train(pictures, run, config, kimg=config.batch / 1000)
        train(pictures, run, kimg=kimg, resume=True)
        model = load(run, "auto")
        assert model.device == DEVICE
        codes = torch.linspace(-1, 1, 2 * model.latent_dim).view(2, -1)
        images = model.generate(codes)
        edit(model, images[:1], shift={0: 1}, out=run / "edited", steps=1, distance="pixel")
    assert list((run / "edited").glob("*.png"))
    torch.testing.assert_close(
        wherewhat.load(run, "cpu").generate(codes), images, rtol=0, atol=1e-4
    )
    assert [str(operation) for operation in gpu.operations if lacks_mps_kernel(operation)] == []


@each_method
def test_a_step_never_waits_for_the_gpu(method):
    config, pictures = small_config(method), wherewhat.open_dataset(tiny.pixels())
    with simulated_gpu() as gpu:
        trainer = Trainer(config, pictures, World(DEVICE))
        # Not a multiple of 16: `photos` then refits its basis, in float64 on the CPU.
        trainer.steps = LATE_STEP + 8
        gpu.waits.clear()
        terms = trainer.step()
        assert not gpu.waits
        assert all(term.device == DEVICE and term.isfinite() for term in terms.values())


def test_muon_on_a_gpu_takes_the_cpu_s_step_in_few_kernels():
    shapes = [(16, 2 + extra, 3, 3) for extra in range(9)] + [(40, 16)]
    generator = torch.Generator().manual_seed(0)
    gradients = [torch.randn(shape, generator=generator) for shape in shapes]

    def optimizer(device):
        weights = [torch.nn.Parameter(torch.zeros(shape, device=device)) for shape in shapes]
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient.to(device)
        return Muon(weights, weights, rate=1.0), weights

    muon, wanted = optimizer("cpu")
    muon.step()
    with simulated_gpu() as gpu:
        muon, found = optimizer(DEVICE)
        gpu.operations.clear()
        muon.step()
        # The five steps have three products each, for all ten matrices together.
        assert sum(n for name, n in gpu.operations.items() if "mm" in str(name)) == 15
        torch.testing.assert_close([weight.cpu() for weight in found], wanted, rtol=0, atol=1e-3)


@each_method
def test_a_setting_that_training_never_reads_gets_a_warning(method, monkeypatch):
    config, pictures = small_config(method), wherewhat.open_dataset(tiny.pixels())
    read = set()

    def noting(section, name):
        read.add((id(section), name))
        return object.__getattribute__(section, name)

    with monkeypatch.context() as patch:
        patch.setattr(Section, "__getattribute__", noting, raising=False)
        method_of(config).automatic(config, pictures, tiny.CPU)
        trainer = Trainer(config, pictures, World(tiny.CPU))
        for trainer.steps in (0, LATE_STEP):
            trainer.step()

    def was_read(name):
        section, _, key = name.rpartition(".")
        holder = config.value(section) if section else config
        if not isinstance(holder, Section):  # A critic's shape is passed on whole.
            holder, key = config, section
        return (id(holder), key) in read or key not in type(holder).model_fields

    for_the_run = ("data.", "output.", "evaluation.", "training.kimg", "training.minutes")
    for_the_run += ("training.init_from", "description", "format_version")
    unread = [n for n in keys_in(type(config)) if not n.startswith(for_the_run) and not was_read(n)]
    assert unused_settings(config, unread) == unread


def test_no_family_of_methods_borrows_from_another():
    root, families = Path(wherewhat.__file__).parent, ("dials", "gan", "photos", "vae")
    for family in families:
        files = [*root.glob(f"*/{family}/*.py"), *root.glob(f"*/{family}.py")]
        text = "".join(file.read_text("utf-8") for file in files)
        assert set(re.findall(r"from wherewhat\.\w+\.(\w+)", text)) & set(families) == {family}


def test_no_other_package_asks_which_method_it_has():
    root = Path(wherewhat.__file__).parent
    family = re.compile(r"wherewhat\.(methods|nets)\.(adversarial|dials|gan|photos|vae)")
    asking = []
    for file in root.rglob("*.py"):
        if file.relative_to(root).parts[0] in ("methods", "nets", "registry.py", "migration.py"):
            continue
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            imports = isinstance(node, ast.ImportFrom) and family.match(node.module or "")
            tests = isinstance(node, ast.Compare | ast.MatchValue) and any(
                isinstance(part, ast.Constant) and part.value in (*BUILT_IN, "vae")
                for part in ast.walk(node)
            )
            asking += [f"{file.name}:{node.lineno}"] if imports or tests else []
    assert asking == []
