"""Launchers for connected components."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, zeros


def _over_pixels(kernel: str, planes: Array, *arrays: Array | None, extra: tuple[Any, ...] = ()) -> None:
    count, height, width = planes.shape
    tiles = count * blocks(height, 8) * blocks(width, 32)
    launch(f"regions.label.{kernel}", tiles, (32, 8), planes, *arrays, height, width, *extra)


def marked_components(values: Array, corners: bool, grades: Array | None) -> tuple[Array, Array]:
    """Each pixel's root, and planes with 1 at the roots: all of them, or those with a strong grade."""
    parents, marks = empty(values.shape, "int32", values), zeros(values.shape, "uint8", values)
    _over_pixels("start_runs", values, parents)
    _over_pixels("join_runs", values, parents, extra=(corners,))
    _over_pixels("mark_roots", parents, marks, grades)
    return parents, marks


def values_at_roots(parents: Array, values: Array, dtype: str) -> Array:
    out = empty(parents.shape, dtype, parents)
    _over_pixels("read_roots", parents, values, out)
    return out


def connected_components(values: Array, connectivity: int) -> Array:
    xp = namespace(values)
    parents, marks = marked_components(values, connectivity == 8, None)
    numbers = xp.cumulative_sum(xp.reshape(marks, (values.shape[0], -1)), axis=1, dtype=xp.int32)
    return values_at_roots(parents, numbers, "int32")
