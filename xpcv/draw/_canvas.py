"""The canvas, its colours, and the antialiased strokes that every outline is made of."""

import math
from collections.abc import Callable
from typing import Any

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import as_array, device, like, namespace
from xpcv.backend.checks import number
from xpcv.backend.dtypes import cast, clamp
from xpcv.backend.images import as_stack
from xpcv.backend.primitives import cache_chunks, gather, scatter, true_positions
from xpcv.color._convert import from_hsv
from xpcv.color._gray import luminance
from xpcv.color._ranges import to_opaque_bytes

RED = (255, 48, 48)


def draw_each(
    paint: Callable[[Array, Any], Array], image: Any, found: Any, value_range: Any, channel_axis: ChannelAxis
) -> Array:
    """`paint(canvas, found)` on a fresh (H, W, 3) uint8 canvas, for an image or each of a batch."""
    stack, layout = as_stack(image, channel_axis)
    xp = namespace(stack)
    pixels = to_opaque_bytes(
        stack if stack.shape[3] <= 4 else cast(luminance(stack), stack.dtype)[..., None], value_range
    )
    results = [found]
    for size in layout.batch:
        counts = [each.shape[0] if hasattr(each, "shape") else len(each) for each in results]
        if any(count != size for count in counts):
            raise ValueError(f"a batch of {size} images needs one result for each, got {counts[0]}")
        results = [
            each[i, ...] if hasattr(each, "shape") else each[i] for each in results for i in range(size)
        ]
    shape = (*stack.shape[1:3], 3)
    canvases = [
        paint(xp.asarray(xp.broadcast_to(pixels[i, ...], shape), copy=True), each)
        for i, each in enumerate(results)
    ]
    return layout.unbatch(xp.stack(canvases) if len(canvases) > 1 else canvases[0][None, ...])


def coordinates(values: Any, canvas: Array, shape: tuple[int, ...], name: str) -> Array:
    """Findings as (N, *shape) float64 on the canvas's device."""
    xp = namespace(canvas)
    array = like(as_array(values, name), canvas, xp.float64)
    if array.shape == (0,):
        return xp.reshape(array, (0, *shape))
    if array.shape[1:] != shape or array.ndim == 0:
        raise ValueError(f"{name} must have shape ({', '.join(map(str, ('N', *shape)))}), got {array.shape}")
    return array


def palette(index: Array) -> Array:
    """Bright (..., 3) float64 colours, in 0–255, that differ well between nearby indices."""
    xp = namespace(index)
    turn = xp.astype(index, xp.float64)
    return from_hsv(turn * 0.618034, 0.95 - 0.35 * (turn * 0.414214 % 1), 1 - 0.25 * (turn * 0.732051 % 1))


def stroke_colors(color: Any, count: int, canvas: Array) -> Array:
    """(count, 3) colours from one RGB triple or one for each finding."""
    xp = namespace(canvas)
    colors = like(as_array(color, "color"), canvas, xp.float64)
    if colors.shape not in ((3,), (count, 3)):
        raise ValueError(
            f"color must be (red, green, blue) in 0–255, or one for each; got shape {colors.shape}"
        )
    return xp.broadcast_to(colors, (count, 3))


def stroke_width(width: float | None, canvas: Array) -> float:
    """By default, strokes stay visible when a large picture is shown small."""
    return (
        max(1.5, max(canvas.shape[:2]) / 500) if width is None else number(width, "width", above=0, most=1000)
    )


