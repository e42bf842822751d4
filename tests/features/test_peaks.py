import numpy as np
import pytest
from scipy import ndimage

from xpcv import features


def test_a_plateau_is_one_peak_and_a_flat_image_has_none(xp):
    image = np.zeros((9, 9), np.float32)
    assert xp.run(features.peaks, image).xy.shape == (0, 2)
    image[3:5, 5:7] = 1
    assert xp.run(features.peaks, image).xy.tolist() == [[5.5, 3.5]]


@pytest.mark.parametrize("distance", [1, 4])
def test_agrees_with_a_maximum_filter(xp, distance):
    image = np.random.default_rng(0).random((40, 50), np.float32)
    found = xp.run(features.peaks, image, min_distance=distance, threshold=0.9)
    expected = image[(image == ndimage.maximum_filter(image, 2 * distance + 1)) & (image > 0.9)]
    np.testing.assert_array_equal(found.response, np.sort(expected)[::-1])
    np.testing.assert_array_equal(
        xp.run(features.peaks, image, min_distance=distance, count=3).xy, found.xy[:3]
    )


def test_a_tilted_peak_is_placed_between_pixels(xp):
    y, x = np.mgrid[:20, :20] - np.array([8.3, 11.8])[:, None, None]
    found = xp.run(features.peaks, -(x * x + x * y + y * y))
    np.testing.assert_allclose(found.xy, [[11.8, 8.3]], atol=1e-9)


def test_masks_and_nan_hide_peaks(xp):
    image = np.zeros((9, 20))
    image[4, [3, 10, 16]] = 3, np.nan, 1
    assert xp.run(features.peaks, image, mask=np.tile(np.arange(20) > 5, (9, 1))).xy.tolist() == [[16, 4]]


def test_keypoints_convert_to_their_positions():
    assert np.asarray(features.peaks(np.pad([[1.0]], ((2, 1), (3, 1))))).tolist() == [[3, 2]]


def test_count_only_cuts_the_list_of_a_large_image():
    noise = np.random.default_rng(0).random((2, 300, 400), np.float32)
    noise[1, :150] += np.linspace(1, 1e4, 400)  # high ground without peaks, to mislead the guess at a floor
    for every, best in zip(features.peaks(noise), features.peaks(noise, count=40), strict=True):
        np.testing.assert_array_equal(best.xy, every.xy[:40])
    np.testing.assert_array_equal(features.peaks(noise[0], count=40).xy, features.peaks(noise[0]).xy[:40])
