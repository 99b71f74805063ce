import json

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

import wherewhat
from tests.editing import toys
from wherewhat.controls import examples, suggestions, teaching
from wherewhat.errors import DataError, SettingsError


def balls(count, x=0.0, red=0.0, seed=0):
    return toys.draw_ball(0.3 * toys.random_codes(count, 3, seed) + torch.tensor([x, 0, red]))


def edited(model, image, **change):
    return wherewhat.edit(model, image, steps=0, out=None, **change).codes[0].tolist()


def between(having, lacking, count=None):
    choice = teaching.CodeChoice(np.ones(having.shape[1]), count)
    return teaching.control_between(teaching.Examples(having), teaching.Examples(lacking), choice)


def test_a_control_uses_the_codes_that_differ_and_its_unit_is_their_difference():
    having, lacking = np.random.default_rng(0).normal(size=(2, 200, 100))
    having[:, [7, 30]] += [2, -1]
    control = between(having, lacking)
    assert control.codes == [7, 30]
    gap = np.subtract(*control.groups[::-1])
    np.testing.assert_allclose(gap, (having.mean(0) - lacking.mean(0))[[7, 30]], atol=1e-5)
    ideal = roc_auc_score(np.arange(400) < 200, np.r_[having, lacking][:, [7, 30]] @ [2, -1])
    assert control.separation == pytest.approx(ideal, abs=0.02)
    assert len(between(having, lacking, 5).codes) == 5


def test_separation_is_at_chance_for_groups_that_differ_only_by_chance():
    pairs = np.random.default_rng(0).normal(size=(12, 2, 20, 128))
    found = [between(*pair, 12).separation for pair in pairs]
    assert np.mean(found) == pytest.approx(0.5, abs=0.08)


def test_a_control_is_shifted_set_and_taken():
    model = toys.ball()
    taught = wherewhat.teach(model, "ripe", with_=balls(60, red=1), without=balls(60, red=-1))
    assert taught.codes == [2] and taught.separation > 0.99
    picture, source = toys.draw_ball(torch.tensor([[1.0, 0, 0.5], [0, 1, -1.5]]))
    assert edited(model, picture, shift={"ripe": 1}) == pytest.approx([1, 0, 2.5], abs=0.1)
    assert edited(model, picture, set={"ripe": 0}) == pytest.approx([1, 0, -1], abs=0.1)
    assert edited(model, picture, from_=source, take="ripe") == pytest.approx([1, 0, -1.5], abs=0.1)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("balls"), ["file,colour,left,x,grade"]
    for number, (colour, red) in enumerate([("Grey", -1.5), ("Red, dark", 0), ("Red", 2)] * 20):
        x = round(float(np.sin(number * 2.0)), 2)
        toys.save_picture(folder / f"{number}.png", toys.draw_ball(torch.tensor([[x, 0, red]]))[0])
        rows.append(
            f'{number}.png,"{colour}",{"yes" if x < 0 else "no"},{10 * x + 50},{number % 3}'
        )
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


@pytest.mark.parametrize(
    ("label", "change", "expected"),
    [
        ("colour", {"set": {"c": "red"}}, [0, 1, 2]),
        ("colour", {"set": {"c": "Red, dark"}}, [0, 1, 0]),
        ("colour=Red", {"shift": {"c": 1}}, [0, 1, 3.75]),
        ("left", {"shift": {"c": 1}}, [-1.27, 1, 1]),
        ("left", {"set": {"c": "no"}}, [0.63, 1, 1]),
        ("x", {"set": {"c": 60}}, [1, 1, 1]),
        ("grade", {"set": {"c": 0}}, [0, 1, -1.5]),
    ],
)
def test_a_label_of_any_kind_teaches(labelled, label, change, expected):
    model, picture = toys.ball(), toys.draw_ball(torch.tensor([[0, 1.0, 1]]))
    assert wherewhat.teach(model, "c", data=labelled, label=label).separation > 0.95
    assert edited(model, picture, **change) == pytest.approx(expected, abs=0.15)


def test_a_wrong_value_or_direction_is_explained(labelled):
    model = toys.ball()
    wherewhat.teach(model, "colour", data=labelled, label="colour")
    with pytest.raises(SettingsError, match="Did you mean 'Grey'"):
        edited(model, 1, set={"colour": "Gray"})
    with pytest.raises(SettingsError, match="--set colour="):
        edited(model, 1, shift={"colour": 1})
    with pytest.raises(DataError, match="same codes"):
        wherewhat.teach(model, "same", with_=balls(5), without=balls(5))


def test_the_command_stores_the_control_in_the_file(cli, refused, labelled, tmp_path):
    # At the size of the pictures, so that no subject is searched for.
    toys.untrained_photos(resolution=32).save(model := tmp_path / "m.safetensors")
    command = ("teach", model, "c", "--data", labelled, "--label", "colour")
    taught = json.loads(cli(*command, "--where", "colour!=Grey", "--json").stdout)
    assert taught["counts"] == {"Red": 20, "Red, dark": 20}
    assert wherewhat.load(model).controls["c"].codes == taught["codes"]
    assert "--force" in refused(*command) and "Separation" in cli(*command, "--force").stdout
    assert "values: Grey" in cli("name", model, "hue=c", "--remove", "c").stdout
    assert "hue" in wherewhat.load(model)._repr_html_()
    assert "three ways" in refused("teach", model, "d", "--with", labelled)
    sides = ("--with", labelled / "0.png", "--without", labelled / "1.png")
    assert "at least 3" in refused("teach", model, "d", *sides)


