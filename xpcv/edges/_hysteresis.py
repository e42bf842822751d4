"""Hysteresis: weak edges count where they are connected to a strong one."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import as_array, device, is_host, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import Layout, as_planes, per_image
from xpcv.backend.primitives import cache_chunks, gather, scatter, true_positions
from xpcv.regions._label import connected_components

WEAK, STRONG = 1, 2


def grade(strength: Array, candidate: Array, low: Array, high: Array) -> Array:
    """uint8 planes of 0, WEAK and STRONG, given one pair of thresholds per image."""
    xp = namespace(strength)
    weak = candidate & (strength >= low[:, None, None])
    return xp.astype(weak, xp.uint8) + xp.astype(weak & (strength >= high[:, None, None]), xp.uint8)


@op("hysteresis")
def link_edges(grades: Array) -> Array:
    """The 8-connected components of non-zero `grades` that hold a STRONG pixel."""
    xp = namespace(grades)
    count, height, width = grades.shape
    slots = (height + 1) // 2 * ((width + 1) // 2) + 1  # no image has more components
    first_slot = xp.arange(count, device=device(grades))[:, None, None] * slots
    slot = xp.astype(connected_components(grades > 0, 8), xp.int64) + first_slot
    seeds = xp.take(xp.reshape(slot, (-1,)), true_positions(grades == STRONG))
    return gather(
        scatter(xp.zeros(count * slots, dtype=xp.bool, device=device(grades)), seeds, True, "set"), slot
    )


def as_threshold(value: Any, planes: Array, layout: Layout, name: str) -> Array:
    """A caller's threshold as (B,), in the float type that holds the planes."""
    threshold = per_image(value, planes, layout, name)
    if is_host(value) and not _all_at_most(0, value):
        raise ValueError(f"{name} must be at least 0, got {value}")
    return cast(threshold, working_dtype(planes))


def check_order(low: Any, high: Any) -> None:
    if is_host(low) and is_host(high) and not _all_at_most(low, high):
        raise ValueError(f"low must not exceed high, got {low} and {high}")


def _all_at_most(small: Any, large: Any) -> bool:
    small, large = as_array(small, "low"), as_array(large, "high")
    return bool(namespace(small).all(small <= large))


@public
def hysteresis(strength: Any, low: Any, high: Any) -> Array:
    """True where `strength` is positive, at least `low`, and 8-connected so to a pixel of at least `high`.

    >>> import numpy
    >>> hysteresis(numpy.array([[2, 0, 2, 2, 9]]), 1, 5).tolist()
    [[False, False, True, True, True]]
    """
    planes, layout = as_planes(strength, "strength")
    xp, (count, height, width) = namespace(planes), planes.shape
    thresholds = as_threshold(low, planes, layout, "low"), as_threshold(high, planes, layout, "high")
    check_order(low, high)
    grades = xp.empty(planes.shape, dtype=xp.uint8, device=device(planes))
    for band in cache_chunks(height, count * width // 4, planes):
        values = cast(planes[:, band, :], working_dtype(planes))
        grades[:, band, :] = grade(values, values > 0, *thresholds)
    return layout.unbatch(link_edges(grades))
