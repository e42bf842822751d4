"""The launcher that paints strokes."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty, launch_each, zeros


def paint_strokes(canvas: Array, strokes: Array) -> Array:
    (height, width, channels), count = canvas.shape, strokes.shape[0]
    claims = zeros((height, width), "uint32" if count < 2**24 else "uint64", canvas)
    launch_each("draw.strokes.claim_pixels", 32 * count, strokes, count, claims, height, width)
    out = empty((height, width, 3), "uint8", canvas)
    launch_each(
        "draw.strokes.blend_claims", out.size, canvas, claims, strokes, count, out, out.size, channels == 1
    )
    return out
