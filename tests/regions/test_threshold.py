import numpy as np
import pytest
import skimage

from tests.regions.test_morphology import discs
from tests.shared.support import photo
from xpcv import backend, regions


@pytest.mark.parametrize("name", ["camera", "coins", "page"])
def test_otsu_agrees_with_scikit_image(xp, name):
    image = photo(name)
    np.testing.assert_array_equal(
        xp.run(regions.threshold, image), image > skimage.filters.threshold_otsu(image)
    )


def test_otsu_ignores_hot_and_missing_pixels_and_finds_nothing_in_a_blank(xp):
    truth = discs((40, 50), (20, 20, 6))
    image = 100 + 20 * truth + np.random.default_rng(0).normal(size=truth.shape)
    image[3, 3], image[30, 30], truth[3, 3] = 1e9, np.nan, True
    np.testing.assert_array_equal(xp.run(regions.threshold, image), truth)
    assert not xp.run(regions.threshold, np.full((9, 9), 7)).any()


def test_sauvola_agrees_with_scikit_image(xp):
    page = skimage.data.page()[:64, :128].copy()
    page[:2, :2] = 255
    expected = page > skimage.filters.threshold_sauvola(page, 25)
    assert (xp.run(regions.threshold, page, method="sauvola") != expected).mean() < 0.001


@pytest.mark.only("numpy", "portable")  # the others are slow on so many pixels
def test_sauvolas_window_grows_with_the_image(xp):
    """The stroke is 14 pixels wide at 800×600. A window of 25 leaves specks in it."""
    page = np.full((1400, 1400), 200, np.uint8)
    page[700:728] = 40
    page[705:723:2, ::2] = 50
    np.testing.assert_array_equal(xp.run(regions.threshold, page, method="sauvola"), page == 200)


def test_otsu_on_a_large_image_of_bytes():
    image = np.random.default_rng(0).normal(np.where(np.arange(800) < 301, 70, 150), 15, (700, 800))
    image = image.clip(0, 255).astype(np.uint8)
    assert np.array_equal(regions.threshold(image), regions.threshold(image.astype(np.float32)))
    assert np.array_equal(regions.threshold(image), image > skimage.filters.threshold_otsu(image))


@pytest.mark.parametrize("window", [(5, 8), 181, 183])
def test_sauvola_sums_bytes_without_overflow(window):
    page = np.tile(np.minimum(skimage.data.page(), 200) + 55, (1, 6))
    bright = regions.threshold(page, method="sauvola", window=window)
    with backend.portable():
        assert (bright != regions.threshold(page, method="sauvola", window=window)).mean() < 1e-5
