import numpy as np
import pytest

import xpcv
from tests.shared.support import photo
from xpcv import track

SCENE, THING, WALL = photo(step=2)[:120, :200], photo("chelsea", 4)[15:45, 30:60], photo("rocket", 2)[90:210]


def frame_with(x, y, zoom=1.0, wall=slice(0)):
    """The thing with its top left corner at (x, y), and its true box."""
    matrix = [[zoom, 0, x + (zoom - 1) / 2], [0, zoom, y + (zoom - 1) / 2], [0, 0, 1]]
    covered = xpcv.transform.coverage((30, 30), matrix, shape=(120, 200))[..., None]
    frame = np.where(covered, xpcv.transform.warp(THING, matrix, shape=(120, 200)), SCENE)
    frame[:, wall] = WALL[:, wall]
    return frame, np.array([x, y, x + 30 * zoom, y + 30 * zoom])


def follow(xp, poses):
    frames, boxes = zip(*(frame_with(*pose) for pose in poses), strict=True)
    tracker = track.BoxTracker(xp.put(frames[0]), boxes[0])
    results = xpcv.backend.to_numpy([tracker.update(xp.put(frame)) for frame in frames[1:]])
    errors = np.abs([each.box for each in results] - np.array(boxes[1:])).max(axis=1)
    return errors, np.array([each.found for each in results])


def test_positions_are_below_the_pixel(xp):
    errors, found = follow(xp, [(20 + 2.3 * t, 40 - 1.4 * t) for t in range(4)])
    assert found.all() and errors.max() < 0.5


@pytest.mark.only("numpy")
@pytest.mark.parametrize("growth", [0.985, 1.015])
def test_the_box_follows_the_size(xp, growth):
    errors, found = follow(xp, [(20 + 2 * t, 40, growth**t) for t in range(30)])
    assert found.all() and errors.max() < 1.5


@pytest.mark.only("numpy")
def test_what_hides_the_target_is_not_learned(xp):
    places = np.arange(10, 166, 3)
    errors, found = follow(xp, [(x, 50, 1, slice(70, 125)) for x in places])
    hidden, clear = (places[1:] >= 70) & (places[1:] <= 95), (places[1:] <= 40) | (places[1:] >= 125)
    assert not found[hidden].any() and found[clear].all() and errors[clear].max() < 1.5


def test_a_lost_target_is_found_anywhere(xp):
    errors, found = follow(xp, [(10, 10), (11, 10), (500, 0), (160, 80), (160, 80)])
    assert found[0] and not found[1] and found[-1] and errors[-1] < 1.5


def test_mistakes_are_named():
    for box in [(5, 5, 5, 20), (300, 0, 340, 20), (1, 2, 3), (0, 0, np.nan, 9)]:
        with pytest.raises(ValueError, match="box must be"):
            track.BoxTracker(SCENE, box)
    with pytest.raises(ValueError, match="like the first"):
        track.BoxTracker(SCENE, (5, 5, 40, 40)).update(SCENE[1:])
