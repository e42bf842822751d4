"""The launcher that extends distances along a further axis."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def extend_distances(distances: Array, scale: float, step: float) -> Array:
    (count, length, width), out = distances.shape, empty(distances.shape, "float32", distances)
    size = count * length * width
    launch(
        "volume.distance.extend_voxels",
        blocks(size, 256),
        256,
        distances,
        size,
        length,
        width,
        scale,
        step,
        out,
    )
    return out
