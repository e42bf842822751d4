import numpy as np

from tests.shared.ops import case
from xpcv.color._clahe import blend_curves, tile_curves
from xpcv.color._contrast import ContrastOptions, Gains, block_statistics, summarize_rows
from xpcv.color._convert import Route, convert_and_measure, convert_pixels, steps_between
from xpcv.color._gray import mix_channels
from xpcv.color._histogram import count_bins
from xpcv.color._tone import (
    count_values,
    equalizing_tables,
    look_up,
    search_table,
    stretch_values,
    stretching_tables,
    values_at_ranks,
)


@case(mix_channels)
def mix(make):
    source, total, result = make.each(
        ("u1", "float32", "f4"),
        ("u1", "float32", "u1"),
        ("u2", "int32", "u2"),
        ("f4", "float32", "f4"),
        ("f8", "float64", "f8"),
    )
    stack = make.values((*make.shape(), make.choice(3, 4)), source, holes=True)
    return stack, (299, 587, 114), total, 0.001, np.dtype(result)


def each_close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=1e-5)


@case(block_statistics, compare=each_close)
def statistics(make):
    return make.values(make.shape(), holes=True), 3e38


@case(summarize_rows, compare=each_close)
def summary(make):
    shape = make.shape(8)
    planes = (
        make.values(shape, holes=True) // make.each(1, 64, 300) + np.arange(shape[2]) * make.choice(0, 9)
    ).astype("f4")
    planes[0, 2:5, 1:4], planes[-1, 5:7, 5:7] = 1e5, make.choice(-1e4, 0)
    planes[1:2] *= make.choice(1, np.nan)
    return (
        block_statistics.body(planes, 3e38),
        ContrastOptions(make.choice(0, 2, 5)),
        Gains(0.1, make.choice(0, 9), 0.05),
    )


@case(count_bins)
def patches(make):
    shape = (2, 70, 129, 1) if make.example == 1 else (*make.shape(), make.choice(1, 3))
    stack, patch = make.values(shape, make.each("u1", "f4"), holes=True), make.choice((1, 200), (7, 5))
    patch = shape[1:3] if make.example < 4 else patch
    if make.example % 4 == 0:
        return stack, None, 256, patch
    return stack, make.values((len(stack), 2), float).round() // 4 + (0, 150), make.choice(1, 7, 50), patch


OTHERS = ("hsv", "xyz", "lab", "luv")


@case(convert_pixels, examples=16, tolerance=2e-5)
def there_or_back(make):
    other, count = make.each(*OTHERS), make.choice(1, 45, 1100)
    pixels = make.values((count, make.choice(1, 2, 3, 3, 3, 4)), make.choice("u1", "f4"), holes=True)
    there = Route(steps_between("rgb", other), given=(0.0, 255.0))
    if make.example < 8:
        return pixels, there
    with np.errstate(all="ignore"):
        return convert_pixels.body(pixels, there), Route(steps_between(other, "rgb"), wanted=(-3.0, 9.0))


@case(convert_and_measure, examples=5, tolerance=2e-5)
def there_and_greatest(make):
    if make.example == 4:
        return make.values((700, 3)) / 255, Route(steps_between("rgb", "hsv"))
    return make.values((make.choice(5, 700), make.each(3, 4))) / 200, Route(
        steps_between("rgb", make.choice(*OTHERS))
    )


@case(look_up, examples=6, tolerance=0)
def tables(make):
    dtype, size = make.each((np.uint8, 99), (np.uint8, 2**18), (np.uint16, 50))
    top = np.iinfo(dtype).max + 1
    pixels = make.rng.integers(top, size=(2, 1, size, 1), dtype=dtype)
    return pixels, make.rng.integers(top, size=(make.each(2, 1), top), dtype=dtype)


@case(blend_curves, examples=3, mismatch=0.01)
def curves(make):
    return (
        make.values((20, 31), make.each(np.uint8, np.uint8, np.float32)),
        np.rint(make.rng.random((3, 4, 256), np.float32) * 255),
        make.each((7, 8), (8, 9)),
    )


@case(tile_curves, examples=4)
def clipped_curves(make):
    levels = make.values((100, 190), make.each(np.uint8, np.float32), holes=True) // make.choice(1, 9)
    return levels, *make.choice(((34, 48), (3, 4)), ((100, 95), (1, 2))), make.choice(2.0, 256.0)


def _counts(make):
    dtype, spread = make.each((np.uint8, 200), (np.uint16, 9000), (np.uint8, 1))
    images = [first + make.rng.integers(spread, size=999) for first in (7, 30)]
    counts = np.stack([np.bincount(each, minlength=np.iinfo(dtype).max + 1) for each in images])
    return counts, 3.0, float(np.iinfo(dtype).max), np.dtype(dtype)


@case(equalizing_tables, examples=3, tolerance=0)
def even_table(make):
    return _counts(make)


@case(stretching_tables, examples=3, tolerance=0)
def straight_table(make):
    counts, *rest = _counts(make)
    return counts, (0.02, 0.9), *rest


@case(count_values, examples=4, tolerance=0)
def all_values(make):
    return (make.values((make.each(1, 1, 3), 9, 13, make.each(3, 1)), make.each(np.uint8, np.uint16)),)


@case(search_table, examples=4, tolerance=0)
def skewed_table(make):
    table = np.sort(make.rng.normal(size=900).round(2) ** 5)
    values = np.r_[table, make.rng.normal(0, 9, 4096), np.inf, -np.inf].reshape(2, -1)
    return table, values.astype(make.each("f8", "f8", "f4", "f4")), make.each("left", "right")


@case(stretch_values, examples=4)
def line_with_holes(make):
    values = make.values((1, 70, 67, 1), make.each("f4", "f8"), holes=True)
    ends = np.quantile(values[np.isfinite(values)], make.each((0.1, 0.8, 0, 1), (0.5, 0.5, 0, 1)))
    return values, ends, -1.0, 3.0


@case(values_at_ranks, examples=4)
def repeated_and_unused_values(make):
    values = np.sort(make.rng.normal(size=200).round(make.each(1, 9)))
    running = np.r_[0.0, make.rng.integers(0, 4, 200).cumsum()]
    return np.sort(np.r_[running, make.rng.uniform(0, running[-1], 300)]), values, running
