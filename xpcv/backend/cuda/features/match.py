"""The launcher that matches descriptors."""

from xpcv._typing import Array
from xpcv.backend.arrays import dtype_name
from xpcv.backend.cuda.cluster.nearest import closest_keys
from xpcv.backend.cuda.common.launcher import empty, launch, launch_each


def match_descriptors(a: Array, b: Array, ratio: float, mutual: bool) -> tuple[Array, Array] | None:
    if dtype_name(a.dtype) != "float32":
        return NotImplemented
    (count, size), others = a.shape, b.shape[0]
    pairs, distances, status = empty((count, 2), "int64", a), empty(count, "float32", a), empty(1, "int32", a)
    keys = closest_keys(a, b, mutual)
    launch(
        "features.match.list_matches", 1, 512, keys, count, others, ratio**2, mutual, pairs, distances, status
    )
    launch_each(
        "features.match.check_finite", (count + others) * size, a, count * size, b, others * size, status
    )
    listed = int(status[0])
    return None if listed < 0 else (pairs[:listed, :], distances[:listed])
