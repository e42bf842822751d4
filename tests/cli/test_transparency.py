"""The colours under transparent pixels change nothing that shows."""

from pathlib import Path

import numpy as np
import pytest

import xpcv
from tests.shared.support import photo


def cut_out(hidden, left=0):
    image = np.dstack([photo(step=3), np.full(photo(step=3).shape[:2], 255, np.uint8)])
    image[60:90, 70:100] = image[:, 120:123] = (*hidden, 0)
    return xpcv.transform.rotate(image, 0.002 * left, order=0, border="nearest")[:, left : left + 150]


@pytest.mark.parametrize(
    "arguments",
    [
        ("match", "clip/0.png", "clip/1.png", "--warp"),
        ("icp", "clip/0.png", "clip/1.png"),
        ("stitch", "clip/0.png", "clip/1.png"),
        ("carve", "clip/0.png", "--width", "140%"),
        ("stabilize", "clip"),
        ("corners", "deep.png"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_hidden_colours_stay_hidden(command, arguments):
    Path("clip").mkdir()
    shown = []
    for index, hidden in enumerate([(0, 0, 0), (0, 255, 0)]):
        for frame, left in enumerate((0, 5, 1)):
            xpcv.io.write(f"clip/{frame}.png", cut_out(hidden, left))
        deep = cut_out(hidden) * np.uint16(257)
        xpcv.io.write("deep.png", np.where(deep[..., 3:] > 0, deep // np.uint16([16, 16, 16, 1]), deep))
        output = f"out{index}" if arguments[0] == "stabilize" else f"out{index}.png"
        assert command(*arguments, "-o", output).status == 0
        result = xpcv.io.read(f"{output}/1.png" if arguments[0] == "stabilize" else output)
        shown.append(result if result.shape[2] == 3 else np.where(result[..., 3:] > 0, result, 0))
    np.testing.assert_array_equal(*shown)
    assert shown[0][..., :3].mean() > 80
