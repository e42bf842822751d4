"""Which lines an edge pixel may vote for.

A pixel's code is 0 off the edges, 1 + its normal in whole degrees (0–179) where the edge runs straight, and
ANY elsewhere. Holding straight runs to lines along them spares most votes, and keeps the many short edges
of a texture from adding up to a line that crosses them. Dots, ends and corners vote for every line.
"""

import functools
import math
import operator
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import like, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.dispatch import op
from xpcv.backend.images import Layout, as_binary, as_planes
from xpcv.backend.primitives import gather

ANY = 255
# Five pixels fix a direction to 14°, and Canny's edges wobble a little more.
SPREAD_DEGREES = 19
_MIN_PHOTO_SIZE, _MAX_DENSITY = 1000, 0.9

# The (x, y) offsets behind the bits of a pixel's 3×3 core and of the ring around that, lowest bit first.
_CORE = tuple((x, y) for x in (-1, 0, 1) for y in (-1, 0, 1))
_RING = (
    *((x, y) for x in (-2, 2) for y in range(-2, 3)),
    *((x, y) for y in (-2, 2) for x in (-1, 0, 1)),
)


class ListedCodes(NamedTuple):
    """The codes of an image too large to hold, as its edge pixels alone. It stands in for (1, H, W) codes.

    Each of the int64 `entries` is flat index << 8 | code. They ascend, and end with one beyond the image.
    """

    shape: tuple[int, int, int]
    entries: Array

    def at(self, index: Array) -> Array:
        xp = namespace(index)
        entry = gather(self.entries, xp.searchsorted(self.entries, index << 8))
        return xp.where(entry >> 8 == index, entry & 255, 0)


@functools.cache
def _touch_table() -> tuple[int, ...]:
    """For each pattern of the core, the ring pixels that touch it."""
    touched = [
        sum(1 << bit for bit, (x, y) in enumerate(_RING) if max(abs(x - u), abs(y - v)) == 1)
        for u, v in _CORE
    ]
    table = [0]
    for ring in touched:
        table += [others | ring for others in table]
    return tuple(table)


@functools.cache
def _code_table() -> bytes:
    """For each pattern of the ring: a direction if the edge leaves in two nearly opposite places."""
    around = sorted(_RING, key=lambda offset: math.atan2(offset[1], offset[0]))
    exits = [(start, length) for start in range(16) for length in (1, 2)]
    table = bytearray([ANY]) * 2**16
    for start, length in exits:
        for other_start, other_length in exits:
            if abs((other_start + other_length / 2 - start - length / 2) % 16 - 8) <= 1.5:
                here = [around[(start + i) % 16] for i in range(length)]
                there = [around[(other_start + i) % 16] for i in range(other_length)]
                dx, dy = (
                    sum(p[axis] for p in here) / length - sum(p[axis] for p in there) / other_length
                    for axis in (0, 1)
                )
                pattern = sum(1 << _RING.index(offset) for offset in here + there)
                table[pattern] = 1 + round(math.degrees(math.atan2(dx, -dy))) % 180
    return bytes(table)


@op("directions")
def look_up_runs(edges: Array, touch_table: tuple[int, ...], code_table: bytes) -> Array:
    """The uint8 code of each edge pixel, from the part of its ring that is connected to it."""
    xp = namespace(edges)
    padded = xp.astype(extend(edges, (2, 2), (2, 2), "constant"), xp.int32)
    core, ring = (
        functools.reduce(
            operator.or_, (shifted(padded, 2, y, x) << bit for bit, (x, y) in enumerate(offsets))
        )
        for offsets in (_CORE, _RING)
    )
    connected = ring & gather(like(touch_table, edges, xp.int32), core)
    return xp.where(edges, gather(like(list(code_table), edges, xp.uint8), connected), 0)


def whole_degrees(angle: Array) -> Array:
    """Radians as int64 degrees in 0–179."""
    xp = namespace(angle)
    return xp.astype(xp.round(angle * (180 / math.pi)), xp.int64) % 180


def agrees(codes: Array, degrees: Array, spread: int) -> Array:
    """Whether pixels may vote for lines whose normal is `degrees`."""
    xp = namespace(codes)
    apart = xp.abs(xp.astype(codes, degrees.dtype) - 1 - degrees)
    return (codes == ANY) | ((codes > 0) & (xp.minimum(apart, 180 - apart) <= spread))


def edge_codes(edges: ArrayLike, direction: ArrayLike | None = None) -> tuple[Array, Layout]:
    """The (B, H, W) codes of a caller's edges, from the gradient's `direction` or else from their shape."""
    planes, layout = as_binary(edges, "edges")
    xp, size = namespace(planes), math.prod(planes.shape)
    # Bools are edges for certain, and cost no wait for a device.
    if (
        layout.dtype != xp.bool
        and size > _MIN_PHOTO_SIZE
        and int(xp.count_nonzero(planes)) > _MAX_DENSITY * size
    ):
        raise ValueError("edges is non-zero nearly everywhere, like a photo; pass edges.canny(photo)")
    if direction is None:
        return look_up_runs(planes, _touch_table(), _code_table()), layout
    angles, _ = as_planes(direction, "direction")
    namespace(planes, angles)
    if angles.shape != planes.shape:
        raise ValueError(
            f"direction must have the shape of edges, {planes.shape[1:]}; got {angles.shape[1:]}"
        )
    angles = xp.astype(angles, xp.float64)
    known = xp.abs(angles) < 1e6
    codes = xp.where(known, 1 + whole_degrees(xp.where(known, angles, 0.0)), ANY)
    return xp.astype(xp.where(planes, codes, 0), xp.uint8), layout
