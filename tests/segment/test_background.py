import numpy as np
import pytest

from tests.shared.support import photo
from xpcv import segment

SCENE = photo()[:40, :64] * 0.6


def last_mask(xp, frames):
    background = segment.Background(memory=50)
    return xp.run(lambda *each: [background.apply(frame) for frame in each][-1], *frames)


def with_thing(frame):
    frame = frame.copy()
    frame[10:25, 20:40, :3] = 0, 120, 250
    return frame


def assert_shows_the_thing(mask):
    assert mask[11:24, 21:39].all() and mask.sum() == mask[9:26, 19:41].sum()


@pytest.mark.parametrize("noise", [0, 12])
@pytest.mark.parametrize(("gain", "pedestal"), [(1, 0), (1e-4, 0), (16, 3000)])
def test_noise_and_units_need_no_setting(xp, noise, gain, pedestal):
    frames = SCENE + np.random.default_rng(0).normal(0, noise, (12, *SCENE.shape))
    frames[-1] = with_thing(frames[-1])
    assert_shows_the_thing(last_mask(xp, frames * gain + pedestal))


@pytest.mark.only("numpy", "portable")
def test_slow_light_and_a_flickering_sign_are_background(xp):
    frames = SCENE * np.linspace(1, 1.4, 150)[:, None, None, None]
    frames[::2, 30:, :12] = 255
    assert not last_mask(xp, frames[:-1]).any()
    assert_shows_the_thing(last_mask(xp, [*frames[:-1], with_thing(frames[-1])]))


@pytest.mark.only("numpy", "portable")
def test_what_stops_joins_the_background(xp):
    assert_shows_the_thing(last_mask(xp, [SCENE] * 50 + [with_thing(SCENE)] * 10))
    assert not last_mask(xp, [SCENE] * 50 + [with_thing(SCENE)] * 20).any()


def test_missing_pixels_neither_move_nor_spoil(xp):
    holed = SCENE.copy()
    holed[5:30, 10:30] = np.nan
    assert not last_mask(xp, [SCENE] * 5 + [holed]).any()
    assert_shows_the_thing(last_mask(xp, [holed] + [SCENE] * 8 + [holed, with_thing(SCENE)]))
