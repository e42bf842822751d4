import os
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image, ImageOps

import xpcv
from tests.shared.support import photo
from xpcv import io


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_undone(tmp_path, suffix, orientation):
    path, exif = tmp_path / f"photo{suffix}", Image.Exif()
    exif[274] = orientation
    Image.fromarray(photo()[:16, :32]).save(path, exif=exif)
    with Image.open(path) as file:
        expected = np.asarray(ImageOps.exif_transpose(file))
    assert expected.shape == ((32, 16, 3) if orientation > 4 else (16, 32, 3))
    np.testing.assert_array_equal(io.read(path), expected)


def test_sixteen_bit_colour_keeps_its_values(tmp_path):
    image = np.tile(np.array([300, 1000, 65535], np.uint16), (4, 6, 1))
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(image))
    (tmp_path / "a.ppm").write_bytes(b"P6 6 4 65535\n" + image.astype(">u2").tobytes())
    tifffile.imwrite(
        tmp_path / "a.tif",
        np.moveaxis(image, 2, 0),
        photometric="rgb",
        planarconfig="separate",
        byteorder=">",
    )
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(io.read(path), image, strict=True)


def test_palettes_inks_and_single_bits_become_colours(tmp_path):
    indexed = Image.new("P", (6, 4))
    indexed.putpalette([200, 30, 40])
    for name in ("a.png", "a.gif"):
        indexed.save(tmp_path / name, transparency=0)
        assert io.read(tmp_path / name)[0, 0].tolist() == [200, 30, 40, 0]
    indexed.save(tmp_path / "a.tif")
    assert io.read(tmp_path / "a.tif")[0, 0].tolist() == [200, 30, 40]
    for name in ("b.jpg", "b.tif"):
        Image.new("CMYK", (8, 8), (0, 255, 255, 0)).save(tmp_path / name)
        np.testing.assert_allclose(io.read(tmp_path / name)[0, 0], [255, 0, 0], atol=3)
    tifffile.imwrite(tmp_path / "fax.tif", ~np.eye(9, dtype=bool), photometric="miniswhite")
    for name in ("c.png", "c.bmp", "c.tif"):
        Image.fromarray(np.eye(9, dtype=bool)).save(tmp_path / name)
    for name in ("c.png", "c.bmp", "c.tif", "fax.tif"):
        np.testing.assert_array_equal(io.read(tmp_path / name), 255 * np.eye(9, dtype=np.uint8), strict=True)


def test_read_blur_write_needs_no_option(tmp_path):
    io.write(tmp_path / "a.jpg", np.dstack([photo(), np.full((128, 128), 255, np.uint8)]))
    blurred = xpcv.filters.gaussian(io.read(tmp_path / "a.jpg"), 2)
    io.write(tmp_path / "b.jpg", blurred)
    assert np.abs(io.read(tmp_path / "b.jpg") - blurred.astype(int)).mean() < 2


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".npy"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_cut_file_is_named(tmp_path, suffix, share):
    path = tmp_path / f"broken{suffix}"
    io.write(path, photo())
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match="broken"):
        io.read(path)


def test_missing_things_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.jpg"):
        io.read(tmp_path / "absent.jpg")
    with pytest.raises(FileNotFoundError, match=r"nowhere.a\.png"):
        io.write(tmp_path / "nowhere" / "a.png", photo())


@pytest.mark.parametrize("suffix", [".png", ".tif", ".npy"])
def test_too_many_pixels_are_refused(tmp_path, monkeypatch, suffix):
    io.write(tmp_path / f"a{suffix}", photo())
    monkeypatch.setenv("XPCV_MAX_PIXELS", "5000")
    with pytest.raises(ValueError, match="set XPCV_MAX_PIXELS"):
        io.read(tmp_path / f"a{suffix}")


def test_a_stack_saved_page_by_page_comes_whole(tmp_path):
    pages = np.arange(3 * 6 * 8, dtype=np.uint8).reshape(3, 6, 8)
    for page in (*pages, pages[0, :3, :5]):  # the last is a thumbnail
        tifffile.imwrite(tmp_path / "a.tif", page, append=True)
    np.testing.assert_array_equal(io.read(tmp_path / "a.tif"), pages, strict=True)
    pytest.importorskip("dask")
    np.testing.assert_array_equal(io.read(tmp_path / "a.tif", chunks=4).compute(), pages, strict=True)


def test_a_stack_that_was_cut_short_is_refused(tmp_path):
    path, page = tmp_path / "a.tif", Image.fromarray(photo()[:32, :32])
    page.save(path, save_all=True, append_images=[page] * 3)
    with tifffile.TiffFile(path) as file:
        end = file.pages[2].offset
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(ValueError, match=r"a\.tif: it is cut short or damaged after page 2"):
        io.read(path)


def test_jpeg_2000_inks_become_colours(tmp_path):
    Image.new("CMYK", (8, 8), (0, 0, 255, 0)).save(tmp_path / "a.jp2")
    assert io.read(tmp_path / "a.jp2")[0, 0].tolist() == [255, 255, 0]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"P5 1 1 4095\n\x03\xe8", 1000),
        (b"P2 1 1 4095\n1000\n", 1000),
        (b"P6 1 1 4095\n\x03\xe8\0\1\0\2", [1000, 1, 2]),
        (b"P3 1 1 65535\n# a note\n1000 65534 3\n", [1000, 65534, 3]),
    ],
)
def test_deep_netpbm_keeps_its_values(tmp_path, content, expected):
    (tmp_path / "a.pnm").write_bytes(content)
    image = io.read(tmp_path / "a.pnm")
    assert image.dtype == np.uint16 and image[0, 0].tolist() == expected


def test_avif_keeps_its_depth(tmp_path):
    image = photo()[:16, :32].astype(np.uint16) * 4 + 1
    (tmp_path / "a.avif").write_bytes(imagecodecs.avif_encode(image, 100, bitspersample=10))
    assert np.array_equal(io.read(tmp_path / "a.avif"), image)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_avif_comes_upright(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(photo()[:16, :32]).save(tmp_path / "a.avif", exif=exif, quality=100, subsampling="4:4:4")
    with Image.open(tmp_path / "a.avif") as file:
        expected = np.asarray(ImageOps.exif_transpose(file))
    np.testing.assert_allclose(io.read(tmp_path / "a.avif"), expected, atol=2)


def test_heic_is_named(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(64))
    with pytest.raises(ValueError, match="HEIC"):
        io.read(tmp_path / "a.jpg")


def test_huge_arrays_are_refused_unread(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (40_000, 40_000))
    zarr.create_array(tmp_path / "a.zarr", shape=(60_000, 60_000), dtype="uint8")
    for name in ("a.npy", "a.zarr"):
        with pytest.raises(ValueError, match="XPCV_MAX_PIXELS"):
            io.read(tmp_path / name)


FORKS = """
import os, signal, sys, threading, xpcv
def read_forever():
    while True:
        xpcv.io.read(sys.argv[1])
xpcv.io.read(sys.argv[1])
threading.Thread(target=read_forever, daemon=True).start()
for _ in range(40):
    if os.fork() == 0:
        signal.alarm(20)
        xpcv.io.read(sys.argv[1])
        os._exit(0)
    assert os.wait()[1] == 0
os._exit(0)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_a_read_can_read(tmp_path):
    io.write(tmp_path / "a.jpg", photo()[:16, :16])
    subprocess.run([sys.executable, "-c", FORKS, tmp_path / "a.jpg"], check=True)
