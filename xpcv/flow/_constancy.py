"""The data term that all dense methods share: a point looks the same in both frames."""

import itertools
from functools import reduce
from operator import add
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import gather
from xpcv.filters._median import window_medians
from xpcv.transform._sampling import cubic_weight

_MARGIN = 3


class Constancy(NamedTuple):
    """How much constant brightness and a constant gradient count.

    With a `softness` above 0, each residual is divided by √(its gradient² + `floor`²), which makes it a
    distance in pixels, and costs √(distance² + softness²). Otherwise brightness alone counts, squared.
    """

    brightness: float = 1.0
    gradient: float = 0.0
    softness: float = 0.0
    floor: float = 0.0


def with_margin(planes: Array) -> Array:
    """Planes as `pull_back` takes them."""
    return extend(planes, (_MARGIN, _MARGIN), (_MARGIN, _MARGIN), "nearest")


@op("constancy")
def pull_back(padded: Array, flow: Array) -> Array:
    """Planes with a margin of 3, read bicubically where (B, 2, H, W) flow leads; NaN if that is outside."""
    xp, (count, _, height, width) = namespace(padded, flow), flow.shape
    y, x = (xp.arange(side, dtype=xp.float32, device=device(flow)) for side in (height, width))
    whole = xp.floor(flow)
    left, top = x + whole[:, 0, ...], y[:, None] + whole[:, 1, ...]
    inside = (left >= -1) & (left < width) & (top >= -1) & (top < height)
    left, top = (xp.astype(xp.where(inside, each, 0.0), xp.int64) + _MARGIN for each in (left, top))
    pitch, values = padded.shape[2], xp.reshape(padded, (-1,))
    corner = (xp.arange(count, device=device(flow))[:, None, None] * padded.shape[1] + top) * pitch + left
    weights = {step: cubic_weight(flow - whole - step) for step in range(-1, 3)}
    total = xp.zeros_like(left, dtype=xp.float32)
    for down, right in itertools.product(weights, repeat=2):
        total += (
            weights[down][:, 1, ...]
            * weights[right][:, 0, ...]
            * gather(values, corner + (down * pitch + right))
        )
    return xp.where(inside, total, xp.nan)


@op("constancy")
def data_terms(first: Array, warped: Array, constancy: Constancy, flow: Array | None) -> Array:
    """Each pixel's normal equations for a step (du, dv), as (B, 5, H, W): A₁₁, A₁₂, A₂₂, b₁ and b₂.

    Given the `flow` so far, they are for the whole flow instead. They are 0 next to NaN and on the border.
    """
    xp = namespace(first, warped, flow)
    mean, change = (
        extend(each, (1, 1), (1, 1), "constant", xp.nan) for each in (0.5 * (first + warped), warped - first)
    )

    def at(planes: Array, down: int, right: int) -> Array:
        return shifted(planes, 1, down, right)

    def central(planes: Array) -> tuple[Array, Array]:
        return 0.5 * (at(planes, 0, 1) - at(planes, 0, -1)), 0.5 * (at(planes, 1, 0) - at(planes, -1, 0))

    (x, y), (xt, yt) = central(mean), central(change)
    xx, yy = (at(mean, i, 1 - i) + at(mean, -i, i - 1) - 2 * at(mean, 0, 0) for i in (0, 1))
    xy = 0.25 * (at(mean, 1, 1) + at(mean, -1, -1) - at(mean, 1, -1) - at(mean, -1, 1))
    known = xp.isfinite(xx + xy + yy)
    rows = [
        [xp.where(known, each, 0.0) for each in row]
        for row in ((x, y, at(change, 0, 0)), (xx, xy, xt), (xy, yy, yt))
    ]
    weights = [constancy.brightness]
    if constancy.softness:
        scales = [1 / (gx * gx + gy * gy + constancy.floor**2) for gx, gy, _ in rows]
        squares = [scale * row[2] * row[2] for scale, row in zip(scales, rows, strict=True)]
        of_gradient = constancy.gradient / xp.sqrt(squares[1] + squares[2] + constancy.softness**2)
        of_brightness = constancy.brightness / xp.sqrt(squares[0] + constancy.softness**2)
        weights = [of_brightness * scales[0], of_gradient * scales[1], of_gradient * scales[2]]
    a11, a12, a22, b1, b2 = (
        sign * reduce(add, (weight * row[i] * row[j] for weight, row in zip(weights, rows, strict=False)))
        for sign, i, j in ((1, 0, 0), (1, 0, 1), (1, 1, 1), (-1, 0, 2), (-1, 1, 2))
    )
    if flow is not None:
        u, v = xp.unstack(flow, axis=1)
        b1, b2 = b1 + a11 * u + a12 * v, b2 + a12 * u + a22 * v
    return xp.where(known[:, None, ...], xp.stack([a11, a12, a22, b1, b2], axis=1), 0.0)


def median_of_flow(flow: Array) -> Array:
    """Each component's 5×5 median, which removes outliers and keeps edges (Sun, Roth and Black 2010)."""
    xp = namespace(flow)
    planes = xp.reshape(flow, (-1, *flow.shape[2:], 1))
    return xp.reshape(window_medians(planes, (5, 5), "nearest"), flow.shape)
