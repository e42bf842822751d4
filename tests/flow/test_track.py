import numpy as np
import pytest
from scipy import ndimage

import xpcv
from tests.flow.test_coarse_to_fine import texture
from tests.shared.support import photo
from xpcv import flow


def moved(image, u, v):
    return ndimage.shift(image, (v, u), mode="mirror")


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


@pytest.mark.parametrize(("gain", "offset"), [(0.75, 0), (0.5, 40), (1.6, -30)])
def test_the_light_may_change(xp, gain, offset):
    scene = photo("coffee", 2)[..., 1].astype(np.float32)
    points = xpcv.features.corners(scene[20:-20, 24:-20], count=40).xy + 20
    tracks = xp.run(xpcv.flow.track, scene[:, 4:], gain * scene[:, :-4] + offset, points)
    assert tracks.found.mean() > 0.95
    assert np.abs(tracks.xy - points - (4, 0))[tracks.found].max() < 0.1


def test_noise_cannot_be_followed(xp):
    rng = np.random.default_rng(0)
    tracks = xp.run(xpcv.flow.track, *rng.normal(size=(2, 90, 90)), rng.uniform(20, 70, (40, 2)), levels=1)
    assert tracks.found.mean() < 0.1


@pytest.mark.only("numpy")
def test_points_are_followed_far(xp):
    scene = photo("rocket", 1)[..., 1]
    first, second = scene[:, 40:], scene[:, :-40]
    points = xpcv.features.corners(first[:, :-50], count=100).xy
    tracks = flow.track(first, second, points)
    assert tracks.found.mean() > 0.8
    assert np.abs(tracks.xy - points - (40, 0))[tracks.found].max() < 0.5