class SeesRed:
    """Stands in for SigLIP, and knows only of red."""

    def __init__(self, device):
        pass

    def pictures(self, images):
        return toys.read_ball(images)[:, 2:].numpy()

    def phrases(self, texts):
        return np.array(
            [[-1.0 if "blue colours" in text else "ripe" in text] for text in texts], float
        )


def test_words_teach_and_name_and_are_marked_as_model_labelled(monkeypatch):
    monkeypatch.setattr(examples, "Siglip", SeesRed)
    monkeypatch.setattr(suggestions, "Siglip", SeesRed)
    model, data = wherewhat.wrap(toys.draw_ball, toys.read_ball, 3), balls(120)
    taught = wherewhat.teach(model, "ripe", data=data, words="a ripe ball", against="a ball")
    assert taught.model_labelled and taught.codes == [2]
    assert edited(model, balls(1), shift={"ripe": 1})[2] > toys.read_ball(balls(1))[0, 2] + 0.5
    named = wherewhat.name(model, data=data, accept=True)
    assert named.names == {"warmth": [2]} and "model-labelled" in named._repr_html_()
    assert named.ends == {"warmth": ("blue colours", "red and orange colours")}


def test_held_codes_stay_and_detail_codes_are_used_only_where_no_control_differs():
    having, lacking = np.random.default_rng(0).normal(size=(2, 400, 8))
    having[:, [1, 2, 7]] += [2, 1, 1.5]
    model = toys.untrained_photos()
    for hold, expected in (((), [1, 2]), ("1,2", [7])):
        choice = teaching.CodeChoice.of(model, hold=hold)
        sides = teaching.Examples(having), teaching.Examples(lacking)
        assert teaching.control_between(*sides, choice).codes == expected
    with pytest.raises(SettingsError, match="none left"):
        teaching.CodeChoice.of(model, hold=range(8))


def test_a_group_takes_out_what_only_differs_between_groups():
    """Slides that are redder hold more of the balls on the right."""
    slide, order = np.divmod(np.arange(96), 12)
    is_right = order < 2 + slide
    codes = 0.1 * toys.random_codes(96, 3).numpy()
    codes += np.stack([is_right - 0.5, 0 * slide, 0.5 * slide - 1.5], 1)
    sides = [teaching.Examples(codes[rows], slide[rows]) for rows in (is_right, ~is_right)]
    assert between(*(side.codes for side in sides)).codes == [0, 2]
    control = teaching.control_between(*sides, teaching.CodeChoice(np.ones(codes.shape[1])))
    assert control.codes == [0] and control.separation > 0.99
    design = np.c_[is_right, np.eye(8)[slide]]
    expected = np.linalg.lstsq(design, codes[:, 0], rcond=None)[0][0]
    assert np.subtract(*control.groups[::-1]) == pytest.approx(expected, abs=1e-5)


def test_the_group_is_a_column_of_the_data(labelled):
    model = toys.ball()
    taught = wherewhat.teach(model, "left", data=labelled, label="left", group="colour", hold="red")
    assert taught.codes == [0] and taught.separation > 0.95
    with pytest.raises(DataError, match="groups decide the label"):
        wherewhat.teach(model, "red", data=labelled, label="colour", group="grade", force=True)


def test_obedience_tells_a_control_that_is_decoded_from_one_that_is_only_measured(caplog):
    sides = {"with_": balls(20, red=1), "without": balls(20, red=-1)}
    assert wherewhat.teach(toys.ball(), "ripe", **sides).obedience == pytest.approx(1, abs=0.05)
    blind = wherewhat.wrap(lambda c: toys.draw_ball(c * torch.tensor([1, 1, 0])), toys.read_ball, 3)
    taught = wherewhat.teach(blind, "ripe", **sides)
    assert taught.separation > 0.99 and abs(taught.obedience) < 0.05
    assert "reproduces little" in caplog.text


def test_the_subject_of_labelled_photographs_is_found(tmp_path):
    model, rows = toys.ball(), ["file,ripe"]
    model.photographic = True
    for number, red in enumerate([-1, 1] * 3):
        page = torch.full((3, 72, 144), 0.7)
        page[:, 8:56, :48] = toys.draw_ball(torch.tensor([[0, 0, red + number / 50]]), 48)[0]
        toys.save_picture(tmp_path / f"{number}.png", page)
        rows.append(f"{number}.png,{'yes' if red > 0 else 'no'}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    wherewhat.teach(model, "ripe", data=tmp_path, label="ripe", codes=1)
    control = model.controls["ripe"]
    assert control.codes == [2] and np.ravel(control.groups) == pytest.approx([-1, 1], abs=0.2)
