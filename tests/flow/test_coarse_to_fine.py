import numpy as np
import pytest
from scipy import ndimage

from tests.shared.support import photo
from xpcv import draw, flow, metrics

DENSE = pytest.mark.parametrize("method", [flow.lucas_kanade, flow.horn_schunck, flow.robust])
FAST = pytest.mark.only("numpy", "portable", "cupy", "cupy-portable")


def texture(shape, seed=0):
    noise = np.random.default_rng(seed).normal(size=shape)
    return 128 + sum(30 * sigma * ndimage.gaussian_filter(noise, sigma) for sigma in (1.2, 3, 8))


@DENSE
@pytest.mark.parametrize("white", [255, 1, 0.001])
def test_a_shift_of_one_pixel_is_one_pixel_in_any_unit(xp, method, white):
    image = (photo("camera")[30:54, 40:69] * (white / 255)).astype(np.float32)
    found = xp.run(method, image[:, 1:], image[:, :-1], iterations=3)
    assert found.dtype == np.float32 and np.abs(found - (1, 0)).mean() < 0.03


@FAST
@DENSE
def test_a_large_turn_and_shift_is_followed_past_missing_pixels(xp, method):
    a, (y, x) = texture((100, 140)), np.indices((100, 140))
    truth = np.dstack([9.3 - 0.03 * (y - 50), -4.6 + 0.03 * (x - 70)])
    a, b = ndimage.map_coordinates(a, [y + truth[..., 1], x + truth[..., 0]], mode="mirror") + 1e9, a + 1e9
    a[40:43, 60:63], b[70, 30] = np.nan, 1e15
    found = xp.run(method, a, b)
    assert (
        np.isfinite(found).all()
        and metrics.endpoint_error(found[12:-12, 15:-15], truth[12:-12, 15:-15]) < 0.08
    )


@DENSE
def test_blank_frames_do_not_move(xp, method):
    assert not xp.run(method, np.ones((13, 15)), np.ones((13, 15)), iterations=1).any()
    with pytest.raises(ValueError, match="same shape"):
        xp.run(method, np.ones((13, 15)), np.ones((15, 13)))


def test_the_colour_wheel_ignores_a_wild_vector(xp):
    field = np.full((40, 50, 2), (0.0, -2.0))
    field[0, :3] = (90, 0), (np.nan, 0), (0, 0)
    image = xp.run(draw.flow, field)
    assert image[0, :3].tolist() == [[255, 0, 0], [0, 0, 0], [255, 255, 255]]
    np.testing.assert_allclose(image[9, 9], (127.5, 0, 255), atol=0.5)


def test_frames_in_different_units_are_refused(xp):
    frame = photo()[:24, :24]
    assert np.abs(xp.run(flow.lucas_kanade, frame, frame.astype(np.float32))).max() < 0.01
    with pytest.raises(ValueError, match="same units"):
        xp.run(flow.lucas_kanade, frame, frame / np.float32(255))


def test_one_frame_may_have_alpha(xp):
    frame = photo()[:24, :24]
    with_alpha = np.dstack([frame, np.full((24, 24), 255, np.uint8)])
    assert np.abs(xp.run(flow.lucas_kanade, frame, with_alpha)).max() < 0.01
