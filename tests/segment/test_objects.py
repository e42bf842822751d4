import cv2
import numpy as np
import pytest
import skimage

import xpcv
from xpcv import regions, segment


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


def discs(shape, *circles):
    y, x = np.indices(shape)
    return [np.hypot(x - cx, y - cy) <= radius for cx, cy, radius in circles]


@pytest.mark.parametrize("blur", [0, 1, 4])
def test_smooth_or_coarse_noise_and_a_glow_hold_no_objects(xp, blur):
    rng, (y, x) = np.random.default_rng(blur), np.indices((70, 80))
    noise = skimage.filters.gaussian(rng.normal(size=x.shape), blur)
    glow = 100 * np.exp(-((x - 30) ** 2 + (y - 40) ** 2) / 2500) + rng.normal(size=x.shape)
    for image in noise, rng.normal(3 + 0.3 * noise / noise.std(), 0.4).round().astype(np.uint8), glow:
        assert not xp.run(segment.objects, image).any()


@pytest.mark.parametrize("sign", [1, -1])
def test_objects_that_crowd_the_border_are_told_from_the_gaps_between_them(xp, sign):
    rng = np.random.default_rng(0)
    cells = discs((75, 102), *((x, y, 13.6) for x in range(10, 110, 27) for y in range(10, 82, 27)))
    image = np.max([cell * rng.uniform(60, 100) for cell in cells], axis=0) + rng.normal(0, 1, (75, 102))
    labels = xp.run(segment.objects, sign * image)
    assert labels.max() == len(cells) and ((labels > 0) == np.any(cells, axis=0)).mean() > 0.95


def test_holes_are_filled_unless_that_is_turned_off(xp):
    outer, inner = discs((50, 60), (30, 25, 18), (30, 25, 9))
    filled, washer = (xp.run(segment.objects, outer & ~inner, fill_holes=fill) for fill in (True, False))
    assert (filled != outer).mean() < 0.01 and (washer != (outer & ~inner)).mean() < 0.01


def test_real_empty_fields_and_smears(data):
    assert not segment.objects(xpcv.io.read(data / "nuclei/images/1ee4a111.png")).any()
    smear = xpcv.color.to_gray(xpcv.io.read(data / "smears/040.jpg"))
    labels = segment.objects(smear)
    assert smear[labels > 0].mean() < smear[labels == 0].mean() - 20 and labels.max() > 10


def test_lone_counts_are_no_objects_but_one_small_thing_in_noise_is(xp):
    rng = np.random.default_rng(0)
    assert not xp.run(segment.objects, rng.poisson(0.05, (60, 70)).astype(np.uint8)).any()
    (disc,) = discs((130, 140), (30, 25, 3))
    for sign, noise in (1, 0), (1, 1), (-1, 10):
        labels = xp.run(segment.objects, sign * 200 * disc + rng.normal(0, noise, disc.shape))
        assert labels.max() == 1 and ((labels > 0) != disc).sum() < 0.3 * disc.sum()


def test_a_speck_hides_nothing_and_overlapping_cells_are_parted(xp):
    speck, *cells = discs((70, 120), (8, 8, 3), (45, 38, 26), (69, 38, 26))
    image = 30 * np.any(cells, axis=0) + 5000 * speck + np.random.default_rng(0).normal(0, 2, speck.shape)
    labels = xp.run(segment.objects, image)
    assert len({labels[38, 30], labels[38, 80], labels[60, 110]}) == 3


def test_objects_that_differ_only_in_hue(xp):
    cells = np.any(discs((50, 70), (18, 25, 10), (50, 25, 10)), axis=0)[..., None]
    noise = np.random.default_rng(0).normal(0, 2, (50, 70, 3))
    assert xp.run(segment.objects, np.where(cells, (200, 80, 120), (90, 136, 120)) + noise).max() == 2
    assert not xp.run(segment.objects, np.array([90, 136, 120]) + noise).any()


@pytest.mark.parametrize(
    "move",
    [lambda a: np.pad(a, ((0, 2), (0, 2))), lambda a: np.pad(a, 6), lambda a: xpcv.transform.rotate(a, 0.1)],
)
def test_a_blank_rim_is_no_background(xp, move):
    y, x = np.indices((70, 90))
    discs = sum(np.hypot(x - a, y - 35) < 8 for a in (20, 45, 70))
    cells, empty = (np.random.default_rng(0).poisson(1000 + gain * discs).astype("u2") for gain in (300, 0))
    assert [xp.run(xpcv.segment.objects, move(each)).max() for each in (cells, empty)] == [3, 0]


def test_a_large_flat_shape_on_black_is_no_field_of_view(xp):
    assert xp.run(xpcv.segment.objects, np.pad(np.full((70, 90), 9, "u2"), 6)).max() == 1


@pytest.mark.parametrize(("level", "noise", "quality"), [(128, 2, 50), (200, 5, 20), (60, 1, 75)])
def test_what_jpeg_leaves_of_noise_holds_no_objects(xp, level, noise, quality):
    def compressed(image):
        return cv2.imdecode(cv2.imencode(".jpg", image.round().astype(np.uint8), [1, quality])[1], -1)

    field = np.random.default_rng(0).normal(level, noise, (128, 128))
    assert np.ptp(compressed(field)) > 0 and not xp.run(segment.objects, compressed(field)).any()
    field[np.hypot(*(np.indices(field.shape) - 60)) < 12] += 40
    assert xp.run(segment.objects, compressed(field)).max() == 1


def test_a_drawing_on_the_grid_of_jpeg_is_no_noise(xp):
    mask, gray = np.zeros((64, 64), np.uint8), np.full((64, 64), 100, np.uint8)
    mask[8:16, 8:16] = mask[32:40, 24:32] = 1
    gray[16:32, 16:32] = 120
    assert [xp.run(segment.objects, each).max() for each in (mask, gray)] == [2, 1]
