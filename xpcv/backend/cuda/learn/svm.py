"""The launcher of the intersection kernel."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def intersections(a: Array, b: Array) -> Array:
    rows, columns = a.shape[0], b.shape[0]
    out = empty((rows, columns), "float32", a)
    launch(
        "learn.svm.intersect_tiles",
        blocks(rows, 32) * blocks(columns, 32),
        (32, 8),
        a,
        b,
        out,
        rows,
        columns,
        a.shape[1],
    )
    return out
