"""The published sets' layouts, and plain arrays."""

import gzip
import io
import pickle
import struct
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from data.samples import everything, noise, plain
from google.protobuf import wrappers_pb2

from wherewhat.data.opening import open_dataset
from wherewhat.data.readers import array_files
from wherewhat.data.readers.array import Stream
from wherewhat.data.settings import Request
from wherewhat.errors import DataError

DSPRITES = ["shape", "scale", "orientation", "x", "y"]


class Trap:
    """Unpickling this creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def grid(*sizes):
    return np.array(list(np.ndindex(*sizes)))


@pytest.mark.parametrize("first_column", [0, 1])
def test_dsprites_npz_with_or_without_colour(tmp_path, first_column):
    classes = grid(1, 3, 2, 2, 2, 2)
    lit = noise(len(classes), 64, 64) & 1
    metadata = np.array(Trap(tmp_path / "unpickled"), dtype=object)
    np.savez_compressed(
        tmp_path / "d.npz", imgs=lit, latents_classes=classes[:, first_column:], metadata=metadata
    )
    data = open_dataset(tmp_path / "d.npz")
    assert np.array_equal(everything(data)[..., 0], lit * 255)
    assert data.factor_names == DSPRITES
    assert np.array_equal(data.factors, classes[:, 1:])
    assert not (tmp_path / "unpickled").exists()


def test_dsprites_hdf5_in_its_real_chunks(tmp_path):
    classes = grid(1, 3, 2, 2, 2, 2)
    lit = noise(len(classes), 64, 64) & 1
    with h5py.File(tmp_path / "d.hdf5", "w") as file:
        file.create_dataset(
            "imgs", data=lit, maxshape=(None, 64, 64), chunks=(23040, 2, 4), compression=1
        )
        file["latents/classes"], file["latents/values"] = classes, classes / 7
    data = open_dataset(tmp_path / "d.hdf5")
    assert np.array_equal(everything(data)[..., 0], lit * 255)
    assert data.factor_names == DSPRITES
    assert np.array_equal(data.factors, classes[:, 1:])


def test_3dshapes_in_its_real_chunks_with_labels_ranked(tmp_path):
    classes = grid(2, 2, 2, 2, 2, 3)
    images = noise(len(classes), 64, 64, 3)
    with h5py.File(tmp_path / "3dshapes.h5", "w") as file:
        file.create_dataset(
            "images",
            data=images,
            maxshape=(None, 64, 64, 3),
            chunks=(15000, 4, 4, 1),
            compression=1,
        )
        file["labels"] = classes * [0.1, 0.1, 0.1, 0.5, 1, 30] + [0, 0, 0, 0.75, 0, -30]
    data = open_dataset(tmp_path / "3dshapes.h5")
    assert np.array_equal(everything(data), images)
    assert np.array_equal(data.factors, classes)
    assert data.factor_names[:3] == ["floor_hue", "wall_hue", "object_hue"]
    assert data.factor_values[5] == ["-30", "0", "30"]


@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"chunks": (1, 30, 30, 3), "compression": "lzf"},
        {"chunks": (1600, 7, 16, 2), "compression": 1},  # chunks stick out on every axis
        {"chunks": (1600, 30, 30, 1), "compression": 1, "shuffle": True, "fletcher32": True},
    ],
)
def test_hdf5_storage_does_not_matter(tmp_path, storage):
    images = noise(1700, 30, 30, 3)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("group/pictures", data=images, **storage)
        file["kind"] = ["dog", "cat"] * 850
    data = open_dataset(tmp_path / "a.h5")
    assert np.array_equal(everything(data), images)
    assert data.factors[:2].tolist() == [[1], [0]]


@pytest.mark.parametrize("sizes", [(6, 6, 2, 3, 3, 40, 40), (4, 4, 2, 3, 3, 40, 40)])
def test_mpi3d_factors_follow_from_row_order(sizes):
    images = Stream.of(np.broadcast_to(np.uint8(0), (np.prod(sizes), 64, 64, 3)))
    labels = array_files.read_named_arrays("m", "npz", {"images": images}, Request()).labels
    assert labels.classes[41].tolist() == [0, 0, 0, 0, 0, 1, 1]
    assert labels.classes[-1].tolist() == [size - 1 for size in sizes]
    assert labels.classes[28800 * sizes[1]].tolist() == [1, 0, 0, 0, 0, 0, 0]


def test_a_part_of_mpi3d_is_read_without_factors(tmp_path):
    images = noise(400, 64, 64, 3)  # more than one block
    np.savez(tmp_path / "mpi3d.npz", images=images)
    data = open_dataset(tmp_path / "mpi3d.npz")
    assert np.array_equal(everything(data), images)
    assert data.factors is None


def write_records(path, images):
    """Framed by TensorBoard's own writer, with protobuf's own integers."""
    writer = pytest.importorskip("tensorboard.summary.writer.record_writer").RecordWriter

    def field(number, content):
        return (
            bytes([number << 3 | 2])
            + wrappers_pb2.BytesValue(value=content).SerializeToString()[1:]
        )

    with path.open("wb") as file:
        for image in images.transpose(0, 3, 1, 2):
            shape = b"".join(
                wrappers_pb2.Int64Value(value=n).SerializeToString()[1:] for n in image.shape
            )
            features = {
                b"data": field(1, field(1, image.tobytes())),
                b"shape": field(3, field(1, shape)),
            }
            record = field(
                1, b"".join(field(1, field(1, k) + field(2, v)) for k, v in features.items())
            )
            writer(file).write(record)


def test_records_whose_length_looks_like_a_signature(tmp_path):
    images = noise(2, 1, 35569, 1)
    write_records(tmp_path / "records", images)
    assert (tmp_path / "records").read_bytes().startswith(b"\x1f\x8b")  # as gzip begins
    assert open_dataset(tmp_path / "records", 4).manifest.sizes == {"35569x1": 2}


@pytest.mark.parametrize(("old", "new"), [(b"shape", b"sizes"), (b"data\x12", b"data\xff")])
def test_foreign_or_damaged_records_are_refused(tmp_path, old, new):
    write_records(path := tmp_path / "records", noise(2, 4, 4, 3))
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(DataError, match="without StyleGAN's `shape` and `data`"):
        open_dataset(path)


def test_tfrecords_give_one_file_of_the_set(tmp_path):
    levels = {side: noise(3, side, side, 3, seed=side) for side in (4, 8, 128)}
    for side, images in levels.items():
        write_records(tmp_path / f"ffhq-r{side.bit_length() - 1:02}.tfrecords", images)
    assert np.array_equal(everything(open_dataset(tmp_path, 8)), levels[8])
    assert np.array_equal(everything(open_dataset(tmp_path)), levels[128])
    assert np.array_equal(everything(open_dataset(tmp_path / "ffhq-r02.tfrecords")), levels[4])
    cut = tmp_path / "ffhq-r03.tfrecords"
    cut.write_bytes(cut.read_bytes()[:-9])
    with pytest.raises(DataError, match="ends within a record"):
        open_dataset(cut)


@pytest.mark.parametrize(("pack", "ending"), [(bytes, ""), (gzip.compress, ".gz")])
def test_idx_by_file_or_folder(tmp_path, pack, ending):
    images = noise(5, 28, 28)
    for part, count in (("train", 5), ("t10k", 2)):
        content = struct.pack(">4I", 0x803, count, 28, 28) + images[:count].tobytes()
        (tmp_path / f"{part}-images-idx3-ubyte{ending}").write_bytes(pack(content))
        content = struct.pack(">2I", 0x801, count) + bytes([9, 0, 0, 3, 9][:count])
        (tmp_path / f"{part}-labels-idx1-ubyte{ending}").write_bytes(pack(content))
    data = open_dataset(tmp_path)
    assert np.array_equal(everything(data)[..., 0], images)
    assert data.factors[:, 0].tolist() == [2, 0, 0, 1, 2]
    assert open_dataset(tmp_path / f"t10k-images-idx3-ubyte{ending}").factors.tolist() == [[1], [0]]


@pytest.mark.parametrize(
    "store",
    [
        lambda a: a,
        lambda a: a.transpose(0, 3, 1, 2).copy(),
        np.asfortranarray,
        lambda a: a.astype(np.int64),
        lambda a: a.astype(">f8"),
        lambda a: a / np.float32(255),
        lambda a: (a / 127.5 - 1).astype(np.float16),
        lambda a: a.astype(np.uint16) * 257,
    ],
)
def test_layouts_and_ranges_give_the_same_pixels(tmp_path, store):
    images = noise(6, 8, 8, 3)
    with (tmp_path / "named.wrongly").open("wb") as file:
        np.save(file, store(images))
    assert np.array_equal(everything(open_dataset(tmp_path / "named.wrongly")), images)
    assert np.array_equal(everything(open_dataset(store(images))), images)


def test_booleans_and_alpha():
    assert np.array_equal(
        everything(open_dataset(np.eye(8, dtype=bool)[None]))[0, ..., 0], 255 * np.eye(8)
    )
    rgba = np.zeros((2, 8, 8, 4), np.uint8) + np.uint8([200, 0, 0, 51])
    assert open_dataset(rgba).pixels([0])[0, 0, 0].tolist() == [244, 204, 204]


def test_ones_in_the_first_rows_do_not_decide_the_range():
    images = np.ones((1100, 64, 64), np.uint8)
    images[-1] = 200
    assert open_dataset(images).pixels([0]).max() == 1


def test_an_ambiguous_array_names_the_option_that_settles_it():
    with pytest.raises(DataError, match="--layout nchw or --layout nhwc"):
        open_dataset(noise(5, 3, 8, 3))
    assert open_dataset(noise(5, 1, 3, 3), layout="nchw").channels == 1
    normalised = np.linspace(-2, 3, 128).reshape(2, 8, 8)
    assert open_dataset(normalised).preprocessing.value_range == (-2, 3)
    data = open_dataset(normalised, value_range="-2,3")
    assert np.allclose(data.images([0, 1]).ravel(), np.linspace(0, 1, 128), atol=0.002)
    assert data.read_options == {"value_range": "-2,3"}


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((0, 8, 8)), "no pictures"),
        (np.zeros((5, 784)), "Reshape"),
        (np.zeros((8, 8, 3)), "single colour picture"),
        (np.full((2, 8, 8), np.nan), "NaN"),
        (np.full((2, 8, 8), "a"), "not pixels"),
    ],
)
def test_arrays_that_are_not_pictures(array, message):
    with pytest.raises(DataError, match=message):
        open_dataset(array)


def test_no_pickle_is_loaded(tmp_path):
    trap = Trap(tmp_path / "unpickled")
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(trap))
    np.save(tmp_path / "a.npy", np.full((2, 8, 8), trap))
    np.savez(tmp_path / "a.npz", images=np.full((2, 8, 8), trap))
    torch.save(trap, tmp_path / "a.pt")
    for name in ("a.pkl", "a.npy", "a.npz", "a.pt"):
        with pytest.raises(DataError, match=r"pickle|not pixels"):
            open_dataset(tmp_path / name)
    assert not trap.path.exists()


def test_cut_files_are_called_damaged(tmp_path):
    images = noise(20, 16, 16)
    np.save(tmp_path / "a.npy", images)
    np.savez_compressed(tmp_path / "a.npz", images)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["images"] = images
    (tmp_path / "a.gz").write_bytes(
        gzip.compress(struct.pack(">4I", 0x803, 20, 16, 16) + images.tobytes())
    )
    for path in list(tmp_path.iterdir()):
        path.write_bytes(path.read_bytes()[:3000])
        with pytest.raises(DataError, match="download it again"):
            open_dataset(path)


def test_a_header_that_claims_too_much_is_refused(tmp_path):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("images", (10**7, 512, 512, 3), "u1", chunks=(1, 512, 512, 3))
    with pytest.raises(DataError, match=r"past the limit of 1\.0 TB"):
        open_dataset(tmp_path / "huge.h5", 8)
    header = {"descr": "|u1", "fortran_order": False, "shape": (10**9, 64, 64)}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    with zipfile.ZipFile(tmp_path / "claim.npz", "w") as archive:
        archive.writestr("imgs.npy", buffer.getvalue())
    with pytest.raises(DataError, match="cut short"):
        open_dataset(tmp_path / "claim.npz")


def test_columns_beside_the_pictures_are_factors_unless_they_are_ids(tmp_path):
    np.savez(tmp_path / "a.npz", imgs=noise(4, 8, 8), ids=[7, 8, 9, 11], glasses=[1, -1, -1, 1])
    data = open_dataset(tmp_path / "a.npz")
    assert data.factor_names == ["glasses"]
    assert data.factors[:, 0].tolist() == [1, 0, 0, 1]


def test_torch_datasets_tensors_and_lists():
    pixels = noise(4, 8, 8, 3)
    images = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
    data = open_dataset(torch.utils.data.TensorDataset(images * 2 - 1, torch.tensor([5, 3, 5, 9])))
    assert torch.equal(data.images(torch.arange(4)), images)
    assert data.factors[:, 0].tolist() == [1, 0, 1, 2]
    assert (data.source, data.names) == (None, None)
    assert open_dataset(images.requires_grad_()).fingerprint == data.fingerprint
    items = [{"image": plain(9, "L", (8, 12)), "label": "b"}, {"image": plain("red"), "label": "a"}]
    data = open_dataset(items, 4)
    assert everything(data)[:, 0, 0].tolist() == [[9, 9, 9], [255, 0, 0]]
    assert data.factors.tolist() == [[1], [0]]
    with pytest.raises(DataError, match="has a length"):
        open_dataset(iter(items))


def test_a_garbled_file_is_read_or_refused_but_never_crashes(tmp_path):
    images = noise(3, 5, 5, 3)
    np.save(tmp_path / "a.npy", images)
    np.savez_compressed(tmp_path / "a.npz", imgs=images, labels=[1, 2, 1])
    random, refused = np.random.default_rng(0), 0
    for name in ["a.npy", "a.npz"] * 60:
        content = np.fromfile(tmp_path / name, np.uint8)
        content[random.integers(len(content), size=3)] = random.integers(256, size=3)
        content.tofile(tmp_path / "garbled")
        try:
            open_dataset(tmp_path / "garbled", 4)
        except DataError:
            refused += 1
    assert refused > 60
