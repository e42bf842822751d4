import numpy as np
import pytest

from tests.track.test_box_tracker import SCENE, frame_with
from xpcv import io


@pytest.fixture
def boxes(command):
    frames, boxes = zip(*(frame_with(10 + 6 * t, 40) for t in range(6)), strict=True)
    io.write_frames("moving.tif", frames)
    io.write_frames("entering.tif", [SCENE] * 30 + list(frames))
    return np.array(boxes)


def test_one_box(command, boxes):
    result = command("track", "moving.tif", "--box", "10,40,40,70", "-o", "a.csv", "--overlay", "a.mp4")
    table = np.loadtxt("a.csv", delimiter=",", skiprows=1)
    assert result.status == 0 and table[:, :2].tolist() == [[frame, 0] for frame in range(6)]
    np.testing.assert_allclose(table[:, 2:], boxes, atol=0.6)
    assert len(list(io.read_frames("a.mp4"))) == 6
    assert "--box must be" in command("track", "moving.tif", "--box", "1,2").errors[0]


def test_all_that_moves(command, boxes):
    assert command("track", "entering.tif", "-o", "a.csv", "--json").json["tracks"] == 1
    assert command("track", "entering.tif", "--min-frames", 7, "--json").json["boxes"] == []
    table = np.genfromtxt("a.csv", delimiter=",", names=True)
    assert table.dtype.names == ("frame", "id", "x0", "y0", "x1", "y1")
    np.testing.assert_allclose(table.tolist(), np.column_stack([np.arange(30, 36), [0] * 6, boxes]), atol=2)


def test_the_flow_of_a_clip(command, boxes):
    assert command("flow", "moving.tif", "-o", "flow.tif", "--json").json["pairs"] == 5
    np.testing.assert_allclose(io.read("flow.tif")[:, 55, 40], [(6, 0)] * 5, atol=0.5)


def test_a_deep_stack_is_stabilised_into_a_stack(command):
    io.write_frames("a.tif", [SCENE[t % 2 : 100 + t % 2, :, 1].astype(np.uint16) * 16 for t in range(6)])
    assert command("stabilize", "a.tif", "-o", "b.tif").status == 0
    before, after = (io.read(name)[:, 10:-10] for name in ("a.tif", "b.tif"))
    assert after.dtype == np.uint16 and after.shape == before.shape and after.max() < 4200
    assert after.std(axis=0).mean() < before.std(axis=0).mean() / 2
