"""`score` pairs rows by key, or refuses. The expected scores are those of arrays in one order."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

import wherewhat
from wherewhat.errors import DataError, SettingsError

COUNT = 60
RNG = np.random.default_rng(0)
FACTORS = np.tile(np.indices((2, 3)).reshape(2, -1).T, (COUNT // 6, 1))
CODES = (FACTORS + RNG.normal(0, 0.3, FACTORS.shape)).round(4)
IN_ORDER, SHUFFLED = np.arange(COUNT), RNG.permutation(COUNT)


def mig(rows=IN_ORDER):
    return pytest.approx(wherewhat.score_codes(CODES[rows], FACTORS[rows], "mig").scores)


def write(path, header, values, rows, key):
    """`header` and `key(row)` have {} where the values go."""
    lines = [key(row).replace("{}", ",".join(map(str, values[row]))) for row in rows]
    titles = "z0,z1" if values is CODES else "a,b"
    path.write_text("\n".join([header.replace("{}", titles), *lines]))
    return path


def score(folder, codes, factors, rows=SHUFFLED, code_rows=IN_ORDER, **options):
    files = (
        write(folder / "c.csv", codes[0], CODES, code_rows, codes[1]),
        write(folder / "f.csv", factors[0], FACTORS, rows, factors[1]),
    )
    return wherewhat.score(*files, "mig", **options)


FILES = ("file,{}", lambda row: f"{row:04}.png,{{}}")
PERSONS = ("file,{}", lambda row: f"p{row % 4}_{row:04}.png,{{}}")
IDS = ("id,{}", lambda row: f"{row},{{}}")
INDEX = (",{}", lambda row: f"{row},{{}}")
LAST = ("{},stimulus", lambda row: f"{{}},{3 * row + 100}")
NO_KEY = ("{}", lambda row: "{}")


@pytest.mark.parametrize(
    ("codes", "factors"),
    [
        (FILES, IDS),
        (FILES, INDEX),
        (IDS, FILES),
        (IDS, ("nr,{}", lambda row: f"{row}.0,{{}}")),
        (LAST, LAST),
        (FILES, (",{},image", lambda row: f"{(row + 7) % COUNT},{{}},C:\\x\\{row:04}.PNG")),
        (
            ("file,id,{}", lambda row: f"x{row}.png,{row + 5},{{}}"),
            ("id,{}", lambda r: f"{r + 5},{{}}"),
        ),
    ],
)
def test_shuffled_rows_are_paired_by_key(tmp_path, codes, factors):
    result = score(tmp_path, codes, factors)
    assert result.scores == mig() and result.data["latent_dim"] == 2
    assert (result.data["tables"][0]["matched"], len(result.labels)) == (COUNT, 2)


def test_a_repeated_name_does_not_turn_the_keys_off(tmp_path, caplog):
    twice = np.r_[IN_ORDER, 3]
    assert score(tmp_path, FILES, IDS, np.r_[SHUFFLED, 3], twice).scores == mig(twice)
    renamed = ("id,{}", lambda row: f"{row or 1},{{}}")
    assert score(tmp_path, FILES, renamed).scores == mig(IN_ORDER[2:])
    assert "disagree about 0001.png" in caplog.text


def test_rows_without_a_partner_are_counted(tmp_path, caplog):
    result = score(tmp_path, FILES, IDS, SHUFFLED[SHUFFLED >= 12], IN_ORDER[:-6])
    assert result.scores == mig(IN_ORDER[12:-6])
    assert "12 row(s) have no row of labels: 0000.png" in caplog.text


@pytest.mark.parametrize(
    ("codes", "factors", "message"),
    [
        (FILES, ("id,{}", lambda row: f"{row + 500},{{}}"), "No column of .*f.csv names"),
        (PERSONS, FILES, "labels-from-path"),
        (IDS, (",{}", lambda row: f"{row + 500},{{}}"), "No column"),
        (("file,{}", lambda row: f"{row + 1}.png,{{}}"), INDEX, "No column"),
        (INDEX, INDEX, "may be the key"),
        (INDEX, FILES, "may be the key"),
        (FILES, ("id,no,{}", lambda r: f"{r},{(r + 1) % COUNT},{{}}"), "'id' and column 'no'"),
    ],
)
def test_keys_that_do_not_settle_it_are_refused(tmp_path, codes, factors, message):
    with pytest.raises(DataError, match=message):
        score(tmp_path, codes, factors)


def test_the_options_settle_it(tmp_path):
    assert score(tmp_path, INDEX, INDEX, key="1").scores == mig()
    assert score(tmp_path, INDEX, FILES, key="file").scores == mig()
    assert score(tmp_path, NO_KEY, IDS, key="id").scores == mig()
    assert score(tmp_path, PERSONS, FILES, labels_from_path="*_{id}.png").scores == mig()
    options = {"labels_from_path": "{person}_{id}.png", "where": "person=p0,p1", "columns": "a,b"}
    assert score(tmp_path, PERSONS, FILES, **options).scores == mig(IN_ORDER % 4 < 2)


def test_order_serves_where_one_side_has_no_key(tmp_path, caplog):
    assert score(tmp_path, INDEX, INDEX, IN_ORDER).scores == mig()
    assert "Only one side" not in caplog.text
    for codes, factors in ((NO_KEY, FILES), (FILES, NO_KEY)):
        caplog.clear()
        assert score(tmp_path, codes, factors, IN_ORDER).scores == mig()
        assert "Only one side has keys" in caplog.text


def test_labels_can_come_from_the_codes_file_names(tmp_path, cli):
    key = lambda row: f"{FACTORS[row, 0]}/{FACTORS[row, 1]}-{row}.jpg,{{}}"  # noqa: E731
    codes = write(tmp_path / "c.csv", "file,{}", CODES, IN_ORDER, key)
    shown = cli("score", codes, "--labels-from-path", "{a}/{b}-*", "--metrics", "mig", "--json")
    assert json.loads(shown.stdout)["scores"] == mig()
    with pytest.raises(SettingsError, match="file of labels"):
        wherewhat.score(codes)


class Frame(SimpleNamespace):
    def __array__(self, dtype=None, copy=None):
        return self.values


def test_frames_are_paired_by_their_index():
    codes = Frame(values=CODES, index=IN_ORDER + 10)
    factors = Frame(values=FACTORS[SHUFFLED], index=SHUFFLED + 10)
    assert wherewhat.score_codes(codes, factors, "mig").scores == mig()
    factors.index = SHUFFLED + 500
    with pytest.raises(DataError, match="No column"):
        wherewhat.score_codes(codes, factors, "mig")
