"""The table of measurements."""

import math
from typing import Any

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import device, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import number
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.primitives import gather, scatter, sum_by_index, true_positions
from xpcv.color._gray import luminance
from xpcv.regions._label import as_labels


class _Regions:
    """The runs of one label along the rows of an image, and reductions over each region's runs or pixels."""

    def __init__(self, labels: Array) -> None:
        xp = self.xp = namespace(labels)
        self.labels, self.padded = labels, extend(labels[None, ...], (1, 1), (1, 1), "constant")
        self.filled = labels != 0
        self.starts, self.lasts = self.rim(0, -1), self.rim(0, 1)
        self.names = xp.sort(xp.unique_values(self.read(labels, self.starts)))
        self.count = self.names.shape[0]

    def read(self, plane: Array, pixels: Array) -> Array:
        return self.xp.take(self.xp.reshape(plane, (-1,)), pixels)

    def rim(self, down: int, right: int) -> Array:
        """The pixels whose neighbour on one side is not of their region."""
        return true_positions((shifted(self.padded, 1, down, right)[0, ...] != self.labels) & self.filled)

    def owners(self, pixels: Array) -> Array:
        return self.xp.searchsorted(self.names, self.read(self.labels, pixels))

    def extreme(self, owners: Array, values: Array, how: Any) -> Array:
        start = math.inf if how == "min" else -math.inf
        found = self.xp.full(self.count, start, dtype=self.xp.float64, device=device(values))
        return scatter(found, owners, values, how)


def _perimeter(regions: _Regions) -> Array:
    """Crofton's formula: a curve's length follows from how often lines, here in four directions, cross it."""
    xp, length = regions.xp, 0.0
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        crossings = sum_by_index(
            regions.owners(regions.rim(down, right) if down else regions.lasts), regions.count
        )
        length += xp.astype(crossings, xp.float64) * (math.pi / 4 / math.hypot(down, right))
    return length


def _shape_columns(regions: _Regions, unit: float) -> dict[str, Array]:
    xp, (height, width), owners = regions.xp, regions.labels.shape, regions.owners(regions.starts)
    left, right, y = (
        xp.astype(each, xp.float64)
        for each in (regions.starts % width, regions.lasts % width, regions.starts // width)
    )
    x0, y0, x1, y1 = (
        xp.astype(regions.extreme(owners, *each), xp.int64)
        for each in ((left, "min"), (y, "min"), (right, "max"), (y, "max"))
    )
    x, length = (left + right) / 2, right - left + 1
    area = sum_by_index(owners, regions.count, length)

    def mean(of_runs: Array) -> Array:
        return sum_by_index(owners, regions.count, length * of_runs) / area

    mean_x, mean_y = mean(x), mean(y)
    x, y = x - gather(mean_x, owners), y - gather(mean_y, owners)
    xx, xy, yy = mean(x * x + (length * length - 1) / 12), mean(x * y), mean(y * y)
    # Rounding must not turn a round or upright region by a right angle or a half turn.
    skew, stretch = (xp.where(xp.abs(each) > 1e-9 * (xx + yy), each, 0.0) for each in (2 * xy, xx - yy))
    gap, perimeter = xp.hypot(skew, stretch), _perimeter(regions)
    major, minor = (4 * xp.sqrt(xp.maximum(xx + yy + sign * gap, 0.0) / 2) for sign in (1, -1))
    return {
        "label": xp.astype(regions.names, xp.int64),
        "area": area * unit**2,
        "x": mean_x * unit,
        "y": mean_y * unit,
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
        "touches_border": (x0 == 0) | (y0 == 0) | (x1 == width - 1) | (y1 == height - 1),
    }


def _value_columns(regions: _Regions, image: Array) -> dict[str, Array]:
    xp, pixels = regions.xp, true_positions(regions.filled)
    owners = xp.repeat(regions.owners(regions.starts), regions.lasts - regions.starts + 1)

    def known_mean(values: Array) -> Array:
        known = ~xp.isnan(values)
        total = sum_by_index(owners, regions.count, xp.where(known, values, 0.0))
        return total / sum_by_index(owners, regions.count, xp.astype(known, xp.float64))

    gray = xp.astype(regions.read(luminance(image[None, ...]), pixels), xp.float64)
    mean = known_mean(gray)
    columns = {"mean": mean, "std": xp.sqrt(known_mean((gray - gather(mean, owners)) ** 2))}
    for how, neutral in (("min", math.inf), ("max", -math.inf)):
        extreme = regions.extreme(owners, xp.where(xp.isnan(gray), neutral, gray), how)
        columns[how] = xp.where(xp.isnan(mean), xp.nan, extreme)
    for channel in range(image.shape[2] if image.shape[2] > 1 else 0):
        columns[f"mean_{channel}"] = known_mean(
            xp.astype(regions.read(image[..., channel], pixels), xp.float64)
        )
    return columns


@public
def measure(
    labels: Any, image: Any = None, *, pixel_size: float = 1.0, channel_axis: ChannelAxis = "auto"
) -> Any:
    """Measure each region but 0. The result is a dict of columns, which `pandas.DataFrame` takes as it is.

    `labels` may be a bool mask, which is labelled first. `pixel_size` is the side of a pixel, in whose
    unit everything but the box is then given. A batch gives a list.

    Returns
    -------
    label, area, x, y
        The centroid is (x, y).
    x0, y0, x1, y1, touches_border
        `image[y0:y1, x0:x1]` is the crop.
    perimeter, diameter, circularity
        The outline's length, holes included; that of a disc of equal area; 4π area / perimeter², up to 1.
    angle, major_axis, minor_axis, eccentricity
        Of the ellipse with equal moments. The angle is in (−π/2, π/2], from +x toward +y.
    mean, std, min, max, mean_0, mean_1, ...
        With an `image`: of its luminance, and of each channel if it has several. NaN pixels are left out.

    >>> import numpy
    >>> table = measure(numpy.array([[1, 1, 0, 7]]), numpy.array([[10, 20, 0, 5]]))
    >>> table["label"].tolist(), table["area"].tolist(), table["mean"].tolist()
    ([1, 7], [2.0, 1.0], [15.0, 5.0])
    """
    planes, layout = as_labels(labels, "labels")
    unit = number(pixel_size, "pixel_size", above=0, most=1e100)
    stack = None
    if image is not None:
        stack, image_layout = as_stack(image, channel_axis)
        shape, given = (*layout.batch, *planes.shape[1:]), (*image_layout.batch, *stack.shape[1:3])
        if given != shape:
            raise ValueError(f"image must have the shape of labels, {shape}; got {given}")
    tables = []
    for index, plane in enumerate(namespace(planes, stack).unstack(planes)):
        regions = _Regions(plane)
        values = {} if stack is None else _value_columns(regions, stack[index, ...])
        tables.append(_shape_columns(regions, unit) | values)
    return layout.ragged(tables)
