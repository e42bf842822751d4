"""The focal length and rotations of a camera that turned on the spot (Brown and Lowe, 2007), on the host."""

import math
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import host_namespace
from xpcv.fit._clouds import thinned
from xpcv.fit._levenberg_marquardt import Step, damped, levenberg_marquardt
from xpcv.geometry._matrices import apply_matrix, cross_matrix, nearest_rotation, rotation_3d, solve
from xpcv.register._placement import Link, chain_from

xp = host_namespace

_MATCHES = 500  # of each pair
_FOCAL_LENGTHS = xp.geomspace(0.2, 20, 30)  # that are tried, in units of the photos' longer side
_MAX_MISS = 0.01  # of that side, for the median match of any pair


class Rig(NamedTuple):
    """A focal length in pixels, and each photo's (3, 3) rotation from the world to its camera."""

    focal: float
    rotations: Array


def photo_center(shape: tuple[int, ...]) -> Array:
    return xp.asarray([shape[1] - 1, shape[0] - 1]) / 2


def rays(offsets: Array, focal: float) -> Array:
    """The unit directions of (N, 2) pixels that are measured from the centre."""
    directions = xp.concat([offsets, xp.full((offsets.shape[0], 1), focal)], axis=1)
    return directions / xp.linalg.vector_norm(directions, axis=1, keepdims=True)


def _turned(links: list[Link], focal: float) -> tuple[float, list[Link]]:
    """How far a focal length misses when each pair turns as it likes, and the links with those rotations."""
    pairs = [(rays(link.source, focal), rays(link.destination, focal)) for link in links]
    turns = nearest_rotation(xp.stack([after.T @ before for before, after in pairs]))
    miss = sum(
        abs(before @ turn.T - after).mean() for (before, after), turn in zip(pairs, turns, strict=True)
    )
    return focal * miss, [link._replace(matrix=turn) for link, turn in zip(links, turns, strict=True)]


def _misses(rig: Rig, link: Link) -> Array:
    """(N, 3) differences of matched rays, in pixels."""
    before, after = rays(link.source, rig.focal), rays(link.destination, rig.focal)
    return rig.focal * (before @ rig.rotations[link.first] - after @ rig.rotations[link.second])


def _adjust(start: Rig, links: list[Link], softness: float) -> Rig:
    """Misses beyond `softness` pixels count only by their length. The first photo stays."""
    size = 3 * start.rotations.shape[0] + 1

    def lengths(misses: Array) -> Array:
        return xp.sqrt(xp.sum(misses * misses, axis=1) + softness**2)

    def cost(rig: Rig) -> float:
        return sum(float(lengths(_misses(rig, link)).sum()) for link in links)

    def linearize(rig: Rig) -> tuple[float, Step[Rig]]:
        normal, gradient = xp.zeros((size, size)), xp.zeros(size)
        for link in links:
            misses = _misses(rig, link)
            before = cross_matrix(rays(link.source, rig.focal) @ rig.rotations[link.first])
            after = cross_matrix(rays(link.destination, rig.focal) @ rig.rotations[link.second])
            zooming = (_misses(rig._replace(focal=rig.focal * (1 + 1e-6)), link) - misses) / 1e-6
            roots = lengths(misses)[:, None] ** -0.5
            jacobian = xp.concat([rig.focal * before, -rig.focal * after, zooming[..., None]], axis=2)
            jacobian = (jacobian * roots[..., None]).reshape(-1, 7)
            slots = [3 * photo + axis for photo in (link.first, link.second) for axis in range(3)] + [-1]
            normal[xp.ix_(slots, slots)] += jacobian.T @ jacobian
            gradient[slots] += jacobian.T @ (misses * roots).ravel()

        def step(damping: float) -> tuple[Rig, float]:
            amounts = -solve(damped(normal[3:, 3:], damping), gradient[3:])
            turns = rotation_3d(xp.concat([xp.zeros(3), amounts[:-1]]).reshape(-1, 3))
            trial = Rig(rig.focal * float(xp.exp(amounts[-1].clip(-0.5, 0.5))), rig.rotations @ turns)
            return trial, cost(trial)

        return cost(rig), step

    return levenberg_marquardt(linearize, start, damping=1e-6, tolerance=1e-4, max_iterations=30)[0]


def _leveled(rotations: Array) -> Array:
    """People seldom roll a camera, so down is normal to all the x axes; or, if they are one, to the views."""
    across, downward, forward = xp.moveaxis(rotations, 1, 0)
    down = xp.linalg.eigh(across.T @ across + 0.01 * forward.T @ forward)[1][:, 0]
    down = down * math.copysign(1, down @ downward.sum(axis=0))
    right = across[0] - down * (across[0] @ down)
    right = right / xp.linalg.vector_norm(right)
    return rotations @ xp.stack([right, down, xp.cross(right, down)], axis=1)


def _centered(link: Link, shapes: list[tuple[int, ...]], tolerance: float) -> Link:
    """With a sample of its keypoints. Where there is parallax, the patches follow only one depth."""
    source, destination = link.matched
    near = xp.linalg.vector_norm(apply_matrix(link.matrix, source) - destination, axis=1) < tolerance
    source, destination = (source[near], destination[near]) if near.any() else (link.source, link.destination)
    return link._replace(
        source=thinned(source, _MATCHES) - photo_center(shapes[link.first]),
        destination=thinned(destination, _MATCHES) - photo_center(shapes[link.second]),
    )


def fit_rig(links: list[Link], shapes: list[tuple[int, ...]]) -> Rig | None:
    """For photos that the links join into one group. None if no turning camera explains them."""
    side = max(max(shape[:2]) for shape in shapes)
    if not links:
        return None
    links = [_centered(link, shapes, _MAX_MISS * side) for link in links]
    focal = float(min(side * _FOCAL_LENGTHS, key=lambda each: _turned(links, each)[0]))
    placed = chain_from(0, _turned(links, focal)[1])
    rig = Rig(focal, xp.stack([placed[photo].T for photo in range(len(shapes))]))
    for softness in (side / 10, side / 200):  # a ring's gap is first shared out
        rig = _adjust(rig, links, softness)
    if (
        not max(xp.median(xp.linalg.vector_norm(_misses(rig, link), axis=1)) for link in links)
        < _MAX_MISS * side
    ):
        return None
    return rig._replace(rotations=_leveled(rig.rotations))
