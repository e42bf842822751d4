"""Hysteresis: weak edges count where they are connected to a strong one."""

from typing import TypeAlias

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, device, is_host, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import Layout, as_planes, per_image
from xpcv.backend.primitives import cache_chunks, gather, scatter, true_positions
from xpcv.regions._label import connected_components

WEAK, STRONG = 1, 2


# A level, and optionally the (B,) units that it is in. One number thus reaches a kernel with no upload.
Threshold: TypeAlias = tuple[float, Array | None]


def per_plane(threshold: Threshold) -> float | Array:
    """The threshold in a form that compares with (B, H, W) planes."""
    level, units = threshold
    return level if units is None else level * units[:, None, None]


def double_threshold(strength: Array, eligible: Array, low: Threshold, high: Threshold) -> Array:
    """The candidate edges: uint8 planes of 0, WEAK and STRONG."""
    xp = namespace(strength)
    weak = eligible & (strength >= per_plane(low))
    return xp.astype(weak, xp.uint8) + xp.astype(weak & (strength >= per_plane(high)), xp.uint8)


@op("hysteresis")
def link_edges(candidates: Array) -> Array:
    """The 8-connected components of non-zero `candidates` that hold a STRONG pixel."""
    xp = namespace(candidates)
    count, height, width = candidates.shape
    slots = (height + 1) // 2 * ((width + 1) // 2) + 1  # no image has more components
    first_slot = xp.arange(count, device=device(candidates))[:, None, None] * slots
    slot = xp.astype(connected_components(candidates > 0, 8), xp.int64) + first_slot
    seeds = xp.take(xp.reshape(slot, (-1,)), true_positions(candidates == STRONG))
    return gather(
        scatter(xp.zeros(count * slots, dtype=xp.bool, device=device(candidates)), seeds, True, "set"), slot
    )


def as_threshold(value: ArrayLike, planes: Array, layout: Layout, name: str) -> Threshold:
    """A caller's number, or one for each image in the float type that holds the planes."""
    given = as_array(value, name)
    if is_host(given) and not _all_at_most(0, given):
        raise ValueError(f"{name} must be at least 0, got {given}")
    if is_host(given) and given.ndim == 0:
        return float(given), None
    return 1.0, cast(per_image(given, planes, layout, name), working_dtype(planes))


def check_order(low: ArrayLike, high: ArrayLike) -> None:
    if is_host(low) and is_host(high) and not _all_at_most(low, high):
        raise ValueError(f"low must not exceed high, got {low!s} and {high!s}")


def _all_at_most(small: ArrayLike, large: ArrayLike) -> bool:
    small, large = as_array(small, "low"), as_array(large, "high")
    return bool(namespace(small).all(small <= large))


@public
def hysteresis(strength: ArrayLike, low: ArrayLike, high: ArrayLike) -> Array:
    """Keep strong edges, and the weak ones that are 8-connected to them.

    Parameters
    ----------
    strength : array, shape (..., H, W)
        Edge strength. Only positive pixels can be edges.
    low, high : float or array of shape (...)
        The least strength of a weak edge, and of a strong one.

    Returns
    -------
    edges : bool array, shape (..., H, W)
        True on the edges.

    Examples
    --------
    >>> import numpy
    >>> hysteresis(numpy.array([[2, 0, 2, 2, 9]]), 1, 5).tolist()
    [[False, False, True, True, True]]
    """
    planes, layout = as_planes(strength, "strength")
    xp, (count, height, width) = namespace(planes), planes.shape
    thresholds = as_threshold(low, planes, layout, "low"), as_threshold(high, planes, layout, "high")
    check_order(low, high)
    candidates = xp.empty(planes.shape, dtype=xp.uint8, device=device(planes))
    for band in cache_chunks(height, count * width // 4, planes):
        values = cast(planes[:, band, :], working_dtype(planes))
        candidates[:, band, :] = double_threshold(values, values > 0, *thresholds)
    return layout.unbatch(link_edges(candidates))
