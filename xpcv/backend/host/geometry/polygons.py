"""Simplifying a polygon, its hull, and the smallest shapes around that."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.host.common.loops import kernel


@kernel
def _mark_corners(points: NDArray, tolerance: float, keep: NDArray) -> None:
    """Douglas and Peucker's splits, from the left. The marks ahead serve as the stack."""
    first = 0
    while first < len(points) - 1:
        last = first + 1
        while not keep[last]:
            last += 1
        dx, dy = points[last, 0] - points[first, 0], points[last, 1] - points[first, 1]
        length, worst, split = max(dx * dx + dy * dy, 1e-300), tolerance * tolerance, 0
        for i in range(first + 1, last):
            x, y = points[i, 0] - points[first, 0], points[i, 1] - points[first, 1]
            along = min(max((x * dx + y * dy) / length, 0.0), 1.0)
            gap = (x - along * dx) ** 2 + (y - along * dy) ** 2
            if gap > worst:
                worst, split = gap, i
        if split:
            keep[split] = True
        else:
            first = last


def simplify(points: NDArray, tolerance: float, closed: bool) -> NDArray:
    if len(points) < 3:
        return points.copy()
    # A ring is cut at the point farthest from its middle, which is a true corner.
    start = int(np.argmax(((points - points.mean(axis=0)) ** 2).sum(axis=1))) if closed else 0
    chain = np.ascontiguousarray(np.concatenate([points[start:], points[: start + closed]]))
    keep = np.zeros(len(chain), bool)
    keep[0] = keep[-1] = True
    _mark_corners(chain, tolerance, keep)
    return points[np.roll(keep[: len(points)], start)]


@kernel
def _chain_hull(points: NDArray, hull: NDArray) -> int:
    """Andrew's monotone chain, on sorted points. Returns how many rows of `hull` it filled."""
    count, size, floor = len(points), 0, 1
    for step in range(2 * count - 1):
        i = min(step, 2 * count - 2 - step)
        if step == count:
            floor = size
        while size > floor:
            x, y = hull[size - 2, 0], hull[size - 2, 1]
            if (hull[size - 1, 0] - x) * (points[i, 1] - y) > (hull[size - 1, 1] - y) * (points[i, 0] - x):
                break
            size -= 1
        hull[size, 0], hull[size, 1] = points[i, 0], points[i, 1]
        size += 1
    return size - 1


def convex_hull(points: NDArray) -> NDArray:
    ordered = np.sort(np.ascontiguousarray(points).view(np.complex128), axis=0).view(np.float64)
    if len(ordered) < 2 or (ordered[0] == ordered[-1]).all():
        return ordered[:1]
    hull = np.empty((2 * len(ordered), 2))
    return hull[: _chain_hull(ordered, hull)].copy()


def calipers(hull: NDArray) -> tuple[NDArray, NDArray]:
    """For each side of a hull, its (4, 2) outward directions a quarter turn apart, and the corners that
    lie farthest in each. The first direction is the side's own.
    """
    sides = np.concatenate([hull[1:], hull[:1]]) - hull
    angles = np.arctan2(sides[:, 1], sides[:, 0])
    turned = (angles - angles[0]) % (2 * np.pi)
    quarters = np.arange(4) * (np.pi / 2)
    farthest = np.searchsorted(turned, (turned[:, None] + quarters + np.pi / 2) % (2 * np.pi)) % len(hull)
    directions = angles[:, None] + quarters
    return np.stack([np.cos(directions), np.sin(directions)], axis=2), hull[farthest]


def clockwise_from_top_left(corners: NDArray) -> NDArray:
    """Clockwise corners, starting with the side that points most nearly along +x."""
    sides = np.roll(corners, -1, axis=0) - corners
    return np.roll(corners, -int(np.argmax(sides[:, 0] / np.maximum(np.hypot(*sides.T), 1e-300))), axis=0)


def min_area_rect(points: NDArray) -> NDArray:
    directions, corners = calipers(convex_hull(points - points[0]))
    reach = (directions * corners).sum(axis=2)
    best = np.argmin((reach[:, 0] + reach[:, 2]) * (reach[:, 1] + reach[:, 3]))
    feet = directions[best] * reach[best, :, None]
    return clockwise_from_top_left(feet + np.roll(feet, 1, axis=0) + points[0])


def _smallest_circle(points: NDArray, rim: list[complex]) -> tuple[complex, float]:
    """Welzl's recursion, on complex points in random order, with those of `rim` on the circle."""
    if len(rim) == 3:
        b, c = rim[1] - rim[0], rim[2] - rim[0]
        offset = (abs(b) ** 2 * c - abs(c) ** 2 * b) / (2j * (b.conjugate() * c).imag)
        return rim[0] + offset, abs(offset)
    center = sum(rim) / len(rim) if rim else points[0]
    radius, done = abs(rim[0] - center) if rim else 0.0, 0
    while len(outside := np.flatnonzero(np.abs(points[done:] - center) > radius * (1 + 1e-12))):
        done += outside[0] + 1
        center, radius = _smallest_circle(points[: done - 1], [*rim, points[done - 1]])
    return center, radius


def enclosing_circle(points: NDArray) -> tuple[NDArray, NDArray]:
    hull = convex_hull(points - points[0]).view(np.complex128)[:, 0]
    center, radius = _smallest_circle(np.random.default_rng(0).permutation(hull), [])
    return points[0] + (center.real, center.imag), np.array(radius)
