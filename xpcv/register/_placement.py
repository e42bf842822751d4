"""Where each photo of a panorama lies. The matches between photos are few, and are solved for on the host."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from xpcv._typing import Array, Progress, Rng
from xpcv.backend.arrays import host_namespace, is_host, like, namespace, to_numpy
from xpcv.backend.checks import FitError
from xpcv.backend.primitives import thin_product
from xpcv.backend.progress import track
from xpcv.backend.threads import side_by_side
from xpcv.cluster._nearest import nearest
from xpcv.features import Keypoints
from xpcv.fit._clouds import thinned
from xpcv.fit._levenberg_marquardt import Step, damped, levenberg_marquardt
from xpcv.geometry import Transform, to_homogeneous
from xpcv.geometry._matrices import cayley, generators, invert, solve
from xpcv.register._align import View, align_views, match_keypoints

xp = host_namespace
# For each photo, its matrix to one of them.
Placement: TypeAlias = dict[int, Array]

_NEIGHBORS = 6  # tried for each photo (Brown and Lowe, 2007)
# Pairs are screened on so many keypoints and principal axes of their descriptors, with this ratio test.
_SCREENING_KEYPOINTS, _SCREENING_AXES, _SCREENING_RATIO = 1000, 24, 0.65
_DEVIATIONS = 2.5  # beyond chance, for a pair to be tried whatever the other links say
_GRID = xp.indices((17, 17)).reshape(2, -1) / 16
# Stretches within this factor are alike, and offsets within this fraction of a photo's size are ties.
_LIKE_STRETCH, _TIED_OFFSET = 1.05, 0.02


class NoOverlap(FitError):
    """Some images do not join the rest.

    Attributes
    ----------
    photos : list of int
        Their indices.
    hint : str
        The end of the message, which gives the likely cause if one is known.
    """

    def __init__(self, photos: list[int], hint: str = "") -> None:
        super().__init__(photos)
        self.photos, self.hint = photos, hint

    def __str__(self) -> str:
        return f"no overlap with the other images was found for those at {self.photos}{self.hint}"


class Link(NamedTuple):
    """Two photos that overlap: the matrix from the first to the second, and their (N, 2) inliers."""

    first: int
    second: int
    matrix: Array
    source: Array
    destination: Array
    # Both sides of all the matches of keypoints, right or wrong, if the link came from those.
    matched: tuple[Array, ...] = ()


def _screen(keypoints: list[Keypoints]) -> Array:
    """For each pair of photos, about how many of their strongest keypoints match, as a host table."""
    space, votes = namespace(keypoints[0].descriptors), xp.zeros((len(keypoints),) * 2)
    few = [each[:_SCREENING_KEYPOINTS].descriptors for each in keypoints]
    sample = thinned(space.concat(few), 4 * _SCREENING_KEYPOINTS)
    if sample.shape[0] == 0:
        return votes
    sample = sample - space.mean(sample, axis=0)
    axes = like(xp.linalg.eigh(to_numpy(sample.T @ sample))[1][:, -_SCREENING_AXES:], sample)
    few = [thin_product(each, axes) for each in few]
    halves = [each[: min(each.shape[0], _SCREENING_KEYPOINTS // 2), :] for each in few]
    queries, owners = space.concat(halves), xp.repeat(xp.arange(len(few)), [each.shape[0] for each in halves])
    for photo, references in enumerate(few):
        if references.shape[0] > 1 and (earlier := int(xp.searchsorted(owners, photo))):
            partners, squares = to_numpy(nearest(queries[:earlier, :], references, 2))
            kept = squares[:, 0] < _SCREENING_RATIO**2 * squares[:, 1]
            # A keypoint that many others take for their partner counts once.
            distinct = xp.unique(owners[:earlier][kept] * _SCREENING_KEYPOINTS + partners[kept, 0])
            votes[:photo, photo] = xp.bincount(distinct // _SCREENING_KEYPOINTS, minlength=photo)
    return votes


def _lie_apart(first: int, second: int, links: list[Link], views: list[View]) -> bool:
    """Whether `links` join two photos already, but not so that they overlap."""
    placed, frontier = {second: xp.eye(3)}, [second]
    for photo in frontier:  # by the fewest steps, since errors grow quickly along a chain
        for link in links:
            other = link.first + link.second - photo
            if photo in link[:2] and other not in placed:
                placed[other] = placed[photo] @ (link.matrix if link.first == other else invert(link.matrix))
                frontier.append(other)
    if first not in placed:
        return False
    own, size = (xp.asarray(views[photo].image.shape[1::-1])[:, None] for photo in (first, second))
    seen = xp.sign(xp.linalg.det(placed[first])) * placed[first] @ to_homogeneous((_GRID * own).T).T
    return not ((seen[:2] > 0) & (seen[:2] < size * seen[2])).all(axis=0).any()


def find_links(views: list[View], model: type[Transform], rng: Rng, progress: Progress) -> list[Link]:
    pairs, links = list(itertools.combinations(range(len(views)), 2)), list[Link]()
    doubtful: set[tuple[int, int]] = set()
    if len(views) > _NEIGHBORS + 1:
        votes = _screen([view.keypoints for view in views])
        # Most pairs do not overlap, so the median is what chance gives.
        chance = xp.median([votes[pair] for pair in pairs])
        pairs.sort(key=lambda pair: -float(votes[pair]))
        best = {each for photo in range(len(views)) for each in [x for x in pairs if photo in x][:_NEIGHBORS]}
        pairs = [pair for pair in pairs if pair in best]
        doubtful = {pair for pair in pairs if votes[pair] <= chance + _DEVIATIONS * xp.sqrt(chance + 1)}

    def link(pair: tuple[int, int]) -> Link | None:
        first, second = (views[photo] for photo in pair)
        matches = match_keypoints(first.keypoints, second.keypoints)
        found, matched = to_numpy((align_views(first, second, model, None, rng, matches), matches[:2]))
        if not found:
            return None
        return Link(
            *pair, found.model.matrix, found.source[found.inliers], found.destination[found.inliers], matched
        )

    # The doubtful pairs come last. A generator's draws must keep their order.
    shares = is_host(views[0].image) and isinstance(rng, int)
    likely = side_by_side(link, [pair for pair in pairs if pair not in doubtful], worthwhile=shares)
    for pair in track(pairs, "Matching", progress):
        if pair in doubtful and _lie_apart(*pair, links, views):
            continue
        if found := link(pair) if pair in doubtful else next(likely):
            links.append(found)
    return sorted(links, key=lambda link: link[:2])


def chain_from(root: int, links: list[Link]) -> Placement:
    """For each photo that the strongest links lead to, its matrix to `root`."""
    placed = {root: xp.eye(3)}
    while crossing := [link for link in links if (link.first in placed) != (link.second in placed)]:
        link = max(crossing, key=lambda link: link.source.shape[0])
        if link.second in placed:
            placed[link.first] = placed[link.second] @ link.matrix
        else:
            placed[link.second] = placed[link.first] @ xp.linalg.inv(link.matrix)
    return placed


def groups_of(links: list[Link], count: int) -> list[Placement]:
    groups: list[Placement] = []
    for photo in range(count):
        if not any(photo in group for group in groups):
            groups.append(chain_from(photo, links))
    return groups


def _middle(placed: Placement, shapes: list[tuple[int, ...]]) -> int:
    """The photo whose plane foreshortens the others least; of several alike, the most central or first."""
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
    alike = xp.asarray(stretches) <= _LIKE_STRETCH * min(stretches)
    candidates = {photo: offset for photo, offset, kept in zip(placed, offsets, alike, strict=True) if kept}
    return min(
        photo for photo, offset in candidates.items() if offset <= min(candidates.values()) + _TIED_OFFSET
    )


def _adjust(start: Placement, links: list[Link], model: type[Transform], size: float) -> Placement:
    """Minimise all the links' transfer errors, so that loops close. The first photo stays."""
    scaling = xp.asarray([size, size, 1.0])
    changes = generators(model.generality, 2) * scaling[:, None] / scaling
    count, sources = changes.shape[0], [to_homogeneous(link.source).T for link in links]
    slots = {photo: slice(index * count, (index + 1) * count) for index, photo in enumerate(start)}

    def transfer(matrices: Placement) -> Iterator[tuple[Array, Array, Array]]:
        """For each link: its matrix, its (3, N) moved points, and their residuals."""
        for link, source in zip(links, sources, strict=True):
            between = invert(matrices[link.second]) @ matrices[link.first]
            moved = between @ source
            yield between, moved, xp.reshape(moved[:2] / moved[2] - link.destination.T, (-1,))

    def linearize(matrices: Placement) -> tuple[float, Step[Placement]]:
        normal, gradient, cost = xp.zeros((count * len(slots),) * 2), xp.zeros(count * len(slots)), 0.0
        for link, source, (between, moved, residuals) in zip(links, sources, transfer(matrices), strict=True):
            rates = {link.first: between @ changes @ source, link.second: -changes @ moved}
            jacobians = {
                photo: xp.reshape((rate[:, :2] - moved[:2] / moved[2] * rate[:, 2:]) / moved[2], (count, -1))
                for photo, rate in rates.items()
            }
            for photo, jacobian in jacobians.items():
                gradient[slots[photo]] += jacobian @ residuals
                for other in jacobians:
                    normal[slots[photo], slots[other]] += jacobian @ jacobians[other].T
            cost += float(residuals @ residuals)

        def step(damping: float) -> tuple[Placement, float]:
            amounts = -solve(damped(normal[count:, count:], damping), gradient[count:])
            moves = cayley(
                xp.tensordot(xp.reshape(xp.concat([xp.zeros(count), amounts]), (-1, count)), changes, axes=1)
            )
            trial = {photo: matrices[photo] @ move for photo, move in zip(slots, moves, strict=True)}
            return trial, sum(float(residuals @ residuals) for *_, residuals in transfer(trial))

        return cost, step

    return levenberg_marquardt(linearize, start, damping=1e-9, tolerance=1e-9)[0]


def place_photos(links: list[Link], shapes: list[tuple[int, ...]], model: type[Transform]) -> Placement:
    """Each photo's matrix to the middle one, which comes first. Every later photo overlaps an earlier one."""
    matrices = chain_from(_middle(chain_from(0, links), shapes), links)
    if len(links) < len(shapes):  # no loop to close
        return matrices
    return _adjust(matrices, links, model, max(max(shape[:2]) for shape in shapes))
