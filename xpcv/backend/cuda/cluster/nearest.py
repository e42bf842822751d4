"""The launcher of the nearest-neighbour search."""

from xpcv._typing import Array
from xpcv.backend.arrays import device, dtype_name, namespace
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each

_TILE = 128


def closest_keys(queries: Array, references: Array, mutual: bool) -> Array:
    """The keys of the kernel `closest_two`, for float32."""
    xp, (count, size), others = namespace(queries), queries.shape, references.shape[0]
    keys = xp.full(2 * count + mutual * others, 2**64 - 1, dtype=xp.uint64, device=device(queries))
    tiles = blocks(count, _TILE) * blocks(others, _TILE)
    launch("cluster.nearest.closest_two", tiles, 256, queries, references, count, others, size, mutual, keys)
    return keys


def nearest(queries: Array, references: Array, k: int) -> tuple[Array, Array]:
    count, size = queries.shape
    out = empty((count, k), "int64", queries), empty((count, k), queries.dtype, queries)
    arguments = queries, references, *out, count, references.shape[0], size
    if k == 1 and size <= 8:
        launch_each("cluster.nearest.closest_directly", count, *arguments)
    elif k <= 2 and references.shape[0] >= _TILE and dtype_name(queries.dtype) == "float32":
        keys = closest_keys(queries, references, False)
        launch_each("cluster.nearest.unpack_keys", count * k, keys, count, k, *out)
    else:
        launch("cluster.nearest.closest_by_tiles", blocks(count, 32), (32, 8), *arguments, k)
    return out
