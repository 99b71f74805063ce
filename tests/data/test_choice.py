"""Choosing pictures, and attaching labels from paths and from tables that lie elsewhere."""

import gzip
import json
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from data.samples import everything, plain, save
from pyarrow.parquet import write_table

from wherewhat.data.opening import open_dataset, peek
from wherewhat.errors import DataError, SettingsError

KINDS = ("Boot", "Shoe", "Sandal")
# Each picture's grey is ten times its number, and so is its label, in the other order.
ROWS = [
    {"image": f"{n:03}.jpg", "grey": 10 * n, "tone": ["dark", "pâle"][n > 2]} for n in range(6)
][::-1]
CSV = "image,grey,tone\n" + "".join("{image},{grey},{tone}\n".format(**row) for row in ROWS)


@pytest.fixture
def folder(tmp_path):
    for n in range(6):
        save(tmp_path / "set" / KINDS[n % 3] / f"p{n % 2}_{n:03}.png", plain(10 * n, "L"))
    return tmp_path / "set"


def greys(data):
    return everything(data)[:, 0, 0, 0].tolist()


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def workbook(path, hidden="hidden"):
    """Its first and longest sheet is a hidden draft."""
    space = 'xmlns="http://schemas.openxmlformats.org/{}"'.format
    relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def cell(value):
        if isinstance(value, int):
            return f"<c><v>{value}</v></c>"
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>'

    lines = [["My shoes"], [], list(ROWS[0]), *(row.values() for row in ROWS)]
    rows = "".join(f"<row>{''.join(map(cell, line))}</row>" for line in lines)
    draft = "".join(f"<row>{cell(f'{n:03}.jpg')}{cell(0)}</row>" for n in range(50))
    link = f'<Relationships {space("package/2006/relationships")}><Relationship Id="a" '
    zipped(
        path,
        {
            "[Content_Types].xml": "<Types/>",
            "_rels/.rels": f'{link}Type="{relations}/officeDocument" Target="xl/workbook.xml"/>'
            "</Relationships>",
            "xl/workbook.xml": f'<workbook xmlns:r="{relations}"><sheets>'
            f'<sheet name="d" sheetId="2" state="{hidden}" r:id="b"/>'
            '<sheet name="s" sheetId="1" r:id="a"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": f'{link}Type="{relations}/worksheet" '
            f'Target="worksheets/s.xml"/><Relationship Id="b" Type="{relations}/worksheet" '
            'Target="worksheets/d.xml"/></Relationships>',
            "xl/worksheets/d.xml": f"<worksheet><sheetData>{draft}</sheetData></worksheet>",
            "xl/worksheets/s.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
        },
    )


WRITERS = {
    "t.tsv": lambda path: path.write_bytes(CSV.replace(",", "\t").encode()),
    "t.csv.zip": lambda path: zipped(
        path, {"t.csv": CSV, "__MACOSX/._t.csv": "", "README.txt": ""}
    ),
    "t.csv.gz": lambda path: path.write_bytes(gzip.compress(CSV.encode())),
    "t.jsonl": lambda path: path.write_text("\n".join(map(json.dumps, ROWS))),
    "t.json": lambda path: path.write_text(json.dumps(ROWS, indent=1)),
    "t.parquet": lambda path: write_table(pa.Table.from_pylist(ROWS), path),
    "t.xlsx": workbook,
    "t.xlsm": lambda path: workbook(path, "veryHidden"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_in_any_format_joins_by_the_id_in_the_names(folder, tmp_path, name):
    WRITERS[name](tmp_path / name)
    data = open_dataset(folder, labels=tmp_path / name, labels_from_path="{kind}/{person}_{id}.jpg")
    assert data.factor_names == ["kind", "person", "grey", "tone"]
    assert data.label("grey").tolist() == greys(data) == [0, 30, 20, 50, 40, 10]
    assert data.label("Tone").tolist() == ["dark", "pâle", "dark", "pâle", "pâle", "dark"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"include": "Boot"}, [0, 30]),
        ({"include": ["Boot/*", "*_002.PNG"], "exclude": "p1_*"}, [0, 20]),
        ({"exclude": ["S*/"]}, [0, 30]),
        ({"where": "kind=boot"}, [0, 30]),
        ({"where": ["kind=Boot", "kind=Shoe", "n>=3"]}, [30, 40]),
        ({"where": {"kind": ["Boot", "Shoe"], "n": 1}}, [10]),
        ({"where": "kind!=Boot,Shoe"}, [20, 50]),
    ],
)
def test_choosing(folder, options, expected):
    data = open_dataset(folder, labels_from_path="{kind}/*_{n}", **options)
    assert greys(data) == expected == (10 * data.label("n")).tolist()
    assert sum(map(len, data.left_out.values())) == 6 - len(expected)
    assert (
        greys(open_dataset(open_dataset(folder), labels_from_path="{kind}/*_{n}", **options))
        == expected
    )


