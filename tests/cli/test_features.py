import numpy as np
import pytest

import xpcv
from tests.shared.support import photo


@pytest.fixture
def views(command):
    scene = photo("astronaut", 2)
    for name, image in {
        "a.png": scene[:200, :170],
        "b.png": scene[20:, 70:],
        "c.png": photo("coffee"),
    }.items():
        xpcv.io.write(name, image)


@pytest.mark.parametrize("method", ["shi_tomasi", "dog", "sift"])
def test_corners(command, views, method):
    found = command("corners", "a.png", "-o", "out.png", "--method", method, "--count", 5, "--json").json
    assert len(found["corners"]) == 5
    x, y = (round(found["corners"][0][axis]) for axis in "xy")
    assert xpcv.io.read("out.png")[y, x].tolist() == [255, 48, 48]


def test_match(command, views):
    found = command("match", "a.png", "b.png", "-o", "out.png", "--model", "rigid", "--json").json
    np.testing.assert_allclose(found["matrix"], [[1, 0, -70], [0, 1, -20], [0, 0, 1]], atol=0.05)
    assert xpcv.io.read("out.png").shape == (236, 356, 3)
    assert command("match", "a.png", "b.png", "-o", "out.png", "--warp").status == 0
    assert np.abs(xpcv.io.read("out.png") - xpcv.io.read("b.png").astype(int))[:170, :90].mean() < 1
    refused = command("match", "a.png", "c.png")
    assert refused.status == 1 and "same scene" in refused.errors[0]


def test_stitch(command, views):
    found = command("stitch", "b.png", "a.png", "-o", "out.png", "--json").json
    assert xpcv.io.read("out.png").shape == (found["height"], found["width"], 3) == (256, 256, 3)
    assert command("stitch", "b.png", "a.png", "--crop", "--json").json["height"] < 256
    assert "c.png" in command("stitch", "a.png", "b.png", "c.png").errors[0]
    assert "overwritten" in command("stitch", "a.png", "b.png", "-o", "a.png").errors[0]
