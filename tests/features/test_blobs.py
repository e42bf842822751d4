import numpy as np
import pytest

from tests.features.test_scale_space import spot
from xpcv import features


@pytest.mark.parametrize("method", ["log", "dog"])
def test_blobs_have_their_characteristic_scale(xp, method):
    y, x = np.indices((64, 112))
    disc = np.clip(8.5 - np.hypot(x - 85, y - 31), 0, 1)
    image = 100 + 80 * spot(20, 20.5, 2, x.shape) - 60 * spot(45.2, 36, 5, x.shape) + 30 * disc
    found = xp.run(features.blobs, image, method=method)
    np.testing.assert_allclose(found.xy, [(20, 20.5), (45.2, 36), (85, 31)], atol=0.1)
    np.testing.assert_allclose(found.scale, [2, 5, 8 / 2**0.5], rtol=0.04)
    np.testing.assert_allclose(found.response, [40, 30, 60 / np.e], rtol=0.05)
    dark = xp.run(features.blobs, image, method=method, polarity="dark", min_sigma=2)
    np.testing.assert_allclose(dark.xy, [(45.2, 36)], atol=0.1)


@pytest.mark.parametrize("method", ["log", "dog"])
@pytest.mark.parametrize("noise", [0, 3])
def test_spots_are_found_down_to_a_sigma_of_four_fifths(xp, method, noise):
    truth = np.array([(20, 22, 0.8), (25.5, 21.5, 0.8), (32.3, 22.4, 0.9), (24.2, 23.5, 1.0)])
    images = 100 * np.stack([spot(*row) for row in truth]) + np.random.default_rng(0).normal(
        0, noise, (4, 48, 56)
    )
    for (found,), (x, y, sigma) in zip(xp.run(features.blobs, images, method=method), truth, strict=True):
        np.testing.assert_allclose(found.xy, (x, y), atol=0.2)
        np.testing.assert_allclose([found.scale, found.response], [sigma, 50], rtol=0.2)


def test_the_ring_around_a_spot_is_no_blob(xp):
    noise = np.random.default_rng(0).normal(0, 3, (4, 48, 56))
    assert [len(each) for each in xp.run(features.blobs, 100 * spot(25, 22.4, 1.4) + noise)] == [1] * 4


def test_noise_has_no_blobs(xp):
    assert len(xp.run(features.blobs, np.random.default_rng(0).normal(size=(48, 48)))) == 0