def test_info_says_what_was_left_out_and_why(folder, cli):
    options = ("--labels-from-path", "{kind}/{person}_*", "--factors", "person")
    shown = cli(
        "data", "info", folder, *options, "--exclude", "Shoe", "--where", "kind=Boot"
    ).stdout
    assert "Pictures: 2," in shown and "\nkind" not in shown
    assert "Left out, matches --exclude Shoe (2):\n  Shoe/p0_004.png" in shown
    assert "Left out, not --where kind=Boot (2):\n  Sandal/p0_002.png" in shown


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"include": "boots"}, "No picture of .* is left"),
        ({"where": "kind=Boot"}, "has no labels"),
        ({"labels_from_path": "{kind}/*", "where": "knid=Boot"}, "Did you mean 'kind'"),
        ({"labels_from_path": "{kind}/*", "where": "kind=Clog"}, "values are Boot, Sandal, Shoe"),
        ({"labels_from_path": "{kind}/*", "where": "Boot"}, "COLUMN=VALUE"),
        ({"labels_from_path": "{a}-{b}"}, "fits none of the paths"),
        ({"labels_from_path": "{a}{b}"}, "something between"),
        ({"labels": "absent.csv"}, "There is no file"),
        ({"key": "id"}, "--labels"),
    ],
)
def test_mistakes_are_explained(folder, options, message):
    with pytest.raises((DataError, SettingsError), match=message):
        open_dataset(folder, **options)


def test_keys_that_do_not_match_never_fall_back_to_order(folder, tmp_path):
    (tmp_path / "t.csv").write_bytes(CSV.encode())
    with pytest.raises(DataError, match=r"t\.csv names the pictures: line 2 has '005\.jpg'"):
        open_dataset(folder, labels=tmp_path / "t.csv")


def test_a_changed_table_is_noticed_and_costs_no_decoding(folder, tmp_path, monkeypatch):
    table = tmp_path / "t.csv"
    table.write_text("person,age\np0,20\np1,30\n")
    options = {"labels": table, "labels_from_path": "{person}_*", "key": "person"}
    assert open_dataset(folder, **options).label("age").tolist() == [20, 30] * 3
    monkeypatch.delattr("wherewhat.data.readers.pictures.decode_entry")
    table.write_text("person,age\np0,25\np1,300\n")
    assert open_dataset(folder, **options).label("age").tolist() == [25, 300] * 3


@pytest.fixture
def numbered(tmp_path):
    for n in range(1, 13):
        save(tmp_path / f"{n}.png", plain(n, "L"))
    return tmp_path


@pytest.mark.parametrize("title", ["id", "image", "shot"])
def test_pandas_index_is_not_the_key(numbered, title):
    order = np.random.default_rng(0).permutation(12) + 1
    rows = "".join(f"{index},{n},{n % 3}\n" for index, n in enumerate(order))
    (numbered / "labels.csv").write_text(f",{title},rest\n{rows}")
    data = open_dataset(numbered)
    assert data.factor_names == ["rest"]
    assert data.label("rest").tolist() == [grey % 3 for grey in greys(data)]


@pytest.mark.parametrize("index", [range(12), range(11, -1, -1), range(20), range(2, 14)])
def test_an_index_that_is_off_by_one_is_no_key(numbered, index):
    (numbered / "labels.csv").write_text(",rest\n" + "".join(f"{n},{n % 3}\n" for n in index))
    with pytest.raises(DataError, match="No column"):
        open_dataset(numbered)


def test_two_columns_that_fit_differently_are_both_named(numbered):
    rows = "".join(f"{n},{13 - n},{n % 3}\n" for n in range(1, 13))
    (numbered / "labels.csv").write_text(f"id,photo,rest\n{rows}")
    with pytest.raises(DataError, match="column 'id' and column 'photo' both"):
        open_dataset(numbered)
    data = open_dataset(numbered, key="photo", factors="rest")
    assert data.label("rest").tolist() == [(13 - grey) % 3 for grey in greys(data)]


def test_whole_numbers_that_never_repeat_are_a_label_beside_a_key(tmp_path):
    for n in range(24):
        save(tmp_path / f"x{n}.png", plain(n, "L"))
    rows = "".join(f"{7 * n + 100},x{n}.png\n" for n in range(24))
    (tmp_path / "labels.csv").write_text(f"price,file\n{rows}")
    data = open_dataset(tmp_path)
    assert data.label("price").tolist() == [7 * grey + 100 for grey in greys(data)]


