"""Running a forest: each patch descends its trees, and the segmentations at their leaves vote for edges."""

from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import device, like, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import chunks, gather, scatter, true_positions
from xpcv.edges._forest_channels import WINDOW

PATCH = 16  # the side of a predicted segmentation, in pixels
SEGMENTS = 4


class Trees(NamedTuple):
    """A forest as flat arrays.

    Row n of int32 `nodes` is (feature << 16 | threshold & 0xffff, child). A patch goes to node `child` if its
    feature is at most the threshold, and otherwise to the next. A negative child is ~mask, at a leaf. uint16
    `masks` (M, 2, 16) hold two bit planes of 16 rows, which number each pixel's segment; mask 0 is blank.
    """

    roots: Array
    nodes: Array
    masks: Array


@op("forest_trees")
def descend(channels: Array, features: tuple[int, ...], roots: Array, nodes: Array, used: int) -> Array:
    """The int32 mask that each window of `channels` reaches in `used` trees: (B, rows, columns, used).

    Neighbouring windows take different trees, in a chequerboard.
    """
    xp, on_device = namespace(channels, nodes), device(channels)
    count, height, width, depth = channels.shape
    rows, columns = height - WINDOW + 1, width - WINDOW + 1
    y, x, c = xp.unstack(xp.reshape(like(features, channels, xp.int64), (-1, 2, 3)), axis=2)
    first, second = xp.unstack((y * width + x) * depth + c, axis=1)
    values, (tests, children) = xp.reshape(channels, (-1,)), xp.unstack(xp.astype(nodes, xp.int64), axis=1)
    tests, children = xp.asarray(tests, copy=True), xp.asarray(children, copy=True)
    masks = xp.empty(count * rows * columns * used, dtype=xp.int32, device=on_device)
    for part in chunks(masks.shape[0], 4):
        walker = xp.arange(part.start, part.stop, device=on_device)
        window = walker // used
        row, column = window // columns % rows, window % columns
        corner = ((window // (rows * columns) * height + row) * width + column) * depth
        node = xp.astype(
            xp.take(roots, ((row + column) % 2 * used + walker % used) % roots.shape[0]), xp.int64
        )
        while walker.shape[0]:
            child = xp.take(children, node)
            scatter(masks, walker, ~child, "set")
            going = true_positions(child >= 0)
            walker, corner, node, child = (xp.take(each, going) for each in (walker, corner, node, child))
            test = xp.take(tests, node)
            a, b = (
                xp.astype(xp.take(values, corner + xp.take(at, test >> 16)), xp.int64)
                for at in (first, second)
            )
            node = child + xp.astype(a - b > ((test & 0xFFFF) ^ 0x8000) - 0x8000, xp.int64)
    return xp.reshape(masks, (count, rows, columns, used))


_NEIGHBORS = ((0, 1), (1, 0), (0, -1), (-1, 0))


def _sharpen(labels: Array, colors: Array, radius: int) -> Array:
    """Give each pixel of (N, 16, 16) labels the segment, within `radius` steps, of closest mean colour."""
    xp = namespace(labels)
    best = xp.full(labels.shape, 2**20, dtype=xp.int32, device=device(labels))
    for segment in range(SEGMENTS):
        inside = near = labels == segment
        for _ in range(radius):
            padded = extend(near, (1, 1), (1, 1), "nearest")
            for step in _NEIGHBORS:
                near = near | shifted(padded, 1, *step)
        weight = xp.astype(inside, xp.int32)[:, None, ...]
        total, size = (
            xp.sum(each, axis=(2, 3), keepdims=True, dtype=xp.int32) for each in (colors * weight, weight)
        )
        distance = xp.sum(xp.abs(colors - total // xp.maximum(size, 1)), axis=1, dtype=xp.int32)
        # The low bits break ties: the pixel's own segment first, and then the earliest.
        rank = distance * 8 + xp.astype(~inside, xp.int32) * 4 + segment
        best = xp.where(near, xp.minimum(best, rank), best)
    return best & 3


@op("forest_trees")
def paint_masks(leaves: Array, masks: Array, colors: Array, radius: int) -> Array:
    """The int32 count of sharpened masks with a boundary at each pixel of (B, 3, H, W) uint8 `colors`.

    The masks of `leaves[b, i, j]` cover the patch whose corner is at row 2i and column 2j.
    """
    xp, on_device = namespace(leaves, masks, colors), device(leaves)
    count, rows, columns, used = leaves.shape
    _, _, height, width = colors.shape
    votes = xp.zeros(count * height * width, dtype=xp.int32, device=on_device)
    steps = xp.arange(PATCH, device=on_device)
    patch, planes = (
        steps[:, None] * width + steps,
        xp.arange(3, device=on_device)[:, None, None] * (height * width),
    )
    busy = true_positions(leaves > 0)
    for part in chunks(busy.shape[0], PATCH * PATCH, 2**17):
        window = (busy[part] // used)[:, None, None]
        image, corner = window // (rows * columns), 2 * (window // columns % rows * width + window % columns)
        words = xp.astype(gather(masks, xp.take(xp.reshape(leaves, (-1,)), busy[part])), xp.int32)
        bits = (words[..., None] >> xp.astype(steps, xp.int32)) & 1
        under = gather(
            xp.reshape(colors, (-1,)), (image * (3 * height * width) + corner + patch)[:, None, ...] + planes
        )
        labels = _sharpen(bits[:, 0, ...] + 2 * bits[:, 1, ...], xp.astype(under, xp.int32), radius)
        padded, edge = extend(labels, (1, 1), (1, 1), "nearest"), xp.zeros_like(labels, dtype=xp.bool)
        for step in _NEIGHBORS:
            edge |= shifted(padded, 1, *step) != labels
        pixel = xp.reshape(image * (height * width) + corner + patch, (-1,))
        scatter(votes, xp.take(pixel, true_positions(edge)), 1, "add")
    return xp.reshape(votes, (count, height, width))
