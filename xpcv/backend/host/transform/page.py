"""Choosing, among the outlines in a small image, the quadrilateral that edges bear out best."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from xpcv.backend.host.geometry.polygons import clockwise_from_top_left, convex_hull, simplify
from xpcv.backend.host.regions.contours import trace

_LEAST_AREA = 0.05  # of the image
# Of the product over the four sides: a hand may hide much of one, but a page is not ragged all round.
_LEAST_SUPPORT = 0.5
_PRINT = 5  # pixels; thinner dark strokes are erased first
_STRAIGHT = 1.5  # pixels from its side at which an edge counts for it; paper curls
_BEYOND = 14  # pixels from a side, which clears any ruled line
_ALONG, _ACROSS = np.linspace(0.06, 0.94, 48), np.arange(-6, 6.1, 0.5)


def _cross(a: NDArray, b: NDArray) -> NDArray:
    """Of points as complex numbers, as all are here."""
    return (a.conjugate() * b).imag


def _area(ring: NDArray) -> float:
    return float(_cross(ring, np.roll(ring, -1)).sum()) / 2


def _four_corners(ring: NDArray) -> NDArray | None:
    """Drop the side of a convex ring whose neighbours, extended, add the least area, until four are left."""
    while len(ring) > 4:
        side = np.roll(ring, -1) - ring
        before, after = np.roll(side, 1), np.roll(side, -1)
        turn = _cross(before, after)
        tip = before * _cross(side, after) / np.where(turn > 0, turn, 1)
        index = int(np.argmin(np.where(turn > 0, np.abs(_cross(tip, side)), np.inf)))
        ring[index] += tip[index]
        ring = np.delete(ring, (index + 1) % len(ring))
    return ring if len(ring) == 4 else None


def _fit_side(image: NDArray, start: complex, end: complex, floor: float) -> tuple[complex, complex, float]:
    """The ends of the straight edge near a side, and the fraction of it at which the colour steps."""
    normal = 1j * (end - start) / abs(end - start)
    places = (start + _ALONG * (end - start))[:, None] + np.r_[_ACROSS, -_BEYOND, _BEYOND] * normal
    profiles = np.stack(
        [
            ndimage.map_coordinates(plane, [places.imag, places.real], order=1, mode="nearest")
            for plane in image
        ]
    )
    profiles, far = profiles[..., :-2], profiles[..., -2:]
    steps = np.sqrt(((profiles[..., 4:] - profiles[..., :-4]) ** 2).mean(axis=0))
    across, peak = _ACROSS[2:-2], steps.max(axis=1)
    crest = np.maximum(steps - peak[:, None] / 2, 1e-30) * (
        np.abs(across - across[steps.argmax(axis=1), None]) <= 3
    )
    # A ruled frame has the same paper on both sides.
    lasts = np.sqrt(((far[..., 1] - far[..., 0]) ** 2).mean(axis=0)) > floor / 2
    offsets, strong = crest @ across / crest.sum(axis=1), (peak > floor) & lasts
    slope, offset = 0.0, float(np.median(offsets))
    for _ in range(5):
        weights = (strong + 1e-3) / np.hypot(0.5, offsets - offset - slope * _ALONG)
        slope, offset = np.polyfit(_ALONG, offsets, 1, w=weights)
    support = np.mean(strong & (np.abs(offsets - offset - slope * _ALONG) < _STRAIGHT))
    return start + offset * normal, end + (offset + slope) * normal, float(support)


def _outlines(image: NDArray, floor: float) -> Iterator[NDArray]:
    """Those of edges at several strengths, inside and out, and of the brighter parts at several levels."""
    down, across = np.gradient(image, axis=(1, 2))
    steepness, gray = np.sqrt((down**2 + across**2).mean(axis=0)), image.mean(axis=0)
    masks = [steepness > floor * factor for factor in (0.35, 0.7, 1.4, 2.8)]
    for mask in masks + [gray > level for level in np.linspace(gray.min(), gray.max(), 7)[1:-1]]:
        points, bounds, *_ = trace(mask)
        for index in np.flatnonzero(np.diff(bounds) > 3 * math.sqrt(_LEAST_AREA * mask.size)):
            yield convex_hull(simplify(points[bounds[index] : bounds[index + 1]], 1.0, True)).view(complex)[
                :, 0
            ]


def best_quadrilateral(image: NDArray, floor: NDArray) -> NDArray:
    """The (4, 2) or (0, 2) corners in (C, H, W) planes, where an edge is a step of over `floor`."""
    image, best, found = np.nan_to_num(image.astype(float), posinf=0, neginf=0), 0.0, np.zeros((0, 2))
    image = ndimage.gaussian_filter(ndimage.grey_closing(image, (1, _PRINT, _PRINT)), (0, 1, 1))
    least, seen = _LEAST_AREA * image[0].size, np.zeros((0, 4), complex)
    for ring in _outlines(image, float(floor)) if min(image.shape[1:]) >= 16 else ():
        rough = _four_corners(ring) if _area(ring) > least else None
        if rough is None or (np.abs(seen[:, :, None] - rough).min(axis=2).max(axis=1) < 2).any():
            continue
        seen = np.vstack([seen, rough])
        starts, ends, support = map(
            np.array,
            zip(
                *(
                    _fit_side(image, a, b, float(floor))
                    for a, b in zip(rough, np.roll(rough, -1), strict=True)
                ),
                strict=True,
            ),
        )
        side = ends - starts
        before = np.roll(side, 1)
        corners = starts + side * _cross(before, np.roll(starts, 1) - starts) / _cross(before, side)
        # Perspective seldom turns a right angle by more than 45°.
        is_page = (
            support.prod() >= _LEAST_SUPPORT
            and (np.abs(np.angle(side / before) - np.pi / 2) < np.pi / 4).all()
        )
        if is_page and (score := _area(corners) * support.prod()) > best:
            best, found = score, clockwise_from_top_left(np.stack([corners.real, corners.imag], axis=1))
    return found
