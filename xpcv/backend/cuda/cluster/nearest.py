"""The launcher of the nearest-neighbour search."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each


def nearest(queries: Array, references: Array, k: int) -> tuple[Array, Array]:
    count, size = queries.shape
    out = empty((count, k), "int64", queries), empty((count, k), queries.dtype, queries)
    arguments = queries, references, *out, count, references.shape[0], size
    if k == 1 and size <= 8:
        launch_each("cluster.nearest.closest_directly", count, *arguments)
    else:
        launch("cluster.nearest.closest_by_tiles", blocks(count, 32), (32, 8), *arguments, k)
    return out
