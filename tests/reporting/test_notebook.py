"""What a notebook shows of each result: a short table or a picture, with names as text."""

import pickle
from pathlib import Path

import pytest

import wherewhat
from tests.reporting import toys
from tests.reporting.test_browse import bars, model
from wherewhat import display

MARKUP = "<b onclick=x>$a$"


def test_a_table_is_short_and_holds_text():
    shown = display.table([MARKUP], [[n / 3] for n in range(25)])
    assert shown.count("<tr>") == 21 and "and 5 more" in shown and "0.3333<" in shown
    assert "&lt;b onclick=x&gt;" in shown and MARKUP not in shown


@pytest.mark.parametrize("name", ["t.png", "t.gif"])
def test_a_traversal_is_a_path_that_shows_its_picture(tmp_path, name):
    path = wherewhat.traverse(toys.bars(), out=tmp_path / name, steps=2)
    assert isinstance(path, Path) and path == tmp_path / name
    assert {path} == {tmp_path / name} and repr(path) == repr(tmp_path / name)
    assert type(pickle.loads(pickle.dumps(path))) is type(tmp_path)
    assert f"data:image/{name[2:]};base64" in path._repr_html_()
    assert path.parent._repr_html_() is None
    path.unlink()
    assert path._repr_html_() is None


def test_a_collection_shows_its_worst_fits(tmp_path):
    _, pixels = bars(30)
    folder = toys.write_pictures(tmp_path / "bars", pixels)
    found = wherewhat.browse(model(), folder, out=tmp_path / "b.html")
    assert len(repr(found)) < 300 and found._repr_html_().count("<img") >= 8
    assert found.worst_fits[0]["name"] in found._repr_html_()


def test_every_kind_of_result_is_short(tmp_path):
    named, (codes, pixels) = model(), bars(300)
    named.code_names = {MARKUP: [0]}
    folder = toys.write_pictures(tmp_path / "bars", pixels[:2])
    results = {
        "<img": [named, wherewhat.project(named, folder, steps=2, distance="pixel")],
        "<table": [
            wherewhat.tpl(named, "pixel", points=3, draws=2),
            wherewhat.score_codes(codes, (codes > 0).astype(int), metrics="mig"),
            wherewhat.rank([named, toys.bars()], distance="pixel"),
        ],
    }
    for tag, shown in results.items():
        for result in shown:
            assert len(repr(result)) < 300 and tag in result._repr_html_()
            assert MARKUP not in result._repr_html_()
