import numpy as np

from tests.shared.ops import case
from tests.shared.support import assert_same
from xpcv.transform import _resize as scaling
from xpcv.transform import _sampling as sampling
from xpcv.transform._splat import splat_projected


def same_but_for_rounding(got, expected):
    """Sums that end within a rounding error of a half may round either way."""
    if expected.dtype.kind == "f":
        assert_same(got, expected)
    else:
        assert_same(got, expected, mismatch=0.002)
        assert np.abs(got.astype(int) - expected).max() <= 1


def arguments(make):
    dtype, channels, order = make.each(
        (np.uint8, 3, 1),
        (np.float32, 1, 1),
        (np.uint8, 1, 1),
        (np.float32, 2, 3),
        (np.uint8, 4, 0),
        make.choice((np.float32, 5, 1), (np.uint16, 1, 1), (np.uint8, 3, 3), (np.float32, 3, 1)),
    )
    stack = make.values((*make.shape(1 if make.example > 6 else 15), channels), dtype, holes=True)
    border = make.choice("constant", "constant", "mirror", "wrap", "nearest", "symmetric")
    matrices = np.eye(3) + make.rng.normal(size=(make.choice(1, len(stack)), 3, 3)) * [
        [0.2, 0.2, 5],
        [0.2, 0.2, 5],
        [0.002, 0.002, 0],
    ]
    return (
        stack,
        matrices,
        make.shape(8)[1:] if make.example < 42 else (40, 300),
        order,
        border,
        make.values((make.choice(1, len(stack)), channels), dtype),
        sampling.LIMITS,
    )


@case(sampling.sample_projected, compare=same_but_for_rounding, examples=60)
def projected(make):
    stack, matrices, *rest = arguments(make)
    if make.example >= 54:  # a horizon that crosses the rows, with the source on both its sides
        matrices[:, 2, :] = make.rng.normal(0.01, 0.003), make.rng.normal(0, 0.01), -1.2
        matrices[:, :2, :] = matrices[:, 2:, :] * [[100], [30]] + make.rng.normal(0, 1, (2, 3)) * [
            0.05,
            0.2,
            5,
        ]
        rest[2] = make.each("nearest", "constant")  # beside it, rounding picks among a border's repeats
        return make.values((len(stack), 60, 200, stack.shape[3]), stack.dtype), matrices, True, *rest
    if make.example >= 42:  # whole runs, inside and outside
        matrices[:, 2, :2] *= make.choice(0, 0.2)
        return make.values((len(stack), 60, 200, stack.shape[3]), stack.dtype), matrices, True, *rest
    if make.example >= 12:
        stack = make.values((len(stack), 90, 140, stack.shape[3]), stack.dtype, holes=make.example % 12 > 5)
        matrices *= make.choice(1.6, 4), make.choice(1, 3), 1
    if make.example >= 24:
        matrices[:, 2, :2] = 0
    if make.example >= 36:
        matrices[:, [0, 1], [1, 0]] = 0
    return stack, matrices, make.example % 5 > 0, *rest


@case(sampling.inverse_or_nan, examples=2)
def some_singular(make):
    matrices = make.rng.normal(size=(5, 3, 3))
    matrices[1, 2] = matrices[1, 0] / 3
    return matrices, sampling.LIMITS.max_condition


@case(sampling.sample_positions, compare=same_but_for_rounding)
def positions(make):
    stack, matrices, shape, *how = arguments(make)
    xy = np.stack(sampling.project_grid(matrices, shape), axis=-1).astype(np.float32)
    xy[make.rng.random(xy.shape) < 0.01] = make.choice(np.nan, np.inf, 1e20, -0.5, 3)
    return stack, xy, *how


@case(scaling.resample, compare=same_but_for_rounding, examples=54)
def tables(make):
    stack = make.values((*make.shape(), make.choice(1, 1, 3, 5)), make.each(np.uint8, np.float32), holes=True)

    def table(size, wanted):
        shape = wanted, make.choice(1, 2, 5, 19)
        weights = make.rng.normal(1 / shape[1], 0.1, shape).astype(np.float32)
        places = make.rng.integers(make.each(6, 12, size), size=shape) + np.arange(wanted)[:, None] // 4
        return np.minimum(places, size - 1).astype(np.int32), weights

    if make.example >= 42:  # integers that grow, over more rows than are taken at once
        stack = make.values(
            (2, 45, make.choice(21, 70), make.each(1, 3, 4)), make.choice(np.uint8, np.uint16)
        )
        order, growth = make.each((1, 1.37), (3, 1.37), (1, 2), (3, 3))
        tables = (scaling._resizing_table(n, round(n * growth), order) for n in stack.shape[1:3])
        return (
            stack,
            *((places, weights.astype("f4")) for places, weights in tables),
            np.dtype("f4") if stack.itemsize == 2 else stack.dtype,
        )
    if make.example >= 30:  # grey rows of a block and a little more, or of several
        shape = 2, make.choice(90, 122), make.each(66, 66, 68, 130, 254), 1
        stack = make.values(shape, make.each(np.uint8, np.uint16, np.float32), holes=True)
        if make.example % 2:
            stack = stack[:, make.choice(0, 1) :, make.choice(0, 1) :]
            tables, dtype = map(scaling._halving_table, stack.shape[1:3]), np.dtype("f4")
        else:
            tables, dtype = (scaling._resizing_table(n, n // 2, 1) for n in stack.shape[1:3]), stack.dtype
        return stack, *((places, weights.astype("f4")) for places, weights in tables), dtype
    if make.example >= 20:
        shape = 2, make.choice(10, 14), make.choice(64, 70, 134), make.each(1, 3, 4, 1, 3)
        stack = make.values(shape, make.choice(np.uint8, np.uint8, np.uint16, np.float32), holes=True)
        if make.example % 2:
            stack = stack[:, :, 1:]
            tables = map(scaling._halving_table, stack.shape[1:3])
        else:
            order = make.choice(1, 1, 3)
            tables = (scaling._resizing_table(size, size // 2, order) for size in stack.shape[1:3])
        dtype = make.choice(stack.dtype, np.dtype("f4"))
        return stack, *((places, weights.astype("f4")) for places, weights in tables), dtype
    if make.example >= 10:
        stack = make.values((2, 37, 150, make.each(1, 2, 3, 4, 3)), stack.dtype, holes=True)
        order, step = make.choice(1, 3), make.choice(0.6, 1.3, 2, 2)
        tables = (scaling._resizing_table(size, round(size / step), order) for size in stack.shape[1:3])
        return (
            stack,
            *((places, weights.astype("f4")) for places, weights in tables),
            make.choice(stack.dtype, np.dtype("f4")),
        )
    return stack, *map(table, stack.shape[1:3], make.shape()[1:]), stack.dtype


@case(splat_projected, examples=6)
def splat(make):
    stack = make.values((*make.shape(), make.each(1, 3)), make.each(np.float32, np.float32, np.float64))
    matrices = np.eye(3) + make.rng.normal(0, 1, (make.choice(1, len(stack)), 3, 3)) * [
        [0.1, 0.1, 5],
        [0.1, 0.1, 5],
        [1e-3, 1e-3, 0],
    ]
    return (
        stack,
        matrices,
        make.shape()[1:],
        make.each("constant", "mirror", "wrap", "nearest"),
        sampling.LIMITS,
    )
