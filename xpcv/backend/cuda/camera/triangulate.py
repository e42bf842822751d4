"""The launcher that intersects rays."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty, launch_each


def intersect_rays(
    seen: Array, rotations: Array, sensors: Array, centers: Array, steps: int, min_determinant: float
) -> Array:
    (views, count, _), out = seen.shape, empty(seen.shape[1:], "float64", seen)
    rig = rotations, sensors, centers
    launch_each(
        "camera.triangulate.intersect_rows", count, seen, views, count, *rig, steps, min_determinant, out
    )
    return out
