import numpy as np
import pytest
import skimage
from scipy import ndimage

from tests.shared.support import photo
from xpcv import regions


def discs(shape, *circles):
    y, x = np.indices(shape)
    return np.any([np.hypot(x - cx, y - cy) <= radius for cx, cy, radius in circles], axis=0)


def blotches(shape=(60, 83)):
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 2)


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


@pytest.mark.parametrize("radius", [0, 1, 1.5, 4, 11])
def test_morphology_agrees_with_scipy(xp, radius):
    disc = discs((2 * int(radius) + 1,) * 2, (int(radius), int(radius), radius))
    for image in (photo("camera")[20:60, 30:77], blotches((30, 40)) > 0):
        for name, peer in {
            "erode": "erosion",
            "dilate": "dilation",
            "opening": "opening",
            "closing": "closing",
        }.items():
            expected = getattr(ndimage, f"grey_{peer}")(image, footprint=disc, mode="mirror")
            np.testing.assert_array_equal(
                xp.run(getattr(regions, name), image, radius), expected, strict=True
            )


def test_nan_spoils_only_its_disc_and_a_huge_disc_is_the_whole_image(xp):
    image = np.ones((20, 20), np.float32)
    image[9, 9] = np.nan
    np.testing.assert_array_equal(np.isnan(xp.run(regions.erode, image, 3)), discs((20, 20), (9, 9, 3)))
    assert xp.run(regions.dilate, discs((9, 12), (0, 0, 0)), 1e9).all()


def test_holes_distances_and_small_regions_agree_with_scipy(xp):
    mask = blotches() > -0.05
    np.testing.assert_array_equal(xp.run(regions.fill_holes, mask), ndimage.binary_fill_holes(mask))
    np.testing.assert_allclose(
        xp.run(regions.distance, mask), ndimage.distance_transform_edt(mask), rtol=1e-6
    )
    labels = ndimage.label(~mask, np.ones((3, 3)))[0]
    large = ~mask & (np.bincount(labels.ravel()) >= 30)[labels]
    np.testing.assert_array_equal(xp.run(regions.remove_small, ~mask, 30), large)
    assert np.isinf(xp.run(regions.distance, np.ones((3, 5), bool))).all()


@pytest.mark.parametrize("connectivity", [4, 8])
def test_watershed_agrees_with_scikit_image(xp, connectivity):
    height = blotches()
    markers = ndimage.label(height == ndimage.minimum_filter(height, 3))[0]
    expected = skimage.segmentation.watershed(height, markers, connectivity // 4, mask=height < 0.2)
    got = xp.run(regions.watershed, height, markers, mask=height < 0.2, connectivity=connectivity)
    np.testing.assert_array_equal(got, expected)


def test_watershed_halves_a_plateau(xp):
    markers = np.zeros((3, 20), int)
    markers[:, 0], markers[:, -1] = 5, 9
    assert xp.run(regions.watershed, np.zeros((3, 20)), markers)[1].tolist() == [5] * 10 + [9] * 10


def test_touching_discs_are_split_and_long_things_are_not(xp):
    mask = discs((90, 120), (20, 20, 14), (42, 24, 14), (60, 28, 7), (100, 10, 0), (101, 11, 0))
    mask[skimage.draw.ellipse(65, 35, 8, 30, rotation=0.4)] = True
    mask |= ndimage.binary_dilation(np.eye(90, 120, 35, bool) & (np.arange(120) > 75), iterations=4)
    labels = xp.run(regions.split_touching, mask)
    np.testing.assert_array_equal(labels > 0, mask)
    assert labels.max() == 6 and len({labels[20, 20], labels[24, 42], labels[28, 60]}) == 3
    assert abs((labels == labels[20, 20]).sum() / (labels == labels[24, 42]).sum() - 1) < 0.1


@pytest.mark.only("numpy", "portable", "cupy")
def test_the_coins_photo_gives_24_whole_coins(xp):
    coins = xp.put(skimage.data.coins())
    mask = regions.threshold((coins - regions.opening(coins, 50)) ** 0.5)
    mask = regions.opening(regions.fill_holes(regions.closing(mask, 2)), 10)
    table = xp.run(regions.measure, regions.split_touching(mask))
    assert len(table["label"]) == 24
    assert (
        table["area"].min() > 1000 and table["circularity"].min() > 0.9 and table["eccentricity"].max() < 0.6
    )
