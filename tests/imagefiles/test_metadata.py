"""What an edited file keeps of its original, and what it must not."""

import base64
import io
import os
import stat

import numpy as np
import pytest
import tifffile
import torch
from data.samples import everything, noise
from PIL import ExifTags, Image, IptcImagePlugin, PngImagePlugin

import wherewhat
from tests.editing import toys
from wherewhat.data.opening import open_dataset
from wherewhat.editing.photo import PhotoEditor

Tag, IFD = ExifTags.Base, ExifTags.IFD
PHOTO = np.rint(toys.ball_photo() * 255).astype(np.uint8)
DATE = "2021:05:06 07:08:09"
PRIVATE = (b"BODY-123", b"LENS-456", b"52,31.2N", b"XMP-789", b"Smallville")


def encoded(pixels, kind="JPEG", **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return buffer.getvalue()


PREVIEW = encoded(noise(16, 16, 3))
PREVIEW_TEXT = base64.b64encode(PREVIEW).decode()
XMP = f"""<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about=""
 xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:g="http://ns.adobe.com/xap/1.0/g/img/"
 xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:aux="http://ns.adobe.com/exif/1.0/aux/"
 xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" xmlns:own="urn:own"
 xmlns:Container="http://ns.google.com/photos/1.0/container/"
 hdrgm:Version="1.0" exif:GPSLatitude="52,31.2N" xmp:Label="Keeper" own:Copy="{PREVIEW_TEXT}">
<aux:SerialNumber>XMP-789</aux:SerialNumber><Container:Directory>GainMap</Container:Directory>
<xmp:Thumbnails><rdf:Alt><rdf:li><g:image>{PREVIEW_TEXT}</g:image></rdf:li></rdf:Alt>
</xmp:Thumbnails></rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>""".encode()
IPTC = b"".join(
    b"\x1c\x02" + bytes([number]) + len(value).to_bytes(2) + value
    for number, value in {
        120: "A ball, © café".encode(),
        116: b"CC0",
        25: b"toy",
        90: b"Smallville",
        202: PREVIEW,
    }.items()
)


def segment(marker, content):
    return bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content


def resource(number, content):
    head = b"8BIM" + number.to_bytes(2) + bytes(2) + len(content).to_bytes(4)
    return head + content + bytes(len(content) % 2)


def phone_exif():
    exif = Image.Exif()
    exif[Tag.Artist], exif[Tag.DateTime] = "Zoe", DATE
    exif[IFD.GPSInfo] = {1: "N", 2: (52.0, 31.0, 12.0)}
    exif[IFD.Exif] = {
        Tag.MakerNote: b"Maker\0" + PREVIEW,
        Tag.BodySerialNumber: "BODY-123",
        Tag.LensSerialNumber: "LENS-456",
        Tag.DateTimeOriginal: DATE,
        IFD.Interop: {1: "R03"},
    }
    return exif


def phone_file(folder, suffix):
    """With a preview, a place and a serial number wherever its format has room for one."""
    path, exif = folder / f"phone{suffix}", phone_exif()
    photoshop = resource(0x040C, PREVIEW) + resource(0x0404, IPTC)
    if suffix == ".jpg":
        extra = segment(0xED, b"Photoshop 3.0\0" + photoshop) + segment(
            0xE0, b"JFXX\0\x10" + PREVIEW
        )
        content = encoded(PHOTO, exif=exif.tobytes() + PREVIEW, xmp=XMP, extra=extra) + PREVIEW
    elif suffix == ".png":
        texts = PngImagePlugin.PngInfo()
        texts.add_itxt("XML:com.adobe.xmp", XMP.decode())
        texts.add_text("Raw profile type 8bim", f"\n8bim\n{len(photoshop)}\n{photoshop.hex()}")
        texts.add_text("exif:GPSLatitude", "52,31.2N")
        texts.add_text("Notes", PREVIEW_TEXT)
        content = encoded(PHOTO, "PNG", exif=exif, pnginfo=texts) + PREVIEW
    elif suffix == ".tif":
        exif[Tag.XMLPacket], exif[Tag.ImageResources] = XMP, photoshop
        content = encoded(PHOTO, "TIFF", exif=exif.tobytes())
    else:
        if suffix == ".heic":
            pytest.importorskip("pillow_heif").register_heif_opener()
        kind = Image.registered_extensions()[suffix]
        content = encoded(PHOTO, kind, exif=exif.tobytes(), xmp=XMP)
    path.write_bytes(content)
    return path


def edit(path, out, amount=2, model=None, **options):
    options = {"keep_detail": True, "steps": 0, "shift": {"red": amount}} | options
    return wherewhat.edit(model or toys.ball(), path, out=out, **options).paths[0]


def assert_no_preview(content):
    tail = PREVIEW[-200:]
    for trace in (tail, tail.hex().encode(), PREVIEW_TEXT[-200:].encode(), b"hdrgm", b"GainMap"):
        assert trace not in content


def assert_shareable(content):
    assert_no_preview(content)
    assert [trace for trace in PRIVATE if trace in content] == []
    exif = Image.open(io.BytesIO(content)).getexif()
    assert not exif.get_ifd(IFD.GPSInfo) and exif[Tag.DateTime] == DATE
    assert exif.get_ifd(IFD.Exif)[Tag.DateTimeOriginal] == DATE
    assert b"Zoe" in content and b"Keeper" in content


@pytest.mark.parametrize("amount", [0, 2])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"])
def test_no_preview_place_or_serial_number_survives(tmp_path, caplog, suffix, amount):
    path = phone_file(tmp_path, suffix)
    result = edit(path, tmp_path / "out", amount, keep_paths=True)
    assert_shareable(result.read_bytes())
    assert caplog.text.count("--keep-location") == 1
    if amount == 0 and suffix in (".jpg", ".png", ".tif"):
        assert np.array_equal(Image.open(result), Image.open(path))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_every_format_gets_the_captions_and_on_request_the_location(tmp_path, caplog, suffix):
    path = phone_file(tmp_path, ".jpg")
    kept = edit(path, tmp_path / f"kept{suffix}", keep_location=True)
    assert "--keep-location" not in caplog.text
    assert_no_preview(kept.read_bytes())
    assert all(trace in kept.read_bytes() for trace in PRIVATE)
    assert Image.open(kept).getexif().get_ifd(IFD.GPSInfo)[2] == (52, 31, 12)
    shared = edit(path, tmp_path / f"shared{suffix}")
    assert_shareable(shared.read_bytes())
    assert Image.open(shared).getexif().get_ifd(IFD.Interop) == {1: "R03"}
    if suffix == ".jpg":
        expected = {(2, 120): "A ball, © café".encode(), (2, 116): b"CC0", (2, 25): b"toy"}
        assert IptcImagePlugin.getiptcinfo(Image.open(shared)) == expected
    assert all(text in shared.read_bytes() for text in ("© café".encode(), b"CC0", b"toy"))


def test_the_explorers_download_is_as_clean(tmp_path):
    photo = PhotoEditor(toys.ball(), steps=0).open(
        io.BytesIO(phone_file(tmp_path, ".jpg").read_bytes())
    )
    for shift in (0, 1):
        assert_shareable(photo.file(photo.codes + shift)[0])


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_a_tiffs_caption_and_date_are_kept(tmp_path, suffix):
    notes = {"description": "Leaf 7, 5 µm".encode(), "datetime": DATE, "metadata": None}
    tifffile.imwrite(tmp_path / "a.tif", PHOTO, extratags=[(33432, "s", 0, "CC0", True)], **notes)
    exif = Image.open(edit(tmp_path / "a.tif", tmp_path / f"b{suffix}")).getexif()
    assert exif[Tag.ImageDescription].encode("latin-1").decode() == "Leaf 7, 5 µm"
    assert (exif[Tag.DateTime], exif[Tag.Copyright]) == (DATE, "CC0")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
def test_results_are_no_more_open_than_their_originals(tmp_path):
    for name, mode in (("a.png", 0o600), ("b.png", 0o664)):
        Image.fromarray(PHOTO).save(tmp_path / name)
        (tmp_path / name).chmod(mode)
    files = [tmp_path / "a.png", tmp_path / "b.png"]
    edit(files, tmp_path / "out", keep_paths=True)
    edit(files, tmp_path / "out/grid.png", grid=True)
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in (tmp_path / "out").iterdir()}
    assert modes == {"a.png": 0o600, "b.png": 0o664, "before-after.png": 0o600, "grid.png": 0o600}


