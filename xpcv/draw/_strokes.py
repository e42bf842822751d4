"""Antialiased line segments with round ends, which every outline is made of.

Strokes are few beside pixels, so they are laid out on the host and only painted on the image's device.
"""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, device, host_namespace, like, namespace, to_numpy
from xpcv.backend.checks import as_rows, number
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, clamp
from xpcv.backend.primitives import cache_chunks, gather, scatter, true_positions

RED = (255, 48, 48)
_FARTHEST = 1e15  # pixels; the square of a coordinate must stay far from overflow


@op("strokes")
def paint_strokes(canvas: Array, strokes: Array) -> Array:
    """An (H, W, 1 or 3) uint8 canvas as RGB, with (N, 8) float64 strokes: x0, y0, x1, y1, radius and colour.

    A stroke covers a pixel by its radius + ½, less its distance from the pixel's centre, in 255ths. The
    stroke that covers a pixel most is blended in, and of several such the first.
    """
    xp, place = namespace(canvas, strokes), device(canvas)
    (height, width, _), count = canvas.shape, strokes.shape[0]
    pixels = xp.reshape(xp.asarray(xp.broadcast_to(canvas, (height, width, 3)), copy=True), (-1, 3))
    ends, radii = xp.reshape(strokes[:, :4], (count, 2, 2)), strokes[:, 4]
    # Each is walked along its longer axis, t, with a band of pixels across it, v.
    steep = xp.abs(ends[:, 1, 1] - ends[:, 0, 1]) > xp.abs(ends[:, 1, 0] - ends[:, 0, 0])
    ends = xp.where(steep[:, None, None], xp.flip(ends, axis=2), ends)
    size = xp.where(steep, xp.full_like(radii, height), float(width))
    first = clamp(xp.floor(xp.min(ends[..., 0], axis=1) - radii), 0.0, size)
    stop = clamp(xp.ceil(xp.max(ends[..., 0], axis=1) + radii) + 1, 0.0, size)
    bounds = xp.cumulative_sum(xp.astype(stop - first, xp.int64), include_initial=True)
    margin = math.ceil(1.5 * (float(xp.max(radii)) + 0.5)) if count else 0
    band = xp.arange(-margin, margin + 1, dtype=xp.float64, device=place)

    claims = xp.zeros(height * width, dtype=xp.int64, device=place)
    for part in cache_chunks(int(bounds[-1]), band.shape[0], canvas):
        step = xp.arange(part.start, part.stop, device=place)
        owner = xp.searchsorted(bounds, step, side="right") - 1
        t0, v0, t1, v1 = xp.unstack(xp.reshape(gather(ends, owner), (-1, 4, 1)), axis=1)
        t = (xp.take(first, owner) + xp.astype(step - xp.take(bounds, owner), xp.float64))[:, None]
        dt, dv = t1 - t0, v1 - v0
        v = xp.round(v0 + dv * xp.where(dt == 0, 0.0, clamp((t - t0) / dt, 0.0, 1.0))) + band
        along = clamp(((t - t0) * dt + (v - v0) * dv) / xp.maximum(dt * dt + dv * dv, 1e-12), 0.0, 1.0)
        distance = xp.hypot(t - t0 - along * dt, v - v0 - along * dv)
        cover = xp.round(255 * clamp(xp.take(radii, owner)[:, None] + 0.5 - distance, 0.0, 1.0))
        swapped = xp.take(steep, owner)[:, None]
        x, y = xp.where(swapped, v, t), xp.where(swapped, t, v)
        inside = (v >= 0) & (x < width) & (y < height)
        claim = xp.astype(xp.where(inside, cover, 0.0), xp.int64) * count + (count - 1 - owner)[:, None]
        pixel = xp.astype(xp.where(inside, y * width + x, 0.0), xp.int64)
        scatter(claims, xp.reshape(pixel, (-1,)), xp.reshape(claim, (-1,)), "max")

    if count:
        touched = true_positions(claims >= count)
        claim, under = xp.take(claims, touched), xp.astype(gather(pixels, touched), xp.float64)
        opacity = xp.astype(claim // count, xp.float64)[:, None] / 255
        colors = gather(strokes[:, 5:], count - 1 - claim % count)
        scatter(pixels, touched, cast(under + opacity * (colors - under), xp.uint8), "set")
    return xp.reshape(pixels, (height, width, 3))


def paint(canvas: Array, *layers: NDArray) -> Array:
    """Paint `strokes` of several kinds, the topmost first. Those that are not finite are left out."""
    rows = np.concatenate(layers)
    usable = np.abs(rows) < _FARTHEST
    return paint_strokes(
        canvas, like(rows if host_namespace.all(usable) else rows[usable.all(axis=1)], canvas)
    )


def coordinates(values: ArrayLike, shape: tuple[int, ...], name: str) -> NDArray[np.float64]:
    """A caller's values as (N, *shape) on the host."""
    array = np.asarray(to_numpy(as_rows(as_array(values, name))), np.float64)
    if array.shape == (0,):
        return array.reshape(0, *shape)
    if array.shape[1:] != shape or array.ndim == 0:
        raise ValueError(f"{name} must have shape ({', '.join(map(str, ('N', *shape)))}), got {array.shape}")
    return array


def stroke_width(width: float | None, canvas: Array) -> float:
    """By default, strokes stay visible when a large image is shown small."""
    if width is None:
        return max(1.5, max(canvas.shape[:2]) / 500)
    return number(width, "width", above=0, most=1000)


def as_colors(color: ArrayLike, count: int) -> NDArray:
    """A caller's (3,) colour, or (count, 3) colours, on the host."""
    colors = to_numpy(as_array(color, "color"))
    if colors.shape not in ((3,), (count, 3)):
        raise ValueError(
            f"color must be (red, green, blue) in 0–255, or one for each; got shape {colors.shape}"
        )
    return colors


def strokes(starts: Array, ends: Array, color: ArrayLike, width: float) -> NDArray[np.float64]:
    """The rows for `paint` of N shapes, from (N, 2) or (N, K, 2) end points, in one colour or one each."""
    colors = as_colors(color, len(starts))
    rows = np.empty((*starts.shape[:-1], 8))
    rows[..., :2], rows[..., 2:4], rows[..., 4] = starts, ends, width / 2
    rows[..., 5:] = colors[..., None, :] if starts.ndim == 3 else colors
    return rows.reshape(-1, 8)


def polygon_strokes(corners: Array, color: ArrayLike, width: float) -> NDArray[np.float64]:
    """Those of (N, K, 2) closed polygons."""
    return strokes(corners, np.concatenate([corners[:, 1:], corners[:, :1]], axis=1), color, width)


def circle_strokes(centers: Array, radii: Array, color: ArrayLike, width: float) -> NDArray[np.float64]:
    largest = np.abs(radii[np.isfinite(radii)]).max(initial=0)
    sides = min(512, 8 + 4 * math.ceil(2 * math.sqrt(largest)))  # within a tenth of a pixel of the circle
    outline = unit_vectors(np.arange(sides) * (2 * math.pi / sides))
    return polygon_strokes(centers[:, None] + radii[:, None, None] * outline, color, width)


def unit_vectors(angles: Array) -> NDArray[np.float64]:
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)
