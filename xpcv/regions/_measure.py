"""The table of measurements."""

import math
from typing import Literal

from xpcv._typing import (
    Array,
    ArrayLike,
    ChannelAxis,
    HasAlpha,
    PerImage,
)
from xpcv.backend.arrays import device, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.primitives import gather, host_step, on_host, scatter, sum_by_index, true_positions
from xpcv.color._gray import luminance
from xpcv.regions._label import MASK_VALUES, as_labels, connected_components

# The (down, right) of the lines whose crossings give the perimeter.
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
_OUTLINE_COLUMNS = "solidity", "feret_max", "feret_min", "holes"
# The rows of `region_sums`. Each channel adds its own count of known pixels and their total.
_MOMENTS, _BOX, _CROSSINGS, _GRAY, _CHANNELS = (
    slice(0, 6),
    slice(6, 10),
    slice(10, 14),
    slice(14, 19),
    slice(19, None),
)


class _Runs:
    """The runs of one label along the rows of an image, and reductions over each region's runs or pixels."""

    def __init__(self, labels: Array) -> None:
        xp = self.xp = namespace(labels)
        self.labels, self.filled = labels, labels != 0
        self.padded = extend(labels[None, ...], (1, 1), (1, 1), "constant")
        self.starts, self.lasts = self.border(0, -1), self.border(0, 1)
        self.names = xp.sort(xp.unique_values(self.read(labels, self.starts)))
        self.count = self.names.shape[0]
        self.owners = self.region_of(self.starts)

    def read(self, plane: Array, pixels: Array) -> Array:
        return self.xp.take(self.xp.reshape(plane, (-1,)), pixels)

    def border(self, down: int, right: int) -> Array:
        """The pixels whose neighbour on one side is not of their region."""
        return true_positions((shifted(self.padded, 1, down, right)[0, ...] != self.labels) & self.filled)

    def region_of(self, pixels: Array) -> Array:
        return self.xp.searchsorted(self.names, self.read(self.labels, pixels))

    def extreme(self, owners: Array, values: Array, how: Literal["min", "max"]) -> Array:
        start = math.inf if how == "min" else -math.inf
        found = self.xp.full(self.count, start, dtype=self.xp.float64, device=device(values))
        return scatter(found, owners, values, how)