@pytest.mark.parametrize("subsampling", [0, 2])
def test_a_turned_jpeg_loses_no_more_than_an_upright_one(tmp_path, subsampling):
    textured = (PHOTO * 0.8 + noise(128, 128, 1) * 0.2).astype(np.uint8)
    errors = []
    for orientation, turns in ((1, 0), (6, 1)):
        exif, path = Image.Exif(), tmp_path / f"{orientation}.jpg"
        exif[Tag.Orientation] = orientation
        Image.fromarray(np.rot90(textured, turns)).save(path, exif=exif, subsampling=subsampling)
        before = np.rot90(np.asarray(Image.open(path), int), -turns)
        after = np.asarray(Image.open(edit(path, tmp_path / f"{orientation}-b.jpg", box="whole")))
        errors.append(np.abs(after - before)[:16].mean())
    assert errors[1] < errors[0] + 0.2


def test_a_10_bit_display_p3_heic_keeps_its_depth_and_colours(tmp_path):
    heif = pytest.importorskip("pillow_heif")
    values = np.rint(toys.ball_photo() * 65535).astype(np.uint16)
    values[:24, :24] = np.rint(np.array([0.8, 0.4, 0.3]) * 65535)
    path, codes = tmp_path / "a.heic", {"color_primaries": 12, "transfer_characteristics": 13}
    heif.encode("RGB;16", (128, 128), values.tobytes(), path, quality=95, **codes)
    # The same colour in sRGB, by the matrix of CSS Color 4.
    linear = ((np.array([0.8, 0.4, 0.3]) + 0.055) / 1.055) ** 2.4
    matrix = [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]
    in_srgb = 255 * (1.055 * (matrix @ linear) ** (1 / 2.4) - 0.055)
    same_format = edit(path, tmp_path / "out", keep_paths=True, box="whole")
    for file in (path, same_format, edit(path, tmp_path / "b.png", box="whole")):
        assert everything(open_dataset(file))[0, 8, 8] == pytest.approx(in_srgb, abs=2.5)
    after = heif.open_heif(same_format, convert_hdr_to_8bit=False)
    assert after.info["bit_depth"] == 10 and b"nclx\0\x0c\0\x0d" in same_format.read_bytes()
    assert np.asarray(after)[8, 8] / 65535 == pytest.approx([0.8, 0.4, 0.3], abs=0.01)


