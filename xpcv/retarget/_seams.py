"""Finding vertical seams, and taking them out of an image or putting them in twice."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, clamp, is_float, working_dtype
from xpcv.backend.primitives import gather, scatter, true_positions
from xpcv.color._gray import has_alpha

# Kernels take an energy as its position here. With "map", the plane that they are given is the energy.
ENERGIES = ("forward", "backward", "map")


def brightness(stack: Array) -> Array:
    """(B, H, W) floats, 0 where missing or transparent. Every back end rounds these sums alike."""
    xp = namespace(stack)
    channels = [
        xp.astype(stack[..., i], working_dtype(stack)) for i in range(stack.shape[3] - has_alpha(stack))
    ]
    weights = (77 / 256, 150 / 256, 29 / 256) if len(channels) == 3 else (1 / len(channels),) * len(channels)
    gray = sum(weight * channel for weight, channel in zip(weights, channels, strict=True))
    if is_float(stack.dtype):
        gray = xp.where(xp.abs(gray) < 1e30, gray, 0.0)
    return xp.where(xp.astype(stack[..., -1], xp.bool), gray, 0.0) if has_alpha(stack) else gray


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
        ways = xp.stack([total, walled[:, :-2] + from_left[:, y, :], walled[:, 2:] + from_right[:, y, :]])
        turns.append(xp.argmin(ways, axis=0))
        total = xp.min(ways, axis=0) + own[:, y, :]
    columns = [xp.argmin(total, axis=1, keepdims=True)]
    for turn in reversed(turns):
        way = xp.take_along_axis(turn, columns[-1], axis=1)
        columns.append(columns[-1] + xp.where(way == 2, 1, -way))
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


def _pick(x: Array, pixels: Array) -> Array:
    xp = namespace(x)
    picked = xp.take(xp.reshape(x, (-1, *x.shape[3:])), pixels, axis=0)
    return xp.reshape(picked, (*x.shape[:2], -1, *x.shape[3:]))


def remove_seams(arrays: list[Any], left: Array) -> list[Any]:
    """(B, H, W, ...) arrays, or None, with only the pixels that are `left`."""
    pixels = true_positions(left)
    return [None if each is None else _pick(each, pixels) for each in arrays]


def insert_seams(arrays: list[Any], left: Array) -> list[Any]:
    """Double the pixels that are not `left`. In the first array a copy blends with its right neighbour."""
    xp, width = namespace(left), left.shape[2]
    slots = true_positions(xp.stack([xp.ones_like(left), ~left], axis=3))
    grown: list[Any] = [None if each is None else _pick(each, slots // 2) for each in arrays]
    image, copies = grown[0], true_positions(slots % 2 == 1)
    sources, pixels = xp.take(slots, copies) // 2, xp.reshape(arrays[0], (-1, image.shape[3]))
    neighbors = sources + clamp(width - 1 - sources % width, 0, 1)
    own, beside = (xp.astype(gather(pixels, each), working_dtype(image)) for each in (sources, neighbors))
    blends = xp.isfinite(beside)
    if has_alpha(image):  # or the colour that a transparent pixel hides would show
        blends &= (own[:, -1:] > 0) & (beside[:, -1:] > 0)
    blended = cast(xp.where(blends, own / 2 + beside / 2, own), image.dtype)
    grown[0] = xp.reshape(
        scatter(xp.reshape(image, (-1, image.shape[3])), copies, blended, "set"), image.shape
    )
    return grown
