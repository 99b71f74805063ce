"""labels.csv, and the table reading behind it."""

import io

import numpy as np
import pytest
from data.samples import plain, save

from wherewhat.data.opening import open_dataset
from wherewhat.data.tables import formats
from wherewhat.errors import DataError

CLEAN = "file,colour,size\nsub/é.png,red,10\na.png,vert pâle,2.5\nsub/007.png,red,-1\n"
EUROPEAN = CLEAN.replace(",", ";").replace("2.5", "2,5")


def parse_table(content, name):
    return formats.parse_table(io.BytesIO(content), name, len(content))


def cells(table):
    return [list(row) for row in zip(*map(table.column, range(table.width)), strict=True)]


def labelled(folder, content, names=("a.png", "sub/007.png", "sub/é.png")):
    for name in names:
        save(folder / name, plain("red"))
    (folder / "Labels.CSV").write_bytes(content.encode() if isinstance(content, str) else content)
    return open_dataset(folder)


SAVED_AS = {
    "clean": CLEAN,
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "windows-1252": EUROPEAN.encode("cp1252"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "end-of-file mark": CLEAN + "\x1a",
    "bars": CLEAN.replace(",", "|"),
    "r": 'colour size\n"sub/é.png" "red" 10\n"a.png" "vert pâle" 2.5\n"sub/007.png" "red" -1\n',
    "declared separator": "sep=;\n" + EUROPEAN,
    "quoted decimal comma": CLEAN.replace("2.5", '"2,5"'),
    "spaces": CLEAN.replace(",", " , "),
    "titles": "My pictures, March;;\nYear;2024;\n;;\n" + EUROPEAN,
    "title as wide as the table": "Pictures,by me,in spring\n\n" + CLEAN,
    "empty rows and columns": "".join(f",{line},,\n,,,,\n" for line in CLEAN.splitlines()),
    "units and a note": CLEAN.replace("size\n", "size\n,,(cm)\n") + "Exported today\n",
    "a currency as the unit": CLEAN.replace("size\n", "size\n,,$\n"),
    "units in cells": CLEAN.replace("10", "10 cm").replace(".5", ".5 cm").replace("-1", "-1 cm"),
    "repeated header": CLEAN.replace("a.png", "file,colour,size\na.png"),
    "other letter case": CLEAN.replace("sub/007.png,red", "SUB/007.PNG,Red "),
    "windows paths": CLEAN.replace("sub/", "C:\\Users\\me\\sub\\").replace("a.png", ".\\a.png"),
    "bare names": CLEAN.replace("sub/", ""),
    "no endings or zeros": CLEAN.replace("sub/007", "7").replace(".png", ""),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "pandas index": ",size,colour,file\n0,10,red,sub/é.png\n"
    "7,2.5,vert pâle,a.png\n2,-1,red,sub/007.png",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_labels(tmp_path, caplog, form):
    caplog.set_level("INFO", "wherewhat")
    data = labelled(tmp_path, SAVED_AS[form])
    classes = dict(zip(data.factor_names, data.factors.T.tolist(), strict=True))
    assert classes == {"colour": [1, 0, 0], "size": [1, 0, 2]}
    assert data.factor_values[data.factor_names.index("size")] == ["-1", "2.5", "10"]
    assert "Paired 3 of 3 pictures with the 3 rows" in caplog.text
    assert caplog.text.count("WARNING") == caplog.text.count("was read as cp1252")


def test_without_a_header(tmp_path):
    data = labelled(tmp_path, CLEAN.partition("\n")[2])
    assert data.factor_names == ["factor_0", "factor_1"]
    assert data.factors.tolist() == [[1, 1], [0, 0], [0, 2]]


def test_a_header_without_a_title_for_the_files_as_celeba_has(tmp_path):
    table = "3\r\nBald Young \r\na.png -1  1\r\nb.png  1  1\r\nc.png  1 -1\r\n"
    data = labelled(tmp_path, table, ["a.png", "b.png", "c.png"])
    assert data.factor_names == ["Bald", "Young"]
    assert data.factors.tolist() == [[0, 1], [1, 1], [1, 0]]


@pytest.mark.parametrize(
    "rows",
    [
        [["hair colour"], ["light blue"], ["red"], ["dark green"]],
        [["file name", "hair colour"], ["my (1).jpg", "light blue"], ["my (2).jpg", "dark red"]],
    ],
)
def test_spaces_within_cells_do_not_part_them(rows):
    table = parse_table("\n".join(map(";".join, rows)).encode(), "t.csv")
    assert [table.header, *cells(table)] == rows


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_down_a_long_table(encoding):
    text = "file,kind\n" + f"a.png,{'x' * 100}\n" * 3000 + "b.png,café €\n"
    assert cells(parse_table(text.encode(encoding), "t.csv"))[-1] == ["b.png", "café €"]


def test_what_does_not_match_is_reported(tmp_path, caplog):
    data = labelled(tmp_path, "file,a,b\na.png,1,x\nother/007.png,2,y\nsub/é.png,3,\n")
    assert data.factors.tolist() == [[0, 0], [-1, -1], [1, -1]]
    assert "name no picture, or several: other/007.png" in caplog.text
    assert "no row of labels: sub/007.png" in caplog.text


def test_a_name_that_fits_two_pictures_or_two_rows_labels_none(tmp_path, caplog):
    table = "file,n\n1.png,5\nx/2.png,6\nx/3.png,7\nx/3.png,8\n"
    data = labelled(tmp_path, table, ["x/1.png", "x/2.png", "x/3.png", "y/1.png"])
    assert data.factors[:, 0].tolist() == [-1, 0, -1, -1]
    assert "disagree about x/3.png" in caplog.text


def test_each_subfolder_can_have_its_own_table(tmp_path):
    labelled(tmp_path / "test", "file,kind\n1.png,dog\n", ["1.png"])
    labelled(tmp_path / "train", "file;kind\n1.png;cat\n", ["1.png"])
    assert open_dataset(tmp_path).factors.tolist() == [[1], [0]]


def test_a_failed_formula_in_the_first_row_is_a_missing_label(tmp_path):
    data = labelled(tmp_path, CLEAN.replace("10", "#DIV/0!"))
    assert data.factor_names == ["colour", "size"]
    assert data.factors[:, 1].tolist() == [1, 0, -1]


def test_text_among_numbers_is_pointed_out(tmp_path, caplog):
    assert labelled(tmp_path, CLEAN.replace("10", "about 10")).factor_names == ["colour", "size"]
    assert "'about 10'" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("colour,size\nred,1\n", "No column .* names the pictures"),
        ("file,size\n", "no rows"),
        (
            "file,kind\na.png,x\n\nsub/007.png,y,z\n",
            "Line 4 of .* has 3 fields, but the table has 2",
        ),
        ("file,size\na.png,2,5\nsub/007.png,1,5\n", "Line 2 of .* has 3 fields"),
        (bytes(range(256)), "not a text file"),
        (b"PK\x03\x04 a workbook", "is damaged"),
        ("file;n\na.png;1.250\nsub/007.png;900\n", "'1.250' could be a fraction or"),
    ],
)
def test_unusable_tables(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        labelled(tmp_path, content)


@pytest.mark.parametrize(
    ("text", "header", "numbers"),
    [
        ("1,2\n3,4\n", None, [[1, 2], [3, 4]]),
        ("0,5;1\n1.234,5;2\n", None, [[0.5, 1], [1234.5, 2]]),
        ('a,b\n"1,200",−3\n0.5,(2)\n', ["a", "b"], [[1200, -3], [0.5, -2]]),
        ("a,b\nn/a,50%\n1e-3,NA\n", ["a", "b"], [[np.nan, 0.5], [0.001, np.nan]]),
        ("0,1\n0.5,0.25\n2.0,1.5\n", ["0", "1"], [[0.5, 0.25], [2, 1.5]]),
        ("0,1\n1,0\n", None, [[0, 1], [1, 0]]),
        ("# a b\n1.0 2.0\n3.0 4.0\n", ["a", "b"], [[1, 2], [3, 4]]),
        ("# my codes\n1 2 3 4\n5 6 7 8\n", None, [[1, 2, 3, 4], [5, 6, 7, 8]]),
        ("a,b,\n1,2,0\n3,4,0\n", ["a", "b", ""], [[1, 2, 0], [3, 4, 0]]),
        ("a,b\n1,#DIV/0!\n3,4\n", ["a", "b"], [[1, np.nan], [3, 4]]),
        ("Sizes,,Rest\na,b,c\n1,2,3\n4,5,6\n", ["a", "b", "c"], [[1, 2, 3], [4, 5, 6]]),
        ("only\n1\n2\n", ["only"], [[1], [2]]),
    ],
)
def test_tables_of_numbers(text, header, numbers):
    table = parse_table(text.encode(), "t.csv")
    assert table.header == header
    np.testing.assert_array_equal(
        np.transpose([table.numbers(k) for k in range(table.width)]), numbers
    )


@pytest.mark.parametrize("rows", [2, 12, 600])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp932", ["猫", "犬"]),
        ("cp932", ["ブーツ", "サンダル"]),
        ("cp932", ["正常", "異常"]),
        ("gb18030", ["猫", "狗"]),
        ("cp949", ["고양이", "개"]),
        ("cp1252", ["niño", "niña"]),
        ("cp1252", ["Müller", "Köln"]),
        ("cp1252", ["£5 note", "coin"]),
        ("cp1252", ["5 µm or less", "at 25 °C"]),
        ("cp1251", ["кошка", "собака"]),
        ("cp1250", ["kočka", "pes"]),
        ("cp1250", ["żółty", "biały"]),
        ("cp1253", ["γάτα", "σκύλος"]),
    ],
)
def test_a_few_words_in_a_local_code_page(encoding, words, rows):
    expected = [[f"img_{n}.png", words[n % 2]] for n in range(rows)]
    text = "file,kind\n" + "\n".join(map(",".join, expected))
    assert cells(parse_table(text.encode(encoding), "t.csv")) == expected


