import cv2
import numpy as np
import pytest
import skimage

from tests.shared.support import photo
from xpcv import color


@pytest.mark.parametrize("shape", [(64, 96), (61, 96)])
def test_clahe_and_equalize_equal_opencv(xp, shape):
    image = photo("camera")[: shape[0], : shape[1]]
    expected = cv2.createCLAHE(3.0, (4, 2)).apply(image).astype(float)
    assert np.abs(xp.run(color.clahe, image, tiles=(2, 4), clip=3) - expected).max() <= 1
    assert np.abs(255 * xp.run(color.clahe, image / 255, tiles=(2, 4), clip=3) - expected).max() <= 1.01
    assert np.array_equal(xp.run(color.equalize, image), cv2.equalizeHist(image))


@pytest.mark.parametrize("unit", [np.uint8(1), np.uint16(257), 1 / 255])
def test_curves_equal_scikit_image(xp, unit):
    image, other = photo()[:40, :50] * unit, photo()[60:90, 40:] * unit
    ends = tuple(np.percentile(image, (5, 95), method="nearest"))
    for got, expected in [
        (xp.run(color.gamma, image, 0.6), skimage.exposure.adjust_gamma(image, 0.6)),
        (xp.run(color.stretch, image, percentiles=(5, 95)), skimage.exposure.rescale_intensity(image, ends)),
        (
            xp.run(color.match_histogram, image, other),
            skimage.exposure.match_histograms(image, other, channel_axis=2),
        ),
    ]:
        assert got.dtype == image.dtype and np.abs(got.astype(float) - expected).max() <= unit


@pytest.mark.parametrize("function", [color.stretch, color.equalize, color.clahe])
def test_alpha_stays_and_what_it_hides_does_not_count(function):
    image = np.dstack([photo(), np.full(photo().shape[:2], 255, np.uint8)])
    image[:30, :, 3] = 0
    other = image.copy()
    other[:30] = 0
    assert np.array_equal(function(image)[30:], function(other)[30:])
    assert np.array_equal(function(image)[..., 3], image[..., 3])


@pytest.mark.parametrize(("dtype", "count"), [(np.uint8, 5), (np.uint16, 18)])
@pytest.mark.parametrize("function", [color.equalize, color.stretch])
def test_each_image_of_a_batch_gets_its_own_curve(xp, function, dtype, count):
    rng = np.random.default_rng(0)
    batch = np.stack([rng.integers(i, 1 + 13 * i, (9, 11, 3), dtype) for i in range(count)])
    assert np.array_equal(xp.run(function, batch), [function(image) for image in batch])
