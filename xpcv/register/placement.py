"""Where each photo of a panorama lies. The matches between photos are few, and are solved for on the host."""

import itertools
from typing import Any, NamedTuple

from xpcv import features
from xpcv.backend.arrays import Array, host_namespace, to_numpy
from xpcv.backend.checks import FitError
from xpcv.backend.progress import Progress, track
from xpcv.features import Keypoints
from xpcv.geometry import Transform, to_homogeneous
from xpcv.register.pairs import View, align_views

xp = host_namespace

_NEIGHBOURS = 6  # tried for each photo (Brown and Lowe, 2007)
_SCREENING_KEYPOINTS = 1000
_ADJUSTMENT_STEPS = 8


class NoOverlap(FitError):
    """Some images do not join the rest. `photos` lists their indices."""

    def __init__(self, photos: list[int]) -> None:
        super().__init__(photos)
        self.photos = photos

    def __str__(self) -> str:
        return f"no overlap with the other images was found for those at {self.photos}"


class Link(NamedTuple):
    """Two photos that overlap: the matrix from the first to the second, and their (N, 2) inliers."""

    first: int
    second: int
    matrix: Array
    source: Array
    destination: Array


def _likely_pairs(keypoints: list[Keypoints]) -> list[tuple[int, int]]:
    pairs = list(itertools.combinations(range(len(keypoints)), 2))
    if len(keypoints) <= _NEIGHBOURS + 1:
        return pairs
    few = [each[:_SCREENING_KEYPOINTS] for each in keypoints]
    pairs.sort(key=lambda pair: -len(features.match(few[pair[0]], few[pair[1]])))
    best = ([pair for pair in pairs if photo in pair][:_NEIGHBOURS] for photo in range(len(keypoints)))
    return sorted(set(itertools.chain(*best)))


def find_links(views: list[View], model: Any, rng: Any, progress: Progress) -> list[Link]:
    links = []
    for first, second in track(_likely_pairs([view.keypoints for view in views]), "Matching", progress):
        found = to_numpy(align_views(views[first], views[second], model, None, rng))
        if found:
            inliers = found.source[found.inliers], found.destination[found.inliers]
            links.append(Link(first, second, found.model.matrix, *inliers))
    return links


def _chain_from(root: int, links: list[Link]) -> dict[int, tuple[Array, int]]:
    """For each photo that the strongest links lead to, its matrix to `root` and its distance in links."""
    placed = {root: (xp.eye(3), 0)}
    while crossing := [link for link in links if (link.first in placed) != (link.second in placed)]:
        link = max(crossing, key=lambda link: link.source.shape[0])
        if link.second in placed:
            placed[link.first] = placed[link.second][0] @ link.matrix, placed[link.second][1] + 1
        else:
            matrix, depth = placed[link.first]
            placed[link.second] = matrix @ xp.linalg.inv(link.matrix), depth + 1
    return placed


def _generators(model: type[Transform]) -> Array:
    """(P, 3, 3) small changes that keep a transform within its model."""
    units = xp.reshape(xp.eye(9), (9, 3, 3))
    turn, zoom = units[3] - units[1], units[0] + units[4]
    changes = [units[2], units[5], turn, zoom, units[1] + units[3], units[0] - units[4], units[6], units[7]]
    return xp.stack(changes[: (2, 3, 4, 6, 8)[model.generality]])


def _adjust(matrices: dict[int, Array], links: list[Link], model: Any, size: float) -> dict[int, Array]:
    """Gauss-Newton on all the links' transfer errors, so that loops close. The first photo stays."""
    scaling = xp.asarray([size, size, 1.0])
    changes = _generators(model) * scaling[:, None] / scaling
    count = changes.shape[0]
    slots = {photo: slice(index * count, (index + 1) * count) for index, photo in enumerate(matrices)}
    for _ in range(_ADJUSTMENT_STEPS):
        normal, pull = xp.zeros((count * len(slots),) * 2), xp.zeros(count * len(slots))
        for link in links:
            between = xp.linalg.solve(matrices[link.second], matrices[link.first])
            source = to_homogeneous(link.source).T
            moved = between @ source
            error = xp.reshape(moved[:2] / moved[2] - link.destination.T, (-1,))
            rows = {}
            for photo, rate in ((link.first, between @ changes @ source), (link.second, -changes @ moved)):
                rows[photo] = xp.reshape(
                    (rate[:, :2] - moved[:2] / moved[2] * rate[:, 2:]) / moved[2], (count, -1)
                )
            for photo, other in itertools.product(rows, rows):
                normal[slots[photo], slots[other]] += rows[photo] @ rows[other].T
            for photo in rows:
                pull[slots[photo]] -= rows[photo] @ error
        step = xp.concat([xp.zeros(count), xp.linalg.solve(normal[count:, count:], pull[count:])])
        for photo, slot in slots.items():
            # Cayley's form of the step keeps a rotation a rotation.
            half = xp.tensordot(step[slot], changes, axes=1) / 2
            matrices[photo] = matrices[photo] @ xp.linalg.solve(xp.eye(3) - half, xp.eye(3) + half)
    return matrices


def place_photos(links: list[Link], shapes: list[tuple[int, ...]], model: Any) -> dict[int, Array]:
    """Each photo's matrix to the middle one, which comes first. Every later photo overlaps an earlier one."""
    chains = [_chain_from(root, links) for root in range(len(shapes))]

    def remoteness(root: int) -> tuple[int, int, int]:
        support = sum(link.source.shape[0] for link in links if root in link[:2])
        return -len(chains[root]), sum(depth**2 for _, depth in chains[root].values()), -support

    placed = chains[min(range(len(shapes)), key=remoteness)]
    if apart := [photo for photo in range(len(shapes)) if photo not in placed]:
        raise NoOverlap(apart)
    matrices = {photo: matrix for photo, (matrix, _) in placed.items()}
    if len(links) < len(shapes):  # no loop to close
        return matrices
    return _adjust(matrices, links, model, max(max(shape[:2]) for shape in shapes))
