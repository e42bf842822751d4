import numpy as np
import pytest
import tifffile

import xpcv
from benchmarks import gigapixel
from tests.shared.support import photo
from xpcv import io


@pytest.mark.parametrize("suffix", [".zarr", ".tif"])
@pytest.mark.parametrize(
    "image", [photo(step=1)[:, :300], np.tile(photo("camera", 1), (2, 2))[:700] / 3], ids=["rgb", "float"]
)
def test_chunked_round_trip(tmp_path, suffix, image):
    io.write(tmp_path / "whole.tif", image)
    for _ in range(2):  # the second replaces the first
        io.write(tmp_path / f"a{suffix}", io.read(tmp_path / "whole.tif", chunks=200))
    lazy = io.read(tmp_path / f"a{suffix}", chunks=200)
    np.testing.assert_array_equal(lazy.compute(), image, strict=True)
    np.testing.assert_array_equal(io.read(tmp_path / f"a{suffix}"), image, strict=True)
    assert len(list(tmp_path.iterdir())) == 2


def test_tiffs_that_need_more_than_decoding_equal_the_whole(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", photo("camera"), photometric="miniswhite", tile=(32, 32))
    tifffile.imwrite(tmp_path / "b.tif", photo(), tile=(32, 32), compression="jpeg")
    tifffile.imwrite(tmp_path / "c.tif", photo("camera").astype(">u2"), extratags=[(274, 3, 1, 6)])
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(io.read(path, chunks=64).compute(), io.read(path), strict=True)


def test_a_failed_job_leaves_nothing_and_other_folders_are_kept(tmp_path):
    io.write(tmp_path / "a.zarr", photo())
    broken = io.read(tmp_path / "a.zarr", chunks=64).map_blocks(
        lambda block: block[999], meta=photo()[:0, :0, :0]
    )
    with pytest.raises(IndexError):
        io.write(tmp_path / "a.zarr", broken)
    np.testing.assert_array_equal(io.read(tmp_path / "a.zarr"), photo())
    (tmp_path / "mine.zarr").mkdir()
    with pytest.raises(FileExistsError):
        io.write(tmp_path / "mine.zarr", photo())
    assert len(list(tmp_path.iterdir())) == 2


def test_a_cluster_that_loses_a_worker_gives_the_same_edges(tmp_path):
    gigapixel.make_image(tmp_path / "image.zarr", 1024, 256)
    expected = xpcv.edges.canny(io.read(tmp_path / "image.zarr"))
    assert gigapixel.run_losing_a_worker(tmp_path / "image.zarr", tmp_path / "edges.zarr", 256)
    np.testing.assert_array_equal(io.read(tmp_path / "edges.zarr"), expected)
