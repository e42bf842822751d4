import itertools
import tracemalloc

import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage.registration import phase_cross_correlation

from tests.shared.support import photo
from xpcv import register


def clip(offsets, name="astronaut", height=80):
    scene = np.atleast_3d(photo(name, 2))[..., 0].astype(np.float32)
    return [
        ndimage.shift(scene, -offset, order=1)[50 : 50 + height, 50:150]
        for offset in np.asarray(offsets, float)
    ]


def path(frames):
    """Where the middle of each frame lies, relative to the first."""
    window = np.outer(np.hanning(64), np.hanning(84))
    middles = [(frame[8:-8, 8:-8] - frame.mean()) * window for frame in frames]
    steps = [
        phase_cross_correlation(a, b, upsample_factor=20, normalization=None)[0]
        for a, b in itertools.pairwise(middles)
    ]
    return np.cumsum([(0, 0), *steps], axis=0)


def shake(count):
    return np.random.default_rng(0).uniform(-3, 3, (count, 2))


def test_a_black_frame_is_bridged_and_reported(xp):
    frames = clip(shake(6))
    frames[3] = 0 * frames[3]
    steady = register.stabilize(xp.put(frames))
    results = xp.run(lambda: list(steady))
    assert steady.bridged == [3] and not results.pop(3).any()
    times, places = [0, 1, 2, 4, 5], path(results)
    line = np.polynomial.polynomial.polyval(times, np.polynomial.polynomial.polyfit(times, places, 1)).T
    assert np.abs(places - line).max() < 0.25


def test_shake_goes_and_a_pan_stays_despite_a_mover():
    frames = clip(shake(40) + np.arange(40)[:, None] * (0, 1.5), height=150)
    for index, frame in enumerate(frames):
        frame[115:135, 5 + index : 25 + index] = photo("camera")[30:50, 50:70]
    steps = np.diff(path([frame[:80] for frame in register.stabilize(frames)]), axis=0)
    assert steps.std(axis=0).max() < 0.2
    pan = np.diff(path(clip(np.arange(40)[:, None] * (0, 1.5))), axis=0)  # as the window biases `path`
    np.testing.assert_allclose(steps.mean(axis=0), pan.mean(axis=0), atol=0.1)


def test_roll_goes_too():
    scene = photo("camera", 2).astype(np.float32)
    frames = [ndimage.rotate(scene, 1.5 * (-1) ** i, reshape=False)[50:170, 60:200] for i in range(16)]
    before, after = (
        np.abs(np.diff(np.stack(list(each))[4:12, 9:-9, 9:-9], axis=0)).mean()
        for each in (frames, register.stabilize(frames))
    )
    assert after < before / 4


def test_a_black_start_and_a_cut_are_reported():
    steady = register.stabilize([np.zeros((80, 100), np.float32), *clip(shake(4)), *clip(shake(4), "camera")])
    assert len(list(steady)) == 9 and steady.bridged == [0, 5]


def test_an_endless_clip_takes_bounded_memory():
    steady = register.stabilize(itertools.cycle(clip(shake(5))), sigma=2)
    next(steady)
    tracemalloc.start()
    held = [tracemalloc.get_traced_memory()[0] for _ in itertools.islice(steady, 60)]
    tracemalloc.stop()
    assert held[-1] < held[15] + 5 * 80 * 100 * 4


def test_frames_must_be_alike():
    with pytest.raises(ValueError, match="frame 1 must be"):
        list(register.stabilize([np.ones((9, 9)), np.ones((9, 8))]))
    assert list(register.stabilize([])) == []


def steadied(xp, frames, **options):
    """Where the stabilized frames put the middle of each."""
    steady = register.stabilize(xp.put(frames), **options)
    xp.run(lambda: list(steady))
    middle = np.array(frames[0].shape[::-1]) / 2
    return np.array([each(middle) - middle for each in steady.transforms])


# Hundreds of corners take minutes in the op's body on CuPy built for a CPU.
MANY_CORNERS = pytest.mark.only("numpy", "portable", "strict", "cudasim", "cupy")


@MANY_CORNERS
def test_a_date_on_a_faint_scene_is_not_the_scene(xp):
    scene = ndimage.gaussian_filter(photo("coffee", 1)[..., 1] / 2, 2).astype(np.uint8)
    offsets = np.array([(7, 5), (0, 2), (4, 8)])
    frames = [scene[60 + y : 300 + y, 100 + x : 420 + x].copy() for x, y in offsets]
    dated = [cv2.putText(frame.copy(), "2024-05-17 12:30:05", (10, 225), 0, 0.8, 255, 2) for frame in frames]
    found = steadied(xp, dated)
    np.testing.assert_allclose(found, steadied(xp, frames), atol=0.2)
    assert np.abs(np.diff(found - offsets, 2, axis=0)).max() < 0.3


@pytest.mark.only("numpy")
def test_print_in_two_corners_of_a_noisy_scene_is_not_the_scene(xp):
    scene, rng = ndimage.gaussian_filter(photo("coffee", 1)[..., 1] / 2, 2), np.random.default_rng(0)
    offsets = rng.integers(0, 9, (4, 2))
    frames = [scene[40 + y : 280 + y, 100 + x : 420 + x] + rng.normal(0, 8, (240, 320)) for x, y in offsets]
    frames = np.clip(frames, 0, 255).astype(np.uint8)
    for frame in frames:
        cv2.putText(frame, "2024-05-17 12:30:05", (10, 225), 0, 0.8, 255, 2)
        cv2.putText(frame, "CAM 01  REC", (150, 25), 0, 0.7, 255, 2)
    assert np.abs(np.diff(steadied(xp, list(frames)) - offsets, 2, axis=0)).max() < 0.6


@pytest.mark.parametrize(
    "name",
    [pytest.param("coffee", marks=MANY_CORNERS), pytest.param("rocket", marks=pytest.mark.only("numpy"))],
)
def test_a_large_thing_that_sways_does_not_move_a_still_view(xp, name):
    frames = list(photo(name, 1)[:360, :480, 1] + np.random.default_rng(0).normal(0, 2, (3, 360, 480)))
    for frame, left in zip(frames, (90, 115, 100), strict=True):
        frame[70:300, left : left + 300] = photo("gravel", 1)[:230, :300]
    assert np.abs(steadied(xp, frames)).max() < 0.1


def test_a_mask_picks_what_to_hold_steady(xp):
    frames = [photo("gravel", 1)[:120, :160].copy() for _ in range(3)]
    for frame, left in zip(frames, (50, 56, 50), strict=True):
        frame[30:90, left : left + 60] = photo("grass", 1)[:60, :60]
    mask = np.zeros((120, 160), bool)
    mask[32:88, 58:108] = True
    np.testing.assert_allclose(steadied(xp, frames, mask=xp.put(mask))[:, 0], (2, -4, 2), atol=0.2)


@pytest.mark.only("numpy", "strict", "cupy")
def test_noise_on_a_faint_still_scene_does_not_shake_it(xp):
    rng = np.random.default_rng(0)
    scene = ndimage.gaussian_filter(rng.normal(size=(160, 200)), 5)
    frames = 120 + 4 * scene / scene.std() + rng.normal(0, 5, (8, 160, 200))
    assert np.abs(steadied(xp, list(frames))).max() < 0.15
