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


def moved(image, u, v):
    return ndimage.shift(image, (v, u), mode="mirror")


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


@FAST
def test_robust_flow_keeps_an_edge_and_ignores_a_change_of_light(xp):
    back, front, square = (
        texture((80, 100)),
        texture((80, 100), 1) + 60,
        np.pad(np.ones((36, 36), bool), ((22,), (32,))),
    )
    a, b = np.where(square, front, back), np.where(np.roll(square, 3, 1), np.roll(front, 3, 1), back)
    truth = square[..., None] * (3.0, 0.0)
    robust, smooth = (
        metrics.endpoint_error(xp.run(method, a, b), truth) for method in (flow.robust, flow.horn_schunck)
    )
    assert robust < min(0.1, smooth / 2)
    assert metrics.endpoint_error(xp.run(flow.robust, a, b + 15), truth) < 0.15


@FAST
def test_horn_schunck_takes_a_start_and_alpha_in_the_images_units(xp):
    a = texture((60, 80))
    b, truth = moved(a, 7, 0), np.full((60, 80, 2), (7.0, 0.0))
    alone, *started = (
        metrics.endpoint_error(xp.run(flow.horn_schunck, a, b, levels=1, start=start), truth)
        for start in (None, "lucas_kanade", truth + 0.5)
    )
    assert alone > 2 and max(started) < 0.1
    noisy = b + np.random.default_rng(0).normal(0, 3, b.shape)
    rough, scaled, smooth = (
        xp.run(flow.horn_schunck, a * k, noisy * k, alpha=alpha) for k, alpha in [(1, 3), (100, 300), (1, 30)]
    )
    np.testing.assert_allclose(rough, scaled, atol=0.02)
    assert smooth[..., 0].std() < rough[..., 0].std() / 2


@DENSE
def test_blank_frames_do_not_move(xp, method):
    assert not xp.run(method, np.ones((13, 15)), np.ones((13, 15)), iterations=1).any()
    with pytest.raises(ValueError, match="same shape"):
        xp.run(method, np.ones((13, 15)), np.ones((15, 13)))


@pytest.mark.parametrize("white", [255, 1, 0.001])
def test_points_are_tracked_to_a_fraction_of_a_pixel_up_to_the_border(xp, white):
    whole = texture((120, 140)) * white / 255
    points = np.vstack([np.random.default_rng(0).uniform((0, 6), (108, 99), (20, 2)), [(0, 99), (1, 5)]])
    tracks = xp.run(flow.track, whole[10:110, 10:130], moved(whole, 9.3, -4.6)[10:110, 10:130], points)
    assert tracks.found.all()
    np.testing.assert_allclose(tracks.xy, points + np.array([9.3, -4.6]), atol=0.1)


def test_points_are_lost_when_they_leave_are_covered_or_have_nothing_to_hold(xp):
    a = texture((100, 160))
    a[:45, 100:] = 90
    a[:45, 140:] = 200
    b = moved(a, -4, 0)
    b[55:, 50:100] = texture((45, 50), 1)
    points = {
        "good": (30, 25),
        "leaves": (2, 30),
        "covered": (78, 80),
        "flat": (120, 15),
        "edge": (140, 15),
        "outside": (1e12, 5),
    }
    tracks = xp.run(flow.track, a, b, np.array(list(points.values())))
    assert tracks.found.tolist() == [name == "good" for name in points] and np.isfinite(tracks.xy).all()
    assert len(xp.run(flow.track, a, b, np.empty((0, 2)))) == 0


def test_a_batch_takes_points_for_each_pair(xp):
    a = np.stack([texture((40, 50)), texture((40, 50), 1)])
    one, two = xp.run(
        flow.track, a, np.roll(a, 2, axis=2), [np.array([(20, 20)]), np.array([(15, 18), (30, 22)])]
    )
    np.testing.assert_allclose(np.vstack([one.xy, two.xy]), [(22, 20), (17, 18), (32, 22)], atol=0.02)


def test_the_colour_wheel_ignores_a_wild_vector(xp):
    field = np.full((40, 50, 2), (0.0, -2.0))
    field[0, :3] = (90, 0), (np.nan, 0), (0, 0)
    picture = xp.run(draw.flow, field)
    assert picture[0, :3].tolist() == [[255, 0, 0], [0, 0, 0], [255, 255, 255]]
    np.testing.assert_allclose(picture[9, 9], (127.5, 0, 255), atol=0.5)


def test_frames_in_different_units_are_refused(xp):
    frame = photo()[:24, :24]
    assert np.abs(xp.run(flow.lucas_kanade, frame, frame.astype(np.float32))).max() < 0.01
    with pytest.raises(ValueError, match="same units"):
        xp.run(flow.lucas_kanade, frame, frame / np.float32(255))


def test_one_frame_may_have_alpha(xp):
    frame = photo()[:24, :24]
    with_alpha = np.dstack([frame, np.full((24, 24), 255, np.uint8)])
    assert np.abs(xp.run(flow.lucas_kanade, frame, with_alpha)).max() < 0.01
