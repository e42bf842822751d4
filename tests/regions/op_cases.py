import numpy as np

from tests.shared.ops import case
from xpcv.regions._distance import distance_to_false
from xpcv.regions._edit_labels import nearest_along
from xpcv.regions._fill_holes import without_holes
from xpcv.regions._label import connected_components
from xpcv.regions._measure import region_sums
from xpcv.regions._morphology import extreme_in_disc
from xpcv.regions._remove_small import large_regions
from xpcv.regions._threshold import level_totals, otsu_level, sauvola_mask


@case(connected_components, examples=16)
def components(make):
    mask = make.mask(make.shape())
    numbers = mask * make.rng.integers(1, 3, mask.shape, np.int32)
    return make.each(
        mask, numbers, mask, numbers.astype(np.int64) << 32, numbers.astype(np.uint8)
    ), make.choice(4, 8)


@case(large_regions, examples=6)
def large(make):
    return make.mask(make.shape()), make.choice(0, 2, 9), make.choice(4, 8)


@case(without_holes, examples=6)
def holes(make):
    return (make.mask(make.shape()),)


@case(level_totals, examples=4)
def levels(make):
    planes = make.values((2, 70, 129) if make.example == 1 else make.shape(), holes=True)
    return planes, *make.values((2, len(planes))) / 2, 21.0, 64, 8


@case(extreme_in_disc, tolerance=0)
def extremes(make):
    shape = (1, 3, 400, 3) if make.example == 4 else (*make.shape(), make.choice(1, 1, 3))
    growth = tuple(make.rng.integers(0, 4, make.choice(1, 2, 6)).tolist())
    stack = make.values(shape, make.each(np.uint8, np.float32), holes=True)
    return stack > 20 if make.example > 7 else stack, growth, make.choice(True, False)


@case(distance_to_false, tolerance=0, examples=12)
def distances(make):
    shape = (1, 9, 700) if make.example % 4 == 0 else make.shape()
    return (make.rng.random(shape) > make.each(0.001, 0.02, 0.5, 0.9),)


@case(otsu_level)
def split(make):
    counts = make.rng.integers(99, size=(3, 70)) * make.mask((3, 70))
    counts[0, make.choice(0, 9, 70) :] = 0
    return np.stack([counts, counts * np.arange(70) * 256], axis=2), make.values(3), 23.0, 1 - 1e-9


@case(sauvola_mask, examples=4, mismatch=0.001)
def local_levels(make):
    planes = make.values(make.shape() if make.example < 2 else (2, 19, 70), holes=make.example < 2) - 50
    return planes, make.values(len(planes)) - 128, make.values(len(planes)), make.each((7, 5), (4, 9)), 0.2


def each_row_close(got, expected):
    np.testing.assert_array_equal(got[0], expected[0], strict=True)
    np.testing.assert_allclose(got[1], expected[1], rtol=1e-9, atol=1e-6)


@case(region_sums, compare=each_row_close, examples=6)
def sums(make):
    _, height, width = make.shape()
    labels = np.repeat(make.rng.integers(-2, 9, (height, width), np.int32), make.choice(1, 40), axis=1)[
        :, :width
    ]
    image = make.values((height, width, 3), holes=True) - 99
    return labels, *make.each((None, None), (image[..., 0], None), (image[..., 1], image))


@case(nearest_along, examples=8)
def offers(make):
    labels = make.rng.integers(0, 9, (2, 13, 37), np.int32)
    return labels, make.rng.integers(0, 20, labels.shape, np.int32), make.each(1, 2), make.choice(0, 1, 4, 12)
