"""Histograms of the gradients in turned and scaled patches: SIFT's orientations and descriptors.

A patch is sampled on a grid of its own, as Lowe describes it, so its cost does not grow with its scale.
Each op takes flat float32 `pixels`; (N, 3) int64 `planes`, the start, height and width of each patch's plane
in them; and (N, 4) float32 `frames`, each patch's centre and its step along its own x axis.
"""

import math

from xpcv._typing import Array
from xpcv.backend.arrays import device, like, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import chunks, gather
from xpcv.filters._taps import Taps

ORIENTATION_BINS = 36
# 16 × 16 gradients reach 4.5σ from the centre, and weigh by a Gaussian of 1.5σ.
ORIENTATION_STEP = 4.5 / 8
ORIENTATION_WEIGHTS = tuple(math.exp(-0.5 * ((i - 7.5) * ORIENTATION_STEP / 1.5) ** 2) for i in range(16))
# 4 × 4 cells of 3σ have 4 × 4 gradients each, and half a cell around them contributes too.
DESCRIPTOR_STEP = 3 / 4
DESCRIPTOR_WEIGHTS = tuple(
    max(0.0, 1 - abs(i - 3.5 - 4 * cell) / 4) * math.exp(-0.5 * ((i - 9.5) / 8) ** 2)
    for cell in range(4)
    for i in range(20)
)
DESCRIPTOR_CLIP = 0.2


def _patch_gradients(pixels: Array, planes: Array, frames: Array, side: int) -> tuple[Array, Array]:
    """(N, side²) magnitudes, 0 outside the plane, and directions in turns, in each patch's own frame."""
    xp = namespace(pixels)
    start, height, width = (planes[:, i, None, None] for i in range(3))
    center_x, center_y, cos, sin = (frames[:, i, None, None] for i in range(4))
    u = xp.arange(side + 1, dtype=xp.float32, device=device(pixels)) - side / 2
    whole_x, whole_y = xp.floor(center_x), xp.floor(center_y)  # kept apart, for precision far from the origin
    x = center_x - whole_x + (u * cos - u[:, None] * sin)
    y = center_y - whole_y + (u * sin + u[:, None] * cos)
    left, top = xp.floor(x) + whole_x, xp.floor(y) + whole_y
    inside = (left >= 0) & (left < xp.astype(width - 1, xp.float32))
    inside &= (top >= 0) & (top < xp.astype(height - 1, xp.float32))
    row, column = (xp.astype(xp.where(inside, each, 0.0), xp.int64) for each in (top, left))
    at = xp.where(inside, start + row * width + column, 0)
    a, b, c, d = (gather(pixels, at + offset) for offset in (0, 1, width, width + 1))
    upper, lower = a + (x - xp.floor(x)) * (b - a), c + (x - xp.floor(x)) * (d - c)
    patch = xp.where(inside, upper + (y - xp.floor(y)) * (lower - upper), xp.nan)

    falling, rising = patch[:, 1:, 1:] - patch[:, :-1, :-1], patch[:, :-1, 1:] - patch[:, 1:, :-1]
    dx, dy = (xp.reshape(each, (-1, side * side)) for each in (falling + rising, falling - rising))
    magnitude = 0.5 * xp.sqrt(dx * dx + dy * dy)
    known = xp.isfinite(magnitude)
    return xp.where(known, magnitude, 0.0), xp.where(known, xp.atan2(dy, dx) / (2 * math.pi), 0.0)


def _share_among_bins(turns: Array, bins: int) -> Array:
    """(..., bins) weights that split each direction linearly between its two nearest bins of the circle."""
    xp = namespace(turns)
    position = (turns - xp.floor(turns))[..., None] * bins
    distance = xp.abs(position - xp.arange(bins, dtype=turns.dtype, device=device(turns)))
    return xp.maximum(1 - xp.minimum(distance, bins - distance), 0.0)


@op("sift_descriptors")
def orientation_histograms(pixels: Array, planes: Array, frames: Array, weights: Taps) -> Array:
    """(N, 36) histograms of 16 × 16 gradients, with the 16 `weights` along each axis."""
    xp = namespace(pixels, planes, frames)
    window = like([[a * b for a in weights for b in weights]], pixels, xp.float32)
    out = xp.empty((frames.shape[0], ORIENTATION_BINS), dtype=xp.float32, device=device(pixels))
    for part in chunks(frames.shape[0], 256 * ORIENTATION_BINS, 2**20):
        magnitude, turns = _patch_gradients(pixels, planes[part, :], frames[part, :], 16)
        out[part, :] = ((magnitude * window)[:, None, :] @ _share_among_bins(turns, ORIENTATION_BINS))[
            :, 0, :
        ]
    return out


def _unit_rows(rows: Array) -> tuple[Array, Array]:
    xp = namespace(rows)
    length = xp.sqrt(xp.sum(rows * rows, axis=1, keepdims=True))
    return rows / xp.where(length > 0, length, 1.0), length[:, 0]


@op("sift_descriptors")
def describe_patches(
    pixels: Array, planes: Array, frames: Array, weights: Taps, clip: float
) -> tuple[Array, Array]:
    """(N, 128) unit descriptors, clipped at `clip`, and their (N,) lengths before all that.

    `weights` is each of four cells' weight for 20 gradients along an axis, of which cell c uses 4c to 4c + 7.
    Elements run by row, column and direction, from +x toward −y as in Lowe's and OpenCV's files.
    """
    xp = namespace(pixels, planes, frames)
    along = xp.reshape(like(weights, pixels, xp.float32), (4, 20))
    window = xp.reshape(along[:, None, :, None] * along[None, :, None, :], (16, 400))
    out = xp.empty((frames.shape[0], 128), dtype=xp.float32, device=device(pixels))
    for part in chunks(frames.shape[0], 400 * 8, 2**20):
        magnitude, turns = _patch_gradients(pixels, planes[part, :], frames[part, :], 20)
        out[part, :] = xp.reshape(window @ (magnitude[..., None] * _share_among_bins(-turns, 8)), (-1, 128))
    unit, length = _unit_rows(out)
    return _unit_rows(xp.minimum(unit, clip))[0], length
