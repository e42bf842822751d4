"""Accumulators. Bins are found in fixed point, so every back end counts the same votes."""

import functools
import math
from typing import Literal, NamedTuple

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import device, like, namespace
from xpcv.backend.checks import choice, number, within_limit
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.images import as_binary
from xpcv.backend.primitives import chunks, sum_by_index, true_positions
from xpcv.backend.records import record
from xpcv.hough._directions import ANY, agrees


class Binning(NamedTuple):
    """Families of parallel lines. In each, pixel (x, y) votes for bin `(a x + b y + c) >> shift`.

    `table` holds a, b, c and the normal in whole degrees, for one family after another; a and b fit int32.
    """

    table: tuple[int, ...]
    shift: int
    bins: int


@record
class Accumulator:
    """The votes for every line, and what each row and column stands for.

    Attributes
    ----------
    votes : int32 array, shape (..., R, C)
        The number of edge pixels on each line.
    rows : float64 array, shape (R,)
        Each row's ρ, or its intercept.
    columns : float64 array, shape (C,)
        Each column's θ, or its slope.
    """

    votes: Array
    rows: Array
    columns: Array


def _binning(families: list[tuple[float, float, float]], bins: int, rough: bool = False) -> Binning:
    """The binning for real a, b and c, which rounds to the nearest bin.

    A `rough` one may be off by a thirtieth of a bin, if that lets 32 bits hold its sums.
    """
    largest = max(max(abs(a), abs(b)) for a, b, _ in families)
    shift = 30 - math.ceil(math.log2(max(1.0, largest)))
    if rough and bins < 2**14 * min(1.0, largest):
        shift = min(shift, 32 - bins.bit_length())
    table: list[int] = []
    for a, b, c in families:
        table += [round(value * 2**shift) for value in (a, b, c + 0.5)]
        table.append(round(math.degrees(math.atan2(b, a))) % 180)
    return Binning(tuple(table), shift, bins)


@functools.lru_cache(maxsize=16)
def polar_binning(
    origin: tuple[int, int], half_bins: int, rho_step: float, theta_step: float, rough: bool = False
) -> Binning:
    """Lines by their angle and their distance from pixel `origin`, which is 0 in the middle bin."""
    families = []
    for index in range(angle_count(theta_step)):
        a, b = math.cos(index * theta_step) / rho_step, math.sin(index * theta_step) / rho_step
        families.append((a, b, half_bins - a * origin[0] - b * origin[1]))
    return _binning(families, 2 * half_bins + 1, rough)


def angle_count(theta_step: float) -> int:
    return math.ceil(math.pi / theta_step - 1e-6)


def checked_steps(rho_step: float, theta_step: float, max_rho: float) -> tuple[float, float, int]:
    """The two steps, and the bins needed on each side of zero for distances up to `max_rho`."""
    rho_step = number(rho_step, "rho_step", least=1e-3)
    theta_step = number(theta_step, "theta_step", least=1e-5, most=math.pi)
    half_bins = math.ceil(max_rho / rho_step) + 1
    within_limit("XPCV_MAX_BINS", (2 * half_bins + 1) * angle_count(theta_step), "the accumulator's size")
    return rho_step, theta_step, half_bins


@op("accumulate")
def cast_votes(codes: Array, binning: Binning, spread: int) -> Array:
    """(B, families, bins) int32 votes. A pixel votes in the families within `spread` degrees of its code."""
    xp = namespace(codes)
    count, height, width = codes.shape
    table = xp.reshape(like(binning.table, codes, xp.int64), (-1, 4))
    pixels = true_positions(codes > 0)
    image, y, x = pixels // (height * width), pixels // width % height, pixels % width
    code = xp.take(xp.reshape(codes, (-1,)), pixels)
    parts = []
    for part in chunks(table.shape[0], pixels.shape[0], 2**18):
        a, b, c, degrees = (column[:, None] for column in xp.unstack(table[part, :], axis=1))
        families = a.shape[0]
        row = image * families + xp.arange(families, device=device(codes))[:, None]
        size = count * families * binning.bins
        slot = xp.where(
            agrees(code, degrees, spread), row * binning.bins + ((a * x + b * y + c) >> binning.shift), size
        )
        votes = sum_by_index(xp.reshape(slot, (-1,)), size + 1)[:size]
        parts.append(xp.reshape(xp.astype(votes, xp.int32), (count, families, binning.bins)))
    return xp.concat(parts, axis=1)


@public
def accumulate(
    edges: ArrayLike,
    *,
    space: Literal["polar", "slope_intercept"] = "polar",
    rho_step: float = 1.0,
    theta_step: float = math.pi / 180,
    slope_step: float = 0.02,
    max_slope: float = 2.0,
) -> Accumulator:
    """Count the plain Hough accumulator, in which every edge pixel votes once in every column.

    Parameters
    ----------
    edges : array, shape (..., H, W)
        Non-zero on the edges.
    space : {"polar", "slope_intercept"}
        Lines x cos θ + y sin θ = ρ with θ in [0, π), or lines y = m x + b.
    rho_step : float
        The step between rows, in ρ or in b.
    theta_step : float
        The step between columns in polar space, in radians.
    slope_step, max_slope : float
        The step between columns in slope-intercept space, and the greatest slope of either sign.

    Returns
    -------
    accumulator : Accumulator
        The votes, with ρ or b down the rows and θ or m across the columns.

    Examples
    --------
    >>> import numpy
    >>> found = accumulate(numpy.eye(9), space="slope_intercept")
    >>> int(found.votes[found.rows == 0, found.columns == 1][0])
    9
    """
    planes, layout = as_binary(edges, "edges")
    xp = namespace(planes)
    _, height, width = planes.shape
    if choice(space, "space", ("polar", "slope_intercept")) == "polar":
        rho_step, theta_step, below = checked_steps(rho_step, theta_step, math.hypot(height - 1, width - 1))
        binning = polar_binning((0, 0), below, rho_step, theta_step)
        columns = [index * theta_step for index in range(angle_count(theta_step))]
    else:
        rho_step = number(rho_step, "rho_step", least=1e-3)
        slope_step = number(slope_step, "slope_step", least=1e-5)
        steps = int(number(max_slope, "max_slope", least=0, most=1e4) / slope_step + 1e-6)
        below = math.ceil(steps * slope_step * (width - 1) / rho_step) + 1
        bins = 2 * below + math.ceil((height - 1) / rho_step) + 1
        within_limit("XPCV_MAX_BINS", bins * (2 * steps + 1), "the accumulator's size")
        columns = [index * slope_step for index in range(-steps, steps + 1)]
        binning = _binning([(-slope / rho_step, 1 / rho_step, below) for slope in columns], bins)
    votes = cast_votes(xp.astype(planes, xp.uint8) * ANY, binning, 0)
    rows = (xp.arange(binning.bins, dtype=xp.float64, device=device(planes)) - below) * rho_step
    return Accumulator(layout.unbatch(xp.matrix_transpose(votes)), rows, like(columns, planes, xp.float64))
