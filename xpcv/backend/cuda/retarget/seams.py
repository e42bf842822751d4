"""The launcher of the seam search."""

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each, zeros

_SHARED_COLUMNS = 2560


def find_seams(
    plane: Array, energy: str, count: int, bias: Array | None, guides: Array | None, pull: float
) -> tuple[Array, Array]:
    xp, (images, height, width) = namespace(plane), plane.shape
    current, spare = (zeros((1 + (bias is not None), *plane.shape), plane.dtype, plane) for _ in range(2))
    current[0, ...] = plane
    if bias is not None:
        current[1, ...] = bias
    turns, seams = empty(plane.shape, "int8", plane), empty((images, count, height), "int32", plane)
    spill = empty((images, 2, width), plane.dtype, plane) if width > _SHARED_COLUMNS else None
    threads, shared = min(1024, 32 * blocks(width, 32)), 16 * width if spill is None else 0
    sizes, kind = (height, width, count), ("forward", "backward", "map").index(energy)
    for step in range(count):
        arrays = current[0, ...], None if bias is None else current[1, ...], guides, turns, spill, seams
        launch("retarget.seams.trace_seam", images, threads, *arrays, *sizes, step, kind, pull, shared=shared)
        launch_each(
            "retarget.seams.close_seam", spare.size, current, spare, seams, spare.size, images, *sizes, step
        )
        current, spare = spare, current
    left = xp.ones_like(turns, dtype=xp.bool)
    launch_each("retarget.seams.mark_seams", seams.size, seams, left, seams.size, *sizes)
    return seams, left
