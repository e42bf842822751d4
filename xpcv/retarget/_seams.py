"""Finding vertical seams, and taking them out of an image or putting them in twice."""

import functools
import operator

from xpcv._typing import Array, HasAlpha
from xpcv.backend.alpha import opaque_pixels
from xpcv.backend.arrays import device, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, clamp, is_float, working_dtype
from xpcv.backend.primitives import gather, scatter, true_positions

# Kernels take an energy as its position here. With "map", the plane that they are given is the energy.
ENERGIES = ("forward", "backward", "map")
_LARGEST = 1e30  # the sum along a seam must stay finite


@op("seams")
def weigh_channels(stack: Array, weights: tuple[float, ...], largest: float) -> Array:
    """The weighted sum of the first channels, rounded at each step, so that all back ends find one seam.

    It is 0 where it is not below `largest`, and where the last of any further channels is 0.
    """
    xp = namespace(stack)
    terms = (weight * xp.astype(stack[..., i], working_dtype(stack)) for i, weight in enumerate(weights))
    gray = functools.reduce(operator.add, terms)
    if is_float(stack.dtype):
        gray = xp.where(xp.abs(gray) < largest, gray, 0.0)
    return gray if len(weights) == stack.shape[3] else xp.where(xp.astype(stack[..., -1], xp.bool), gray, 0.0)


def mark_opaque(stack: Array, has_alpha: HasAlpha) -> Array:
    """Two or four channels get one more, which is 0 at transparent pixels and is carved along with them."""
    if stack.shape[3] not in (2, 4):
        return stack
    xp, shown = namespace(stack), opaque_pixels(stack, has_alpha)
    marks = xp.ones_like(stack[..., 0]) if shown is None else xp.astype(shown, stack.dtype)
    return xp.concat([stack, marks[..., None]], axis=3)


def brightness(stack: Array, marked: bool) -> Array:
    """(B, H, W) floats, 0 where missing, or where transparent if `mark_opaque` has `marked` the stack."""
    colors = stack.shape[3] - 2 * marked
    weights = (77 / 256, 150 / 256, 29 / 256) if colors == 3 else (1 / colors,) * colors
    return weigh_channels(stack, weights, _LARGEST)


def pixel_costs(plane: Array, energy: str) -> tuple[Array, Array, Array]:
    """What a seam pays at each pixel, and pays more if it came from the upper left or the upper right."""
    xp, padded = namespace(plane), extend(plane, (1, 1), (1, 1), "nearest")
    left, right, above, below = (shifted(padded, 1, *step) for step in ((0, -1), (0, 1), (-1, 0), (1, 0)))
    if energy == "forward":
        return xp.abs(right - left), xp.abs(above - left), xp.abs(above - right)
    own = xp.abs(right - left) + xp.abs(below - above) if energy == "backward" else plane
    return own, xp.zeros_like(plane), xp.zeros_like(plane)


def _cheapest_seam(own: Array, from_left: Array, from_right: Array) -> Array:
    """(B, H) columns, by dynamic programming. Ties go straight up, then left; the seam ends leftmost."""
    xp, (count, height, _) = namespace(own), own.shape
    wall = xp.full((count, 1), 1e38, dtype=own.dtype, device=device(own))
    total, turns = own[:, 0, :], []
    for y in range(1, height):
        walled = xp.concat([wall, total, wall], axis=1)
        options = xp.stack([total, walled[:, :-2] + from_left[:, y, :], walled[:, 2:] + from_right[:, y, :]])
        turns.append(xp.argmin(options, axis=0))
        total = xp.min(options, axis=0) + own[:, y, :]
    columns = [xp.argmin(total, axis=1, keepdims=True)]
    for turn in reversed(turns):
        turned = xp.take_along_axis(turn, columns[-1], axis=1)
        columns.append(columns[-1] + xp.where(turned == 2, 1, -turned))
    return xp.concat(columns[::-1], axis=1)


@op("seams")
def find_seams(
    plane: Array, energy: str, count: int, bias: Array | None, guides: Array | None, pull: float
) -> tuple[Array, Array]:
    """Remove `count` < W cheapest seams, one by one, from (B, H, W) floats, with new energy each time.

    `bias`, of the plane's type, adds to each pixel's cost. So does `pull`, a power of two, for each column
    between it and the seam of the same number in `guides`. Returns the seams as (B, count, H) int32
    columns, each in the image that it was removed from, and a (B, H, W) mask of the pixels that are left.
    """
    xp, (images, height, width) = namespace(plane, bias, guides), plane.shape
    pixels, seams = xp.reshape(xp.arange(plane.size, device=device(plane)), plane.shape), []
    for step in range(count):
        columns = xp.arange(width - step, device=device(plane))
        own, from_left, from_right = pixel_costs(gather(xp.reshape(plane, (-1,)), pixels), energy)
        if bias is not None:
            own = own + gather(xp.reshape(bias, (-1,)), pixels)
        if guides is not None:
            own = own + pull * xp.astype(xp.abs(columns - guides[:, step, :, None]), plane.dtype)
        seams.append(_cheapest_seam(own, from_left, from_right))
        pixels = xp.where(columns[:-1] < seams[-1][..., None], pixels[..., :-1], pixels[..., 1:])
    left = scatter(
        xp.zeros(plane.size, dtype=xp.bool, device=device(plane)), xp.reshape(pixels, (-1,)), True, "set"
    )
    return xp.astype(xp.stack(seams, axis=1), xp.int32), xp.reshape(left, (images, height, width))


def _pick(stack: Array, pixels: Array, width: int) -> Array:
    xp, (count, height, _, channels) = namespace(stack), stack.shape
    return xp.reshape(gather(xp.reshape(stack, (-1, channels)), pixels), (count, height, width, channels))


@op("seams")
def remove_pixels(stack: Array, left: Array, width: int) -> Array:
    """The pixels of a (B, H, W, C) stack that are `left`, of which each row has `width`."""
    return _pick(stack, true_positions(left), width)


@op("seams")
def double_pixels(stack: Array, left: Array, width: int, blend: bool, alpha: bool) -> Array:
    """Double the pixels that are not `left`, which makes each row `width` long.

    With `blend`, a copy is the mean of the pixel and its right neighbour, unless that is missing, or one of
    them is transparent by its `alpha`: the colour that it hides would show.
    """
    xp, (_, _, old_width, channels) = namespace(stack, left), stack.shape
    slots = true_positions(xp.stack([xp.ones_like(left), ~left], axis=3))
    grown = _pick(stack, slots // 2, width)
    if not blend:
        return grown
    copies = true_positions(slots % 2 == 1)
    sources, pixels = xp.take(slots, copies) // 2, xp.reshape(stack, (-1, channels))
    neighbors = sources + clamp(old_width - 1 - sources % old_width, 0, 1)
    own, beside = (xp.astype(gather(pixels, each), working_dtype(stack)) for each in (sources, neighbors))
    blends = xp.isfinite(beside)
    if alpha:
        blends &= (own[:, -1:] > 0) & (beside[:, -1:] > 0)
    blended = cast(xp.where(blends, own / 2 + beside / 2, own), stack.dtype)
    return xp.reshape(scatter(xp.reshape(grown, (-1, channels)), copies, blended, "set"), grown.shape)


def change_width(stack: Array, left: Array, width: int, *, blend: bool = True, marked: bool = False) -> Array:
    """Take out or double the seams, which are the pixels that are not `left`."""
    if width < stack.shape[2]:
        return remove_pixels(stack, left, width)
    return double_pixels(stack, left, width, blend, marked)