def draw_face(codes):
    """The ball, whose third code reddens and lightens only a mouth."""
    face = toys.draw_ball(codes * torch.tensor([1, 1, 0]))
    mouth = torch.zeros(3, 32, 32)
    mouth[:, 18:20, 14:18] = torch.tensor([0.2, 0.05, 0.05]).view(3, 1, 1)
    return face + codes[:, 2, None, None, None] * mouth


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_black_and_white_portrait_saved_as_rgb_stays_grey(tmp_path, suffix):
    Image.fromarray(PHOTO).convert("L").convert("RGB").save(path := tmp_path / f"a{suffix}")
    model = wherewhat.wrap(draw_face, lambda images: torch.zeros(len(images), 3), latent_dim=3)
    result = edit(path, tmp_path / f"b{suffix}", model=model, shift={2: 2}, box="whole")
    after = np.asarray(Image.open(result), int)
    assert after.shape == PHOTO.shape and np.ptp(after, axis=-1).max() == 0
    assert (after - np.asarray(Image.open(path)))[76, 64, 0] > 20


def test_a_grey_product_on_a_plain_backdrop_can_still_be_recoloured(tmp_path):
    ball = toys.draw_ball(torch.zeros(1, 3), 128)[0].mean(0).expand(3, -1, -1)
    path = toys.save_picture(tmp_path / "a.png", ball)
    red, green, _ = toys.read_picture(edit(path, tmp_path / "b.png", box="whole"))[64, 64]
    assert red - green > 30