def test_celeba_as_published(tmp_path):
    for n in (1, 2, 3):
        save(tmp_path / "Img" / "img_align_celeba" / f"{n:06}.jpg", plain("red"))
    files = {
        "Anno/list_attr_celeba.txt": "3\r\nBald Young \r\n"
        "000001.jpg -1  1\r\n000002.jpg  1  1\r\n000003.jpg  1 -1\r\n",
        "Anno/identity_CelebA.txt": "000001.jpg 2880\n000002.jpg 2937\n000003.jpg 2880\n",
        "Eval/list_eval_partition.txt": "000001.jpg 0\n000002.jpg 2\n000003.jpg 0\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    data = open_dataset(tmp_path, where="partition=0")
    found = {name: data.label(name).tolist() for name in data.factor_names}
    assert found == {"identity": [2880] * 2, "Bald": [-1, 1], "Young": [1, -1], "partition": [0, 0]}


def test_a_trailing_comma_in_dataset_json_names_its_line(numbered):
    (numbered / "dataset.json").write_text('{"labels": [\n["1.png", 0],\n["2.png", 1],]\n}')
    with pytest.raises(DataError, match=r"Line 3 of .*dataset\.json"):
        open_dataset(numbered)


@pytest.mark.parametrize("encoding", ["utf-8", "cp932"])
def test_a_zip_with_shift_jis_names_finds_its_labels(tmp_path, encoding):
    names, table = ["表紙.png", "猫.png"], "file,kind\n猫.png,cat\n表紙.png,cover\n"
    pictures = [save(tmp_path / f"{n}.png", plain(n, "L")).read_bytes() for n in range(2)]
    stand_ins = [
        letter * len(name.encode("cp932")) for letter, name in zip("QW", names, strict=True)
    ]
    members = dict(zip(stand_ins, pictures, strict=True)) | {"labels.csv": table.encode(encoding)}
    zipped(tmp_path / "a.zip", members)
    content = (tmp_path / "a.zip").read_bytes()
    for stand_in, name in zip(stand_ins, names, strict=True):
        content = content.replace(stand_in.encode(), name.encode("cp932"))
    (tmp_path / "a.zip").write_bytes(content)
    data = open_dataset(tmp_path / "a.zip")
    assert sorted(zip(greys(data), data.label("kind"), strict=True)) == [(0, "cover"), (1, "cat")]
    assert encoding == "cp932" or sorted(data.names) == sorted(names)


def zip_of_numbers(path):
    pictures = {
        f"{n:03}.jpg": save(path.parent / ".p.png", plain(10 * n, "L")).read_bytes()
        for n in range(6)
    }
    zipped(path, pictures)
    return path


@pytest.mark.parametrize("name", ["metadata.jsonl", "metadata.parquet", "labels.csv.zip"])
def test_a_table_beside_a_zip_is_found(tmp_path, name):
    archive = zip_of_numbers(tmp_path / "images.zip")
    assert open_dataset(archive).labels is None
    WRITERS["t." + name.partition(".")[2]](tmp_path / name)
    for source in (archive, tmp_path):
        data = open_dataset(source)
        assert data.label("grey").tolist() == greys(data) == [0, 10, 20, 30, 40, 50]


def test_a_table_in_a_folder_covers_an_array_below_it(tmp_path):
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data" / "x.npy", np.full((3, 8, 8), 200, np.uint8))
    (tmp_path / "labels.csv").write_text("size\n5\n7\n5\n")
    assert open_dataset(tmp_path).label("size").tolist() == [5, 7, 5]


def test_a_table_that_may_be_about_other_pictures_is_named_and_not_used(tmp_path, caplog):
    archive = zip_of_numbers(tmp_path / "test.zip")
    (tmp_path / "labels.csv").write_text("file,kind\ncat.png,cat\n")
    assert (
        open_dataset(archive).labels is None and "labels.csv is left out. No column" in caplog.text
    )
    (tmp_path / "labels.csv").write_bytes(CSV.encode())
    assert open_dataset(archive).factor_names == ["grey", "tone"]
    zip_of_numbers(tmp_path / "train.zip")
    assert open_dataset(archive).labels is None and "give it with --labels" in caplog.text


def test_a_peek_is_spread_over_what_is_chosen(folder):
    few = peek(folder, 2, 4, exclude="Boot")
    assert greys(few) == [20, 10]
    assert few.manifest.sizes == {"8x8": 2}


def test_the_key_is_for_the_table_that_has_such_a_column(numbered):
    both = "".join(f"{n},{13 - n},{n % 3}\n" for n in range(1, 13))
    (numbered / "a.csv").write_text(f"id,photo,rest\n{both}")
    (numbered / "b.csv").write_text("file,odd\n" + "".join(f"{n}.png,{n % 2}\n" for n in range(13)))
    data = open_dataset(numbered, labels=[numbered / "a.csv", numbered / "b.csv"], key="photo")
    assert data.label("rest").tolist() == [(13 - grey) % 3 for grey in greys(data)]
    assert data.label("odd").tolist() == [grey % 2 for grey in greys(data)]
