"""The launcher of the tree search. Building a tree is sorting, which CuPy does well."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def find_neighbors(
    queries: Array, tree: tuple[Array, Array, Array, Array], count: int, limit: float
) -> Array:
    total = queries.shape[0]
    out = empty((total, count), "int32", queries)
    launch(
        "geometry.kdtree.search_tree",
        blocks(total, 64),
        64,
        queries,
        total,
        *tree,
        tree[0].shape[0],
        limit,
        out,
        COUNT=count,
    )
    return out
