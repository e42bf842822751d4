import numpy as np
import pytest
import skimage

from tests.shared.support import photo
from xpcv import regions, segment


def patchwork(noise=4):
    """Three colours of about equal luminance, and their truth."""
    y, x = np.indices((48, 70))
    truth = np.where(np.hypot(x - 22, y - 25) < 13, 2, x + y > 70)
    colors = np.array([(90, 150, 90), (110, 120, 190), (200, 90, 110)])
    return (colors[truth] + np.random.default_rng(0).normal(0, noise, (48, 70, 3))).astype(np.uint8), truth


def purity(labels, truth):
    return sum(np.bincount(truth[labels == each]).max() for each in np.unique(labels)) / truth.size


def is_connected(labels):
    return (
        skimage.measure.label(labels, connectivity=1).max()
        == labels.max()
        == len(np.unique(labels[labels > 0]))
    )


@pytest.mark.parametrize("gray", [False, True])
def test_superpixels_follow_edges(xp, gray):
    image, truth = patchwork()
    labels = xp.run(segment.superpixels, image[..., 1] if gray else image, 30, iterations=4)
    assert (
        24 <= labels.max() <= 30
        and labels.min() == 1
        and is_connected(labels)
        and purity(labels, truth) > 0.99
    )


def test_large_superpixels_follow_edges_too():
    image, truth = (each.repeat(9, 0).repeat(9, 1) for each in patchwork())
    labels = segment.superpixels(image, 30)
    assert labels.max() <= 30 and is_connected(labels) and purity(labels, truth) > 0.99


@pytest.mark.parametrize(
    ("shape", "count"), [((40, 40), 1), ((40, 40), 17), ((2, 300), 9), ((300, 1), 5), ((6, 7), 999)]
)
def test_superpixels_of_noise_are_connected_and_no_more_than_asked(xp, shape, count):
    labels = xp.run(segment.superpixels, np.random.default_rng(0).random(shape), count, iterations=2)
    assert labels.min() == 1 and labels.max() <= count and is_connected(labels)


@pytest.mark.parametrize(
    "method",
    [lambda image: segment.superpixels(image, 9, iterations=2), segment.felzenszwalb, segment.by_clustering],
)
def test_only_missing_pixels_are_unlabelled(xp, method):
    image = photo()[:30, :40].astype(np.float32)
    image[10:16, 10:16] = np.nan
    image[12, 12] = 50
    np.testing.assert_array_equal(xp.run(method, image) == 0, np.isnan(image[..., 0]))


def test_felzenszwalb_agrees_with_scikit_image(xp):
    image = photo()[:80, :90] + np.random.default_rng(0).random((80, 90, 3))  # no ties, whose order is free
    expected = skimage.segmentation.felzenszwalb(image / 255, scale=200, sigma=0, min_size=15)
    labels = xp.run(segment.felzenszwalb, image, scale=200, sigma=0, min_area=15)
    np.testing.assert_array_equal(labels, skimage.measure.label(expected + 1))


@pytest.mark.parametrize(
    "options",
    [
        {"k": 3},
        {"k": 3, "superpixels": 40},
        {"method": "mean_shift", "bandwidth": 30},
        {"method": "agglomerative", "k": 3, "superpixels": 90},
    ],
)
def test_clustering_finds_the_colours(xp, options):
    image, truth = patchwork(2)
    labels = xp.run(segment.by_clustering, image, **options)
    sizes = np.bincount(labels.ravel())
    assert (
        len(sizes) == 4
        and sizes[0] == 0
        and sizes[1] >= sizes[2] >= sizes[3]
        and purity(labels, truth) > 0.99
    )


def test_position_separates_what_colour_cannot(xp):
    image = np.zeros((12, 60))
    image[:, 20:40] = 1
    assert xp.run(segment.by_clustering, image, k=3).max() == 2
    assert len(set(xp.run(segment.by_clustering, image, k=3, position_weight=1)[5, [5, 30, 55]])) == 3
    halves = xp.run(segment.by_clustering, image, k=2, position_weight=np.inf)
    assert halves[5, 27] == halves[5, 0] != halves[5, 32] == halves[5, 59]


def test_motion_finds_the_mover(xp):
    mover = patchwork()[1] == 2
    flow = np.where(mover[..., None], (3, -1), (0.5, 0)) + np.random.default_rng(0).normal(
        0, 0.2, (48, 70, 2)
    )
    flow[0, 0] = np.nan
    np.testing.assert_array_equal(xp.run(segment.motion, flow, 2), (1 + mover) * ~np.isnan(flow[..., 0]))


@pytest.mark.parametrize("dark", [False, True])
def test_objects_on_a_slope_have_their_true_areas(xp, dark):
    y, x = np.indices((60, 110))
    discs = [
        np.hypot(x - cx, y - cy) <= r for cx, cy, r in [(18, 18, 10), (60, 30, 12), (81, 32, 12), (25, 47, 5)]
    ]
    image = 20 + 1.2 * x + 60 * np.any(discs, axis=0) + np.random.default_rng(0).normal(0, 3, x.shape)
    table = regions.measure(xp.run(segment.objects, 255 - image if dark else image))
    assert table["area"] == pytest.approx([disc.sum() for disc in discs], rel=0.12)
    for blank in np.ones((9, 9)), x // 2, np.random.default_rng(0).normal(size=(40, 40)):
        assert xp.run(segment.objects, blank).max() == 0


def test_the_objects_of_a_mask_are_its_regions():
    y, x = np.indices((60, 90))
    mask = (
        (np.hypot(x - 25, y - 25) < 14) | (np.hypot(x - 89, y - 20) < 9) | ((y // 3 == 17) & (x // 40 == 1))
    )
    assert (segment.objects(mask) != regions.label(mask)).sum() < 0.02 * mask.sum()


def test_the_coins_are_whole():
    table = regions.measure(segment.objects(skimage.data.coins()))
    assert len(table["label"]) == 24
    assert (
        table["area"].min() > 1000 and table["circularity"].min() > 0.9 and table["eccentricity"].max() < 0.6
    )


def test_a_hot_pixel_is_no_object(xp):
    coins = skimage.data.coins()[::4, ::4] * np.uint16(4)
    hot = coins.copy()
    hot[3, 3] = 65535
    assert xp.run(segment.objects, hot).max() == xp.run(segment.objects, coins).max()
