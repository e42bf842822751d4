"""Nearest neighbours in 2-D and 3-D, through a k-d tree that is four flat arrays."""

from typing import TypeAlias

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import chunks, gather, true_positions
from xpcv.geometry._matrices import apply_matrix

LEAF = 16
# Where the spare slots of a tree lie. Its square fits float32.
_NOWHERE = 1e18

# (L, 3, 16) float32 coordinates by leaf; their (16 L,) int32 rows; and the (2 L, 4) low and high corners of
# the nodes. L is a power of two, the root is node 1, and node n has the children 2n and 2n + 1.
Tree: TypeAlias = tuple[Array, Array, Array, Array]


def as_searchable(points: Array) -> Array:
    """(N, 2) or (N, 3) points, well within 1e17 of the origin, as the (N, 3) float32 that trees take."""
    xp = namespace(points)
    points = xp.astype(points, xp.float32)
    return points if points.shape[1] == 3 else xp.concat([points, xp.zeros_like(points[:, :1])], axis=1)


def _corners(groups: Array) -> tuple[Array, Array]:
    xp = namespace(groups)
    return xp.min(groups, axis=1), xp.max(xp.where(groups < _NOWHERE / 2, groups, -_NOWHERE), axis=1)


@op("kdtree")
def build_tree(points: Array) -> Tree:
    """Halve the slots again and again along the widest axis (Friedman, Bentley and Finkel 1977)."""
    xp, where, count = namespace(points), device(points), points.shape[0]
    depth = ((count - 1) // LEAF).bit_length()
    slots = LEAF << depth
    padded = xp.concat([points, xp.full((slots - count, 3), _NOWHERE, dtype=xp.float32, device=where)])
    rows, lows, highs = xp.arange(slots, device=where), [], []
    for level in range(depth + 1):
        groups = xp.reshape(gather(padded, rows), (2**level, -1, 3))
        low, high = _corners(groups)
        lows.append(low)
        highs.append(high)
        if level < depth:
            axis = xp.argmax(high - low, axis=1)[:, None]
            keys = xp.where(axis == 0, groups[..., 0], xp.where(axis == 1, groups[..., 1], groups[..., 2]))
            first = xp.arange(0, slots, slots >> level, device=where)[:, None]
            rows = xp.take(rows, xp.reshape(xp.argsort(keys, axis=1) + first, (-1,)))
    low, high = (xp.concat([each[0], *each]) for each in (lows, highs))
    low, high = (xp.concat([each, xp.zeros_like(each[:, :1])], axis=1) for each in (low, high))
    return groups.mT, xp.astype(xp.where(rows < count, rows, -1), xp.int32), low, high


def _search(queries: Array, tree: Tree, count: int, limit: float) -> Array:
    """A greedy descent bounds each distance; then all nodes within the bound are opened, level by level."""
    xp, where, (leaves, rows, low, high) = namespace(queries), device(queries), tree
    total, depth, sides = queries.shape[0], leaves.shape[0].bit_length() - 1, xp.arange(2, device=where)

    def to_children(points: Array, nodes: Array) -> Array:
        children, points = 2 * nodes[:, None] + sides, points[:, None, :]
        gaps = xp.maximum(gather(low, children)[..., :3] - points, points - gather(high, children)[..., :3])
        return xp.sum(xp.maximum(gaps, 0.0) ** 2, axis=2)

    def to_slots(points: Array, nodes: Array) -> Array:
        return xp.sum((gather(leaves, nodes - leaves.shape[0]) - points[..., None]) ** 2, axis=1)

    nodes = root = xp.ones(total, dtype=xp.int64, device=where)
    for _ in range(depth):
        nodes = 2 * nodes + xp.argmin(to_children(queries, nodes), axis=1)
    # The last leaf may hold too few points, and then the one before it gives the bound.
    near = [
        to_slots(queries, each) for each in (nodes, xp.maximum(nodes - 1, leaves.shape[0]))[: 1 + (count > 1)]
    ]
    bound = xp.min(xp.stack([xp.sort(each, axis=1)[:, count - 1] for each in near]), axis=0)
    bound = xp.minimum(bound, limit**2)

    owners, nodes, greedy = xp.arange(total, device=where), root, nodes
    for level in range(depth):
        gaps = to_children(gather(queries, owners), nodes)
        # Nodes exactly at the bound stay shut, or repeated points would open them all.
        own = (xp.take(greedy, owners) >> (depth - 1 - level))[:, None]
        before = ((xp.take(greedy, owners) - 1) >> (depth - 1 - level))[:, None]
        children = 2 * nodes[:, None] + sides
        opened = true_positions(
            (gaps < xp.take(bound, owners)[:, None]) | (children == own) | (children == before)
        )
        owners, nodes = xp.take(owners, opened // 2), xp.take(xp.reshape(children, (-1,)), opened)
    distances = to_slots(gather(queries, owners), nodes)
    kept = true_positions((distances <= xp.take(bound, owners)[:, None]) & (distances < limit**2))
    kept = xp.take(kept, xp.argsort(xp.take(xp.reshape(distances, (-1,)), kept)))
    kept = xp.take(kept, xp.argsort(xp.take(owners, kept // LEAF)))
    found = xp.take(rows, (xp.take(nodes, kept // LEAF) - leaves.shape[0]) * LEAF + kept % LEAF)
    starts = xp.searchsorted(xp.take(owners, kept // LEAF), xp.arange(total + 1, device=where))
    slots = starts[:-1, None] + xp.arange(count, device=where)
    none = xp.full(1, -1, dtype=xp.int32, device=where)
    return gather(xp.concat([found, none]), xp.where(slots < starts[1:, None], slots, found.shape[0]))


@op("kdtree")
def find_neighbors(queries: Array, tree: Tree, count: int, limit: float) -> Array:
    """The (Q, count) int32 rows nearest to each query, nearest first; -1 where too few lie within `limit`.

    `count` is at most 16 and `limit` at most 1e17. Of equally near points any may come.
    """
    parts = chunks(queries.shape[0], 1, 1024)
    return namespace(queries).concat([_search(queries[part, :], tree, count, limit) for part in parts])


@op("kdtree")
def match_points(
    points: Array, matrix: Array, targets: Array, tree: Tree, limit: float
) -> tuple[Array, Array, Array]:
    """(N, D) points moved by a matrix, the nearest rows of the tree's `targets`, and the distances.

    With nothing within `limit`, the row is 0 and the distance `limit`.
    """
    xp, moved = namespace(points), apply_matrix(matrix, points)
    rows = find_neighbors(as_searchable(moved), tree, 1, limit)[:, 0]
    found, rows = rows >= 0, xp.maximum(rows, 0)
    return moved, rows, xp.where(found, xp.linalg.vector_norm(gather(targets, rows) - moved, axis=1), limit)


@op("kdtree")
def find_covered(points: Array, matrix: Array, tree: Tree, limit: float) -> Array:
    """Which points, moved by a matrix, have any of the tree's within `limit`."""
    return find_neighbors(as_searchable(apply_matrix(matrix, points)), tree, 1, limit)[:, 0] >= 0
