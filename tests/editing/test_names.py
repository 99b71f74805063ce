import errno
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import wherewhat
from tests.editing import toys
from wherewhat.errors import ModelError


def test_names_are_stored_renamed_and_removed(cli, model_file):
    before = wherewhat.load(model_file).fingerprint
    model_file.chmod(0o600)
    assert cli("name", model_file, "smile=3", "größe [b]=1,5,1").status == 0
    assert wherewhat.load(model_file).code_names == {"smile": [3], "größe [b]": [1, 5]}
    assert "größe [b]" in cli("name", model_file).stdout

    outcome = cli("name", model_file, "grin=smile,0", "--remove", "smile,größe [b]", "--json")
    assert json.loads(outcome.stdout)["names"] == {"grin": [3, 0]}
    assert wherewhat.load(model_file).fingerprint == before
    assert model_file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fine=1", "a=99"], "codes 0 to 5"),
        (["a=-1"], "codes 0 to 5"),
        (["a=smlie"], "Known: smile"),
        (["--remove", "frown"], "Known: smile"),
        (["7=1"], "number"),
        (["a,b=1"], "cannot hold ','"),
        (["a\nb=1"], "cannot hold"),
        (["a" * 65 + "=1"], "at most 64"),
        ([" =1"], "must be some text"),
        (["smile"], "smile=3"),
        (["a=1", "a=2"], "twice"),
        (["--suggest"], "--data"),
    ],
)
def test_a_refused_name_leaves_the_file_alone(refused, model_file, arguments, message):
    wherewhat.name(model_file, {"smile": 3})
    before = model_file.read_bytes()
    assert message in refused("name", model_file, *arguments)
    assert model_file.read_bytes() == before


def test_a_full_disk_changes_neither_the_file_nor_the_model(model_file, monkeypatch):
    model, before = wherewhat.load(model_file), model_file.read_bytes()

    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(OSError, match="No space"):
        wherewhat.name(model, {"smile": 3})
    assert model_file.read_bytes() == before and model.code_names == {}
    assert list(model_file.parent.iterdir()) == [model_file]


def test_names_given_at_once_through_several_copies_all_stay(model_file):
    copies = [wherewhat.load(model_file) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda code: wherewhat.name(copies[code], {f"c{code}": code}), range(4)))
    assert wherewhat.load(model_file).code_names == {f"c{code}": [code] for code in range(4)}


def test_a_stale_model_does_not_overwrite_newer_weights(model_file):
    stale = wherewhat.load(model_file)
    newer = toys.untrained(method="beta-vae")
    newer.save(model_file, force=True)
    with pytest.raises(ModelError, match="Load it again"):
        wherewhat.name(stale, {"smile": 3})
    assert wherewhat.load(model_file).fingerprint == newer.fingerprint


def labelled_folder(folder, count=120):
    """Grey pictures whose two halves show the labels "left" and "right, too"; "coin" is noise."""
    labels = np.random.default_rng(0).integers(4, size=(count, 3))
    for number, (left, right, _) in enumerate(labels):
        image = torch.tensor([left, right]).repeat_interleave(4).expand(1, 8, 8) / 4
        toys.save_picture(folder / f"{number}.png", image)
    rows = (f"{number}.png,{a},{b},{c}" for number, (a, b, c) in enumerate(labels))
    (folder / "labels.csv").write_text("\n".join(['file,left,"right, too",coin', *rows]))
    return folder


def test_suggestions_follow_the_factors_and_skip_dead_codes_and_chance(tmp_path):
    def generate(codes):
        halves = torch.stack([codes[:, 1] + codes[:, 2], codes[:, 0]], dim=1).sigmoid()
        return halves.repeat_interleave(4, dim=1)[:, None, None].expand(-1, 1, 8, 8)

    def encode(images):
        return images[:, 0, 0, [7, 0, 0, 0]]  # Code 3 is read, but draws nothing.

    model, data = wherewhat.wrap(generate, encode, 4), labelled_folder(tmp_path / "data")
    found = wherewhat.name(model, data=data)
    assert {s.name: sorted(s.codes) for s in found.suggestions} == {
        "left": [1, 2],
        "right too": [0],
    }
    assert found.names == {} and all(0.9 < s.match <= 1 for s in found.suggestions)
    accepted = wherewhat.name(model, {"left": 3}, data=data, accept=True)
    assert accepted.names == {"left": [3], "right too": [0]}
