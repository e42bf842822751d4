"""Simplifying a polygon, its hull, and the smallest shapes around that."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.host.common.loops import kernel


@kernel
def _mark_corners(given: NDArray, tolerance: float, closed: bool, points: NDArray, keep: NDArray) -> int:
    """Douglas and Peucker's splits, from the left. The marks ahead serve as the stack.

    A ring is cut at the point farthest from its middle, which is a true corner; that is where the `points`
    start. Returns how many were kept, which are moved to the front in their given order.
    """
    count, start, farthest, middle_x, middle_y = len(given), 0, 0.0, 0.0, 0.0
    for i in range(count):
        middle_x, middle_y = middle_x + given[i, 0], middle_y + given[i, 1]
    for i in range(count if closed else 0):
        x, y = given[i, 0] - middle_x / count, given[i, 1] - middle_y / count
        if x * x + y * y > farthest:
            farthest, start = x * x + y * y, i
    for i in range(len(points)):
        at = start + i - count * (start + i >= count)
        points[i, 0], points[i, 1], keep[i] = given[at, 0], given[at, 1], i in (0, len(points) - 1)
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
    kept = 0
    for i in range(count):
        points[kept, 0], points[kept, 1] = given[i, 0], given[i, 1]
        kept += int(keep[i - start + count * (i < start)])
    return kept


def simplify(points: NDArray, tolerance: float, closed: bool) -> NDArray:
    if len(points) < 3:
        return points.copy()
    chain, keep = np.empty((len(points) + closed, 2)), np.empty(len(points) + closed, bool)
    return chain[: _mark_corners(points.copy(), tolerance, closed, chain, keep)].copy()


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
    ordered = points.copy()
    keys = ordered.ravel().view(np.complex128)  # which sort by x, and then by y
    keys.sort()
    if len(keys) < 2 or keys[0] == keys[-1]:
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


@kernel
def _fit_rectangle(hull: NDArray, out: NDArray) -> None:
    """Rotating calipers (Toussaint 1983), on complex corners. The side most nearly along +x comes first."""
    count, least = len(hull), np.inf
    ahead = across = behind = 1
    for i in range(count):
        origin, along = hull[i], hull[(i + 1) % count] - hull[i]
        along /= abs(along)
        back = along.conjugate()
        # Each corner moves on while the next side leads further in its direction.
        while ((hull[(ahead + 1) % count] - hull[ahead % count]) * back).real > 0:
            ahead += 1
        across, behind = max(across, ahead), max(behind, ahead)
        while behind < i + count and ((hull[(behind + 1) % count] - hull[behind % count]) * back).real <= 0:
            behind += 1
        while across < behind and ((hull[(across + 1) % count] - hull[across % count]) * back).imag > 0:
            across += 1
        left, right = (
            ((hull[behind % count] - origin) * back).real,
            ((hull[ahead % count] - origin) * back).real,
        )
        height = ((hull[across % count] - origin) * back).imag
        if (right - left) * height < least:
            least = (right - left) * height
            turns = (
                (0 if along.real > 0 else 2)
                if abs(along.real) >= abs(along.imag)
                else 1
                if along.imag > 0
                else 3
            )
            for corner in range(4):
                offset = complex(right if 0 < corner < 3 else left, height if corner > 1 else 0.0)
                out[(corner + turns) % 4] = origin + offset * along


def min_area_rect(points: NDArray) -> NDArray:
    hull = convex_hull(points).view(np.complex128)[:, 0]
    out = hull[:1].repeat(4)
    if len(hull) > 1:
        _fit_rectangle(hull, out)
    return out.view(np.float64).reshape(4, 2)


@kernel
def _fit_circle(points: NDArray) -> tuple[complex, float]:
    """Welzl's recursion as three loops, on complex points, which it shuffles."""
    origin, state = points[0], 1
    for i in range(len(points)):
        state = state * 48271 % 2147483647
        other, own = state % (i + 1), points[i] - origin
        points[i] = points[other]
        points[other] = own
    center, radius, slack = points[0], 0.0, 1 + 1e-12
    for i in range(len(points)):
        if abs(points[i] - center) <= radius * slack:
            continue
        center, radius = points[i], 0.0
        for j in range(i):
            if abs(points[j] - center) <= radius * slack:
                continue
            b = points[j] - points[i]
            center, radius = points[i] + b * 0.5, abs(b) / 2
            for k in range(j):
                if abs(points[k] - center) > radius * slack:
                    c = points[k] - points[i]
                    offset = b * c * (c - b).conjugate() * (0.5j / (b.conjugate() * c).imag)
                    center, radius = points[i] + offset, abs(offset)
    return origin + center, radius


def enclosing_circle(points: NDArray) -> tuple[NDArray, NDArray]:
    center, radius = _fit_circle(convex_hull(points).view(np.complex128)[:, 0])
    if not math.isfinite(radius):
        raise ValueError("points lie too far apart for their circle to be computed")
    return np.array([center.real, center.imag]), np.array(radius)
