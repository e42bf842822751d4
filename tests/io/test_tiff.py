import numpy as np
import pytest
import tifffile

from tests.shared.support import photo
from xpcv import io


@pytest.fixture
def round_trip(tmp_path):
    def read(samples, **options):
        tifffile.imwrite(tmp_path / "a.tif", samples, **options)
        return io.read(tmp_path / "a.tif")

    return read


def filled(pixel, dtype, shape=(6, 7)):
    return np.tile(np.array(pixel, dtype), (*shape, 1))


@pytest.mark.parametrize("dtype", ["float32", "int16"])
@pytest.mark.parametrize("chunks", [None, 16])
def test_no_data_becomes_nan(tmp_path, dtype, chunks):
    image = photo()[:32, :32, 1].astype(dtype)
    image[:5] = -32767
    tifffile.imwrite(tmp_path / "a.tif", image, tile=(16, 16), extratags=[(42113, "s", 0, "-32767", True)])
    found = np.asarray(io.read(tmp_path / "a.tif", chunks=chunks))
    assert np.isnan(found[:5]).all() and (found[5:] == image[5:]).all()


def test_associated_alpha_is_divided_out(round_trip):
    found = round_trip(filled((100, 50, 0, 128), "uint8"), photometric="rgb", extrasamples=["assocalpha"])
    assert (found == (199, 100, 0, 128)).all()


def test_white_is_zero_leaves_alpha_alone(round_trip):
    samples = filled((0, 65535), "uint16")
    found = round_trip(samples, photometric="miniswhite", planarconfig="contig", extrasamples=["unassalpha"])
    assert (found == 65535).all()


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_inks_are_turned_upright(round_trip, compression):
    inks = np.zeros((6, 7, 4), np.uint8)
    inks[0, 0, 2] = 255
    turned = [(274, "H", 1, 6, True)]
    found = round_trip(inks, photometric="separated", compression=compression, extratags=turned)
    assert found.shape == (7, 6, 3) and found[0, -1].tolist() == [255, 255, 0] and (found[1:] == 255).all()


def test_pages_of_inks_are_a_batch(round_trip):
    found = round_trip(filled((0, 0, 255, 0), "uint8", (3, 6, 7)), photometric="separated")
    assert found.shape == (3, 6, 7, 3) and (found == (255, 255, 0)).all()


@pytest.mark.parametrize("flag", [0, 1])
def test_a_leading_thumbnail_is_passed_over(tmp_path, flag):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(photo()[:64:4, :96:4], subfiletype=flag)
        file.write(photo()[:64, :96])
    assert np.array_equal(io.read(tmp_path / "a.tif"), photo()[:64, :96])


def test_unequal_pages_are_named(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(np.zeros((40, 30), np.uint8))
        file.write(np.zeros((30, 35), np.uint8))
    with pytest.raises(ValueError, match=r"page 1 .*\(40, 30\).*page 2 .*\(30, 35\)"):
        io.read(tmp_path / "a.tif")
