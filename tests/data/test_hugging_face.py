"""Data in the forms that Hugging Face publishes."""

import hashlib
import io
import json

import pyarrow as pa
import pytest
from data.samples import everything, plain, save
from pyarrow.parquet import write_table

from wherewhat.data.opening import open_dataset
from wherewhat.errors import DataError

NAMES = ["zebra", "ant", "moth"]


def encoded(grey):
    plain(grey, "L").save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def shard(path, numbers, paths=False):
    pictures = [{"bytes": encoded(n), "path": f"{n}.png" if paths else None} for n in numbers]
    kind = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    table = pa.table({"image": pa.array(pictures, kind), "label": [n % 3 for n in numbers]})
    features = {"image": {"_type": "Image"}, "label": {"names": NAMES, "_type": "ClassLabel"}}
    noted = {"huggingface": json.dumps({"info": {"features": features}})}
    path.parent.mkdir(exist_ok=True)
    write_table(table.replace_schema_metadata(noted), path)
    return path


def assert_whole(data, numbers):
    assert everything(data)[:, 0, 0, 0].tolist() == list(numbers)
    assert data.label("label").tolist() == [NAMES[n % 3] for n in numbers]


@pytest.mark.parametrize("paths", [False, True])
def test_parquet_shards_give_the_training_split(tmp_path, caplog, paths):
    shard(tmp_path / "data" / "train-00000-of-00002.parquet", range(4), paths)
    shard(tmp_path / "data" / "train-00001-of-00002.parquet", range(4, 7), paths)
    test = shard(tmp_path / "data" / "test-00000-of-00001.parquet", [8, 9], paths)
    (tmp_path / "README.md").write_text("# A set")
    assert_whole(data := open_dataset(tmp_path), range(7))
    assert data.factor_values == [NAMES] and "left out data/test-" in caplog.text
    assert_whole(open_dataset(tmp_path, where="label=ant"), [1, 4])
    assert_whole(open_dataset(tmp_path, include="test-*"), [8, 9])
    assert_whole(open_dataset(test), [8, 9])


@pytest.mark.parametrize(
    "names",
    [
        ("training.parquet", "testing.parquet"),
        ("Train/0.parquet", "Validation/0.parquet"),
        ("training_data/trainset.parquet", "training_data/testset.parquet"),
    ],
)
def test_other_names_for_the_splits(tmp_path, names):
    shard(tmp_path / names[0], range(4), paths=True)
    shard(tmp_path / names[1], [8, 9], paths=True)
    assert_whole(open_dataset(tmp_path), range(4))
    assert_whole(open_dataset(tmp_path, include="[19].png"), [1])


def test_splits_without_one_for_training_are_not_merged(tmp_path):
    shard(tmp_path / "test.parquet", [1])
    shard(tmp_path / "validation.parquet", [2])
    with pytest.raises(DataError, match="several splits"):
        open_dataset(tmp_path)
    assert_whole(open_dataset(tmp_path, include="val*"), [2])


@pytest.mark.parametrize("ending", [".parquet", "-9f3a.parquet"])
def test_missing_shards_are_named(tmp_path, caplog, ending):
    one = shard(tmp_path / f"train-00001-of-00003{ending}", range(3))
    for options in ({}, {"include": "train*"}):
        with pytest.raises(DataError, match=r"00000-of-00003\.parquet, train-00002-of-00003"):
            open_dataset(tmp_path, **options)
    assert_whole(open_dataset(one), range(3))
    assert "one shard of a set" in caplog.text
    shard(tmp_path / f"train-00002-of-00003{ending}", [3])
    assert_whole(open_dataset(tmp_path, include="train-00001*"), range(3))
    shard(tmp_path / f"train-00003-of-00003{ending}", [4])  # so they count from 1
    assert_whole(open_dataset(tmp_path), range(5))


DIGESTS = [hashlib.md5(bytes([n])).digest() for n in range(6)]


@pytest.mark.parametrize(
    ("title", "column"),
    [
        ("mask", pa.array([[[n % 2] * 16] * 16 for n in range(6)])),
        ("mask", pa.array([encoded(255)] * 6)),
        ("id", pa.array(DIGESTS, pa.binary(16))),
        ("id", pa.array(DIGESTS, pa.binary(16)).cast(pa.uuid())),
        ("md5", pa.array(DIGESTS)),
        ("md5", pa.array(DIGESTS).dictionary_encode()),
    ],
)
def test_other_columns_are_neither_the_pictures_nor_labels(tmp_path, title, column):
    pictures, labels = list(map(encoded, range(6))), [NAMES[n % 3] for n in range(6)]
    write_table(pa.table({title: column, "jpg": pictures, "label": labels}), tmp_path / "a.parquet")
    assert_whole(data := open_dataset(tmp_path / "a.parquet"), range(6))
    assert data.factor_names == ["label"]


def test_parquet_without_pictures_or_cut_short(tmp_path):
    write_table(pa.table({"file": ["a.png"]}), tmp_path / "a.parquet")
    with pytest.raises(DataError, match="no column of pictures"):
        open_dataset(tmp_path / "a.parquet")
    cut = shard(tmp_path / "b.parquet", range(3))
    cut.write_bytes(cut.read_bytes()[:-20])
    with pytest.raises(DataError, match=r"b\.parquet is damaged"):
        open_dataset(cut)


def test_an_image_folder_with_a_metadata_file_in_each_split(tmp_path):
    for split, numbers in (("test", [0, 1]), ("train", [2, 3])):
        for n in numbers:
            save(tmp_path / split / f"{n % 2}.png", plain(n, "L"))
    (tmp_path / "test" / "metadata.csv").write_text("file_name,label\n1.png,ant\n0.png,zebra\n")
    rows = (
        {"file_name": f"{n % 2}.png", "label": NAMES[n % 3], "objects": {"box": [[n]]}}
        for n in (3, 2)
    )
    (tmp_path / "train" / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert_whole(open_dataset(tmp_path), range(4))


def test_a_datasets_object(tmp_path):
    datasets = pytest.importorskip("datasets")
    whole = datasets.Dataset(pa.parquet.read_table(shard(tmp_path / "a.parquet", range(6))))
    assert_whole(open_dataset(whole), range(6))
    assert_whole(open_dataset(whole.select([4, 0, 1]), where="label=ant"), [4, 1])
    assert_whole(open_dataset(datasets.DatasetDict(train=whole.with_format("numpy"))), range(6))
    with pytest.raises(DataError, match="splits"):
        open_dataset(datasets.DatasetDict(train=whole, test=whole))
