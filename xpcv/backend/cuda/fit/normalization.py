"""The launcher that centres and scales points."""

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.cuda.common.launcher import blocks, empty, launch

_THREADS, _ROWS_PER_BLOCK, _MAX_BLOCKS = 384, 10_000, 1024


def normalize_points(
    first: Array, second: Array | None, shared_unit: bool, stride: int, tail: float, extent: float
) -> tuple[Array, Array]:
    total, size = first.shape
    if size > 3:
        return NotImplemented
    width, count = size if second is None else 2 * size, min(blocks(total, _ROWS_PER_BLOCK), _MAX_BLOCKS)
    out, columns = empty((total, width), "float64", first), empty((2, width), "float64", first)
    marks = empty(count, "float64", first) if count > 1 else None
    options = shared_unit, stride, tail, extent
    launch(
        "fit.normalization.normalize_rows",
        count,
        _THREADS,
        first,
        second,
        total,
        size,
        *options,
        out,
        columns,
        marks,
    )
    return out, columns if marks is None else columns + namespace(first).sum(marks)
