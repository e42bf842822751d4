import numpy as np
import pytest

from tests.shared.support import photo
from xpcv import io
from xpcv.cli import scheduling


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(scheduling, "CHUNK_SIDE", 100)


@pytest.mark.parametrize("output", ["out.zarr", "out.tif", "out.png"])
def test_edges_in_chunks_equal_the_whole(command, output):
    io.write("in.tif", photo("camera", 2))
    whole = command("edges", "in.tif", "-o", "whole.png", "--json").json
    assert (
        command("edges", "in.tif", "-o", output, "--scheduler", "threads", "--json").json["edge_pixels"]
        == whole["edge_pixels"]
    )
    np.testing.assert_array_equal(io.read(output) > 0, io.read("whole.png") > 0)


def test_lines_of_a_zarr_are_drawn_on_a_preview(command):
    for name in ("in.zarr", "in.png"):
        io.write(name, photo("camera", 2))
    assert (
        command("lines", "in.zarr", "-o", "out.png", "--json").json["lines"]
        == command("lines", "in.png", "--json").json["lines"]
    )
    assert io.read("out.png").shape == (86, 86, 3)
    assert "--scheduler" in command("lines", "in.png", "--scheduler", "fast").errors[0]


def test_corners_in_chunks_equal_the_whole(command):
    io.write("in.tif", photo("camera", 2))
    whole, tiled = (
        command("corners", "in.tif", "--json", "-o", "out.png", *more).json["corners"]
        for more in ([], ["--scheduler", "synchronous"])
    )
    assert len(whole) > 20 and tiled == [pytest.approx(corner) for corner in whole]
