"""What holds for each built-in method: its tensors' devices, its idle settings, and its privacy."""

import ast
import re
from pathlib import Path

import pytest
import tiny
import torch
from metrics.toys import resnet_or_skip
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import wherewhat
from benchmarks.gpu_check import HostDraws
from wherewhat.config.toml import load_config
from wherewhat.config.validate import keys_in, unused_settings
from wherewhat.methods.settings import Section
from wherewhat.model.header import Header
from wherewhat.model.trained import Model
from wherewhat.registry import BUILT_IN, method_of
from wherewhat.training.distributed import World
from wherewhat.training.trainer import Trainer

META = torch.device("meta")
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


class OneDevice(TorchDispatchMode):
    """Fails where a GPU would: on tensors of two devices in one operation, and on float64."""

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **keywords or {})
        given = [t for t in tree_leaves((arguments, keywords)) if isinstance(t, torch.Tensor)]
        # A GPU's tensor may be copied to, and be indexed by, one on the CPU.
        if not re.match(r"aten\.(copy_|_?index(_put_?)?)\.", str(function)):
            assert len({t.device for t in given if t.ndim}) < 2, function
        made = [t for t in tree_leaves(result) if isinstance(t, torch.Tensor)]
        assert not any(t.is_meta and t.dtype == torch.float64 for t in made), function
        return result


def test_the_check_notices_a_stray_tensor_and_float64():
    ones = torch.ones(2, 2, device=META)
    for fault in (lambda: torch.nn.functional.linear(ones, torch.ones(2, 2)), ones.double):
        with pytest.raises((AssertionError, RuntimeError)), OneDevice():
            fault()


@each_method
def test_every_tensor_stays_on_the_device(method, monkeypatch):
    monkeypatch.setattr("wherewhat.training.trainer.Draws", HostDraws)
    config, pictures = small_config(method), wherewhat.open_dataset(tiny.pixels())
    trainer = Trainer(config, pictures, World(META))
    trainer.steps = LATE_STEP
    # torch has no autocast for this device.
    autocast = torch.autocast
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: autocast("cpu", enabled=False))
    with OneDevice():
        batches = trainer.next_batches()
        for phase in trainer.setup.phases:
            assert all(term.is_meta for term in trainer.compute_gradients(phase, batches).values())

    architecture = method_of(config).architecture(config)
    header = Header(architecture=architecture, preprocessing=pictures.preprocessing)
    model = Model(header, architecture.build().state_dict(), META)
    with OneDevice():
        images = model.generator_pass(torch.zeros(2, model.latent_dim, device=META), None)
        assert images.shape == (2, 3, 16, 16)
        assert not model.can_encode or model.encoder_pass(images).shape == (2, model.latent_dim)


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
        text = "".join(file.read_text("utf-8") for file in root.glob(f"*/{family}/*.py"))
        assert set(re.findall(r"from wherewhat\.\w+\.(\w+)", text)) & set(families) == {family}


def test_no_other_package_asks_which_method_it_has():
    root = Path(wherewhat.__file__).parent
    family = re.compile(r"wherewhat\.(methods|nets)\.(adversarial|dials|gan|photos|vae)")
    asking = []
    for file in root.rglob("*.py"):
        if file.relative_to(root).parts[0] in ("methods", "nets", "migration.py"):
            continue
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            imports = isinstance(node, ast.ImportFrom) and family.match(node.module or "")
            tests = isinstance(node, ast.Compare | ast.MatchValue) and any(
                isinstance(part, ast.Constant) and part.value in (*BUILT_IN, "vae")
                for part in ast.walk(node)
            )
            asking += [f"{file.name}:{node.lineno}"] if imports or tests else []
    assert asking == []
