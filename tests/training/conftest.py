import numpy as np
import pytest
import tiny

from wherewhat.config.toml import to_toml


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "pictures.npy"
    np.save(path, tiny.pixels())
    return path


@pytest.fixture
def preset(tmp_path):
    path = tmp_path / "tiny.toml"
    path.write_text(to_toml(tiny.config()))
    return path


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def train(cli, source, preset, run):
    """`wherewhat train` with the tiny preset, which lasts four steps of 8 pictures."""

    def command(*flags, out=run, data=source):
        return cli("train", data, "--out", out, "--preset", preset, *flags)

    return command