def test_a_first_accent_that_crosses_a_power_of_two():
    start = "file,kind\n" + f"a.png,{'x' * 93}\n" * 2621
    text = start + "b.png," + "caf".rjust(2**18 - 1 - len(start) - 6) + "é\n"
    assert text.encode()[2**18 - 1 : 2**18 + 1] == "é".encode()
    assert cells(parse_table(text.encode(), "t.csv"))[-1] == ["b.png", "café"]


def test_bytes_that_do_not_decode_are_refused_not_replaced():
    with pytest.raises(DataError, match=r"t\.csv is not a text file .* UTF-8"):
        parse_table(b"\xef\xbb\xbffile,kind\na.png,caf\xe9\n", "t.csv")


@pytest.mark.parametrize(("sign", "encoding"), [("£", "cp1252"), ("€", "cp1252"), ("₹", "utf-8")])
def test_prices_are_numbers(sign, encoding):
    table = parse_table(f"file,price\na.png,{sign}5\nb.png,{sign}7.5\n".encode(encoding), "t.csv")
    assert table.numbers(1).tolist() == [5, 7.5]


def test_rows_with_an_unquoted_comma_are_named_and_the_others_used(tmp_path, caplog):
    rows = [f"{n},{['boot', 'sandal'][n % 2]},Plain{', red' * (n in (2, 70))}" for n in range(600)]
    data = labelled(tmp_path, "\n".join(["id,kind,title", *rows]), [f"{n}.png" for n in range(4)])
    assert data.factor_values[0] == ["boot", "sandal"]
    assert data.factors[:, 0].tolist() == [0, 1, -1, 1]
    assert "Line 4 of" in caplog.text and "line(s) 72." in caplog.text


def test_a_left_out_row_never_shifts_labels_that_go_by_order(tmp_path):
    np.save(tmp_path / "a.npy", np.full((5, 8, 8), 200, np.uint8))
    (tmp_path / "t.csv").write_text("kind,size\na,1\nb,2\nc,d,3\na,4\nb,5\na,6\n")
    with pytest.raises(DataError, match=r"Line 4 of .* has 3 fields"):
        open_dataset(tmp_path / "a.npy", labels=tmp_path / "t.csv")


def test_a_typed_accent_finds_a_label_that_a_mac_decomposed(tmp_path):
    labelled(tmp_path, "file,kind\n0.png,cafe\u0301\n1.png,tea\n", ["0.png", "1.png"])
    assert open_dataset(tmp_path, where="kind=caf\u00e9").names == ["0.png"]