def _shape_sums(runs: _Runs) -> list[Array]:
    xp, width, owners = runs.xp, runs.labels.shape[1], runs.owners
    left, right, y = (
        xp.astype(each, xp.float64)
        for each in (runs.starts % width, runs.lasts % width, runs.starts // width)
    )
    x, length = (left + right) / 2, right - left + 1
    area, sum_x, sum_y = (sum_by_index(owners, runs.count, each) for each in (length, length * x, length * y))
    dx, dy = x - gather(sum_x / area, owners), y - gather(sum_y / area, owners)
    products = dx * dx + (length * length - 1) / 12, dx * dy, dy * dy
    sums = [area, sum_x, sum_y, *(sum_by_index(owners, runs.count, length * each) for each in products)]
    sums += [runs.extreme(owners, each, "min") for each in (left, y)]
    sums += [runs.extreme(owners, each, "max") for each in (right, y)]
    for down, across in _DIRECTIONS:
        crossed = runs.region_of(runs.border(down, across)) if down else owners
        sums.append(xp.astype(sum_by_index(crossed, runs.count), xp.float64))
    return sums


def _value_sums(runs: _Runs, gray: Array, image: Array | None) -> list[Array]:
    xp, pixels = runs.xp, true_positions(runs.filled)
    owners = xp.repeat(runs.owners, runs.lasts - runs.starts + 1)

    def count_and_total(values: Array) -> list[Array]:
        known = ~xp.isnan(values)
        return [
            sum_by_index(owners, runs.count, each)
            for each in (xp.astype(known, xp.float64), xp.where(known, values, 0.0))
        ]

    values = xp.astype(runs.read(gray, pixels), xp.float64)
    missing, (count, total) = xp.isnan(values), count_and_total(values)
    squares = xp.where(missing, 0.0, (values - gather(total / count, owners)) ** 2)
    minimum = runs.extreme(owners, xp.where(missing, math.inf, values), "min")
    maximum = runs.extreme(owners, xp.where(missing, -math.inf, values), "max")
    sums = [sum_by_index(owners, runs.count, squares), minimum, maximum, count, total]
    for channel in () if image is None else xp.unstack(image, axis=2):
        sums += count_and_total(xp.astype(runs.read(channel, pixels), xp.float64))
    return sums


@op("measure")
def region_sums(labels: Array, gray: Array | None, image: Array | None) -> tuple[Array, Array]:
    """The N non-zero values of (H, W) labels, ascending, and (rows, N) float64 sums over their regions.

    The rows are: the area, Σx, Σy, and Σx², Σxy, Σy² about the centroid; the least x and y, and the greatest;
    the outline's crossings in four directions. (H, W) `gray` adds its squared deviations, minimum, maximum,
    count and total, and an (H, W, C) `image` then adds a count and a total for each channel. NaN is left out.
    """
    runs = _Runs(labels)
    return runs.names, runs.xp.stack(
        _shape_sums(runs) + ([] if gray is None else _value_sums(runs, gray, image))
    )


def _shape_columns(sums: Array, shape: tuple[int, ...], unit: float) -> dict[str, Array]:
    xp, area = namespace(sums), sums[0, :]
    _, x, y, xx, xy, yy = sums[_MOMENTS, :] / area
    x0, y0, x1, y1 = xp.astype(sums[_BOX, :], xp.int64)
    # Crofton's formula: a curve's length follows from how often lines cross it.
    spacings = xp.asarray([math.pi / 4 / math.hypot(*direction) for direction in _DIRECTIONS])
    perimeter = xp.sum(spacings[:, None] * sums[_CROSSINGS, :], axis=0)
    # Rounding must not rotate a round or upright region by a right angle or a half turn.
    skew, stretch = (xp.where(xp.abs(each) > 1e-9 * (xx + yy), each, 0.0) for each in (2 * xy, xx - yy))
    gap = xp.hypot(skew, stretch)
    major, minor = (4 * xp.sqrt(xp.maximum(xx + yy + sign * gap, 0.0) / 2) for sign in (1, -1))
    return {
        "area": area * unit**2,
        "x": x * unit,
        "y": y * unit,
        "x0": x0,
        "y0": y0,
        "x1": x1 + 1,
        "y1": y1 + 1,
        "perimeter": perimeter * unit,
        "angle": xp.atan2(skew, stretch) / 2,
        "major_axis": major * unit,
        "minor_axis": minor * unit,
        "eccentricity": xp.where(gap > 0, xp.sqrt(2 * gap / (xx + yy + gap)), 0.0),
        "diameter": xp.sqrt(area * (4 / math.pi)) * unit,
        "circularity": xp.minimum(4 * math.pi * area / perimeter**2, 1.0),
        "touches_border": (x0 == 0) | (y0 == 0) | (x1 == shape[1] - 1) | (y1 == shape[0] - 1),
    }


def _value_columns(sums: Array) -> dict[str, Array]:
    xp = namespace(sums)
    squares, minimum, maximum, count, total = sums[_GRAY, :]
    mean, channels = total / count, sums[_CHANNELS, :]
    return {
        "mean": mean,
        "std": xp.sqrt(squares / count),
        "min": xp.where(xp.isnan(mean), xp.nan, minimum),
        "max": xp.where(xp.isnan(mean), xp.nan, maximum),
    } | {f"mean_{channel}": each for channel, each in enumerate(channels[1::2, :] / channels[::2, :])}


@host_step
def _region_table(sums: Array, shape: tuple[int, ...], unit: float) -> dict[str, Array]:
    has_values = sums.shape[0] > _GRAY.start
    return _shape_columns(sums, shape, unit) | (_value_columns(sums) if has_values else {})


class _Table(dict[str, Array]):
    """Columns, which gain those of the outlines when one of them is first read."""

    def __init__(self, columns: dict[str, Array], labels: Array, unit: float) -> None:
        super().__init__(columns)
        self._source = labels, unit, columns["area"]

    def __missing__(self, name: str) -> Array:
        if name not in _OUTLINE_COLUMNS:
            raise KeyError(name)
        labels, unit, areas = self._source
        xp = namespace(labels)
        area, hull, greatest, least, holes = xp.unstack(
            on_host("regions.contours.outline_measures", labels, MASK_VALUES)
        )
        if area.shape != areas.shape or xp.any(area * unit**2 != areas):
            raise ValueError("the labels have changed since they were measured; pass outlines=True")
        self.update(
            zip(
                _OUTLINE_COLUMNS,
                (xp.minimum(area / hull, 1.0), greatest * unit, least * unit, xp.astype(holes, xp.int64)),
                strict=True,
            )
        )
        return self[name]


@public
def measure(
    labels: ArrayLike,
    image: ArrayLike | None = None,
    *,
    pixel_size: float = 1.0,
    outlines: bool = False,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> PerImage[dict[str, Array]]:
    """Measure each labelled region.

    Parameters
    ----------
    labels : integer or bool array, shape (..., H, W)
        0 is background. A mask is labelled first: one of bools, or of 0 and just one of 1, 255 and 65535.
    image : array, shape (..., H, W) or (..., H, W, C), optional
        The image whose values are measured. NaN pixels are left out.
    pixel_size : float
        The side of a pixel, in whose unit everything but the box is given.
    outlines : bool
        Compute the columns of the outlines at once, as a `DataFrame` or a table of tensors needs.

    Returns
    -------
    table : dict of arrays
        Columns with a row for each region, which `pandas.DataFrame` takes as they are. A batch gives a list.
        - `label`, `area`, and the centroid `x`, `y`.
        - `x0`, `y0`, `x1`, `y1`, such that `image[y0:y1, x0:x1]` is the crop, and `touches_border`.
        - `perimeter`, holes included; the `diameter` of a disc of equal area; `circularity`, which is 4π area
          / perimeter², up to 1.
        - `angle`, `major_axis`, `minor_axis` and `eccentricity` of the ellipse with equal moments. The angle
          is in (−π/2, π/2], from +x toward +y.
        - From the outlines, on the host, when one is first read: `solidity`, the area over that of the convex
          hull; `feret_max` and `feret_min`, the greatest and least width; and the number of `holes`.
        - With an `image`: the `mean`, `std`, `min` and `max` of its luminance, and `mean_0`, `mean_1`, ... if
          it has several channels.

    Examples
    --------
    >>> import numpy
    >>> table = measure(numpy.array([[1, 1, 0, 7]]), numpy.array([[10, 20, 0, 5]]))
    >>> table["label"].tolist(), table["area"].tolist(), table["mean"].tolist()
    ([1, 7], [2.0, 1.0], [15.0, 5.0])
    """
    planes, layout = as_labels(labels, "labels")
    unit = number(pixel_size, "pixel_size", above=0, most=1e100)
    stack = None
    if image is not None:
        stack, image_layout = as_stack(image, channel_axis, has_alpha)
        shape, given = (*layout.batch, *planes.shape[1:]), (*image_layout.batch, *stack.shape[1:3])
        if given != shape:
            raise ValueError(f"image must have the shape of labels, {shape}; got {given}")
    xp, found = namespace(planes, stack), []
    grays = None if stack is None else luminance(stack)
    for index in range(planes.shape[0]):  # each image has labels of its own
        plane, gray = planes[index, ...], None if grays is None else grays[index, ...]
        colors = None if stack is None or stack.shape[3] == 1 else stack[index, ...]
        names, sums = region_sums(plane, gray, colors)
        if names.shape[0] == 1 and layout.dtype != xp.bool and int(names[0]) in MASK_VALUES:
            names, sums = region_sums(connected_components(plane[None, ...] != 0, 8)[0, ...], gray, colors)
        found.append((xp.astype(names, xp.int64), sums))
    sums = found[0][1] if len(found) == 1 else xp.concat([sums for _, sums in found], axis=1)
    table, tables, start = _region_table(sums, planes.shape[1:], unit), [], 0
    for index, (names, _) in enumerate(found):
        rows = slice(start, start := start + names.shape[0])
        columns = {"label": names} | {name: column[rows] for name, column in table.items()}
        tables.append(_Table(columns, planes[index, ...], unit))
        if outlines:
            tables[-1].__missing__("holes")
    return layout.ragged(tables)