def stroke(canvas: Array, ends: Array, color: Any, width: float | None) -> Array:
    """Draw (N, 2, 2) segments with round ends. Those that are not finite are left out."""
    xp, place = namespace(canvas), device(canvas)
    height, breadth, _ = canvas.shape
    count, half = ends.shape[0], stroke_width(width, canvas) / 2
    colors = xp.asarray(stroke_colors(color, count, canvas), copy=True)  # `take` would copy it each time
    finite = xp.all(xp.isfinite(ends), axis=(1, 2))
    ends = xp.where(finite[:, None, None], ends, -1e4)
    # Each is walked along its longer axis, t, with a band of pixels across it, v.
    steep = xp.abs(ends[:, 1, 1] - ends[:, 0, 1]) > xp.abs(ends[:, 1, 0] - ends[:, 0, 0])
    ends = xp.where(steep[:, None, None], xp.flip(ends, axis=2), ends)
    steps = xp.where(steep, xp.asarray(float(height), dtype=xp.float64, device=place), float(breadth))
    first = clamp(xp.floor(xp.min(ends[..., 0], axis=1) - half), 0.0, steps)
    lengths = xp.astype(clamp(xp.ceil(xp.max(ends[..., 0], axis=1) + half) + 1, 0.0, steps) - first, xp.int64)
    bounds = xp.cumulative_sum(lengths, include_initial=True)
    reach = math.ceil(1.5 * (half + 0.5))
    band = xp.arange(-reach, reach + 1, dtype=xp.float64, device=place)

    best = xp.zeros(height * breadth, dtype=xp.int32 if count < 2**23 else xp.int64, device=place)
    for part in cache_chunks(int(bounds[-1]), band.shape[0], canvas):
        step = xp.arange(part.start, part.stop, device=place)
        owner = xp.searchsorted(bounds, step, side="right") - 1
        t0, v0, t1, v1 = (
            column[:, None] for column in xp.unstack(xp.reshape(gather(ends, owner), (-1, 4)), axis=1)
        )
        t = (xp.take(first, owner) + xp.astype(step - xp.take(bounds, owner), xp.float64))[:, None]
        dt, dv = t1 - t0, v1 - v0
        v = xp.round(v0 + dv * xp.where(dt == 0, 0.0, clamp((t - t0) / dt, 0.0, 1.0))) + band
        along = clamp(((t - t0) * dt + (v - v0) * dv) / xp.maximum(dt * dt + dv * dv, 1e-12), 0.0, 1.0)
        cover = clamp(half + 0.5 - xp.hypot(t - t0 - along * dt, v - v0 - along * dv), 0.0, 1.0)
        turned = xp.take(steep, owner)[:, None]
        x, y = xp.where(turned, v, t), xp.where(turned, t, v)
        visible = (v >= 0) & (x < breadth) & (y < height) & (cover > 0)
        # The fullest cover wins a pixel, and then the earliest stroke.
        claim = (
            xp.astype(xp.round(255 * xp.where(visible, cover, 0.0)), xp.int64) * count
            + (count - 1 - owner)[:, None]
        )
        pixel = xp.astype(xp.where(visible, y * breadth + x, 0.0), xp.int64)
        scatter(best, xp.reshape(pixel, (-1,)), xp.reshape(claim, (-1,)), "max")

    return _blend_claims(canvas, best, colors)


def _blend_claims(canvas: Array, claims: Array, colors: Array) -> Array:
    """A claim is a cover of 255, times the number of colours, plus the colour's place from the end."""
    xp, count = namespace(canvas), max(colors.shape[0], 1)
    touched, pixels = true_positions(claims >= count), xp.reshape(canvas, (-1, 3))
    for part in cache_chunks(touched.shape[0], 3, canvas):
        claim, under = xp.take(claims, touched[part]), xp.astype(gather(pixels, touched[part]), xp.float64)
        opacity = xp.astype(claim // count, xp.float64)[:, None] / 255
        blended = under + opacity * (gather(colors, count - 1 - claim % count) - under)
        scatter(pixels, touched[part], cast(blended, xp.uint8), "set")
    return xp.reshape(pixels, canvas.shape)


def stroke_outlines(canvas: Array, corners: Array, color: Any, width: float | None) -> Array:
    """Draw (N, K, 2) closed polygons."""
    xp = namespace(canvas)
    count, sides, _ = corners.shape
    ends = xp.reshape(xp.stack([corners, xp.roll(corners, -1, axis=1)], axis=2), (count * sides, 2, 2))
    colors = xp.broadcast_to(stroke_colors(color, count, canvas)[:, None, :], (count, sides, 3))
    return stroke(canvas, ends, xp.reshape(colors, (count * sides, 3)), width)


def stroke_circles(canvas: Array, centers: Array, radii: Array, color: Any, width: float | None) -> Array:
    xp = namespace(canvas)
    largest = float(xp.max(xp.where(xp.isfinite(radii), xp.abs(radii), 0.0))) if radii.shape[0] else 0.0
    sides = min(512, 8 + 4 * math.ceil(2 * math.sqrt(largest)))  # within a tenth of a pixel of the circle
    angle = xp.arange(sides, dtype=xp.float64, device=device(canvas)) * (2 * math.pi / sides)
    unit = xp.stack([xp.cos(angle), xp.sin(angle)], axis=1)
    return stroke_outlines(canvas, centers[:, None, :] + radii[:, None, None] * unit, color, width)
