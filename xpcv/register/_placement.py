"""Where each photo of a panorama lies. The matches between photos are few, and are solved for on the host."""

import itertools
from typing import Any, NamedTuple

from xpcv import features
from xpcv._typing import Array, Progress
from xpcv.backend.arrays import host_namespace, to_numpy
from xpcv.backend.checks import FitError
from xpcv.backend.progress import track
from xpcv.features import Keypoints
from xpcv.geometry import Transform, to_homogeneous
from xpcv.register._align import View, align_views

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


def _chain_from(root: int, links: list[Link]) -> dict[int, Array]:
    """For each photo that the strongest links lead to, its matrix to `root`."""
    placed = {root: xp.eye(3)}
    while crossing := [link for link in links if (link.first in placed) != (link.second in placed)]:
        link = max(crossing, key=lambda link: link.source.shape[0])
        if link.second in placed:
            placed[link.first] = placed[link.second] @ link.matrix
        else:
            placed[link.second] = placed[link.first] @ xp.linalg.inv(link.matrix)
    return placed


def _largest_group(links: list[Link], count: int) -> dict[int, Array]:
    groups: list[dict[int, Array]] = []
    for photo in range(count):
        if not any(photo in group for group in groups):
            groups.append(_chain_from(photo, links))
    return max(groups, key=len)


def _middle(placed: dict[int, Array], shapes: list[tuple[int, ...]]) -> int:
    """The photo whose plane foreshortens the others least, and of several alike the most central."""
    sizes = xp.asarray([(shapes[photo][1], shapes[photo][0], 1) for photo in placed])
    corners = xp.asarray([[0, 1, 1, 0], [0, 0, 1, 1], [1, 1, 1, 1]]) * sizes[:, :, None]
    corners = xp.stack(list(placed.values())) @ corners
    stretches, offsets = [], []
    for matrix, size in zip(placed.values(), sizes, strict=True):
        seen = xp.linalg.inv(matrix) @ corners
        depths = seen[:, 2] / seen[:, 2, :1]
        near, far = xp.min(depths, axis=1), xp.max(depths, axis=1)
        stretches.append(xp.max(xp.where(near > 0, far / near, xp.inf)))
        offsets.append(
            xp.linalg.vector_norm(xp.mean(seen[:, :2] / seen[:, 2:], axis=(0, 2)) / size[:2] - 0.5)
        )
    return list(placed)[
        xp.argmin(xp.where(xp.asarray(stretches) <= 1.05 * min(stretches), xp.asarray(offsets), xp.inf))
    ]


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
    group = _largest_group(links, len(shapes))
    if apart := [photo for photo in range(len(shapes)) if photo not in group]:
        raise NoOverlap(apart)
    matrices = _chain_from(_middle(group, shapes), links)
    if len(links) < len(shapes):  # no loop to close
        return matrices
    return _adjust(matrices, links, model, max(max(shape[:2]) for shape in shapes))
