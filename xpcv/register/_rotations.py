"""The focal length and rotations of a camera that turned on the spot (Brown and Lowe, 2007), on the host."""

import math
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import host_namespace
from xpcv.fit._clouds import thinned
from xpcv.fit._levenberg_marquardt import Step, damped, levenberg_marquardt
from xpcv.geometry._matrices import apply_matrix, nearest_rotation, rotation_3d, solve
from xpcv.register._placement import Link, chain_from

xp = host_namespace

_MATCHES, _FEW_MATCHES = 500, 32  # of each pair: for the adjustment, and for its start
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


class _Matches(NamedTuple):
    """Those of L links, filled up to one length: the (2, L) photos and the (2, L, 2, N) centred pixels."""

    photos: Array
    offsets: Array
    is_real: Array  # (L, N)


def _side_by_side(links: list[Link]) -> _Matches:
    counts = xp.asarray([link.source.shape[0] for link in links])
    slots = xp.arange(counts.max())
    rows = slots * counts[:, None] // slots.size  # repeats are spread evenly
    offsets = [
        (link.source[each].T, link.destination[each].T) for link, each in zip(links, rows, strict=True)
    ]
    photos = xp.asarray([(link.first, link.second) for link in links]).T
    return _Matches(photos, xp.stack(offsets, axis=1), xp.diff(rows, axis=1, prepend=-1) > 0)


def _directions(offsets: Array, focal: float) -> Array:
    """`rays` for (..., 2, N) pixels, as (..., 3, N)."""
    x, y = offsets[..., 0, :], offsets[..., 1, :]
    scale = 1 / xp.sqrt(x * x + y * y + focal**2)
    return xp.stack([x * scale, y * scale, focal * scale], axis=-2)


def _turned(offsets: Array, focal: float) -> tuple[float, Array]:
    """How far a focal length misses when each pair turns as it likes, and those rotations."""
    before, after = _directions(offsets, focal)
    turns = nearest_rotation(after @ before.mT)
    return focal * abs(turns @ before - after).mean(), turns


def _world_rays(rig: Rig, matches: _Matches) -> Array:
    """(2, L, 3, N), as long as the focal length, so that matched rays differ by pixels."""
    return rig.focal * rig.rotations[matches.photos].mT @ _directions(matches.offsets, rig.focal)


def _lengths(seen: Array, softness: float = 0.0) -> Array:
    return xp.sqrt(((seen[0] - seen[1]) ** 2).sum(axis=1) + softness**2)


def _adjust(start: Rig, matches: _Matches, softness: float) -> Rig:
    """Misses beyond `softness` pixels count only by their length. The first photo stays."""
    size, count = 3 * start.rotations.shape[0] + 1, matches.photos.shape[1]
    slots = xp.concat(
        [*(3 * matches.photos[..., None] + xp.arange(3)), xp.full((count, 1), size - 1)], axis=1
    )

    def linearize(rig: Rig) -> tuple[float, Step[Rig]]:
        seen = _world_rays(rig, matches)
        zoomed, lengths = (
            _world_rays(rig._replace(focal=rig.focal * (1 + 1e-6)), matches),
            _lengths(seen, softness),
        )
        # For each link: the rates of both photos' turns and of the zoom, and then the misses.
        table = xp.zeros((count, 8, *seen.shape[2:]))
        for first, (x, y, z) in zip((0, 3), xp.moveaxis(xp.stack([seen[0], -seen[1]]), 2, 1), strict=True):
            table[:, first, 1], table[:, first + 1, 2], table[:, first + 2, 0] = z, x, y
            table[:, first, 2], table[:, first + 1, 0], table[:, first + 2, 1] = -y, -z, -x
        table[:, 7] = seen[0] - seen[1]
        table[:, 6] = (zoomed[0] - zoomed[1] - table[:, 7]) / 1e-6
        table = (table * xp.sqrt(matches.is_real / lengths)[:, None, None]).reshape(count, 8, -1)
        products, normal, gradient = table @ table.mT, xp.zeros((size, size)), xp.zeros(size)
        xp.add.at(normal, (slots[:, :, None], slots[:, None]), products[:, :7, :7])
        xp.add.at(gradient, slots, products[:, :7, 7])

        def step(damping: float) -> tuple[Rig, float]:
            amounts = -solve(damped(normal[3:, 3:], damping), gradient[3:])
            turns = rotation_3d(xp.concat([xp.zeros(3), amounts[:-1]]).reshape(-1, 3))
            trial = Rig(rig.focal * float(xp.exp(amounts[-1].clip(-0.5, 0.5))), rig.rotations @ turns)
            return trial, float(_lengths(_world_rays(trial, matches), softness)[matches.is_real].sum())

        return float(lengths[matches.is_real].sum()), step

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
    matches = _side_by_side(links)
    few = matches.offsets[..., :: -(-matches.offsets.shape[-1] // _FEW_MATCHES)]
    focal = float(min(side * _FOCAL_LENGTHS, key=lambda each: _turned(few, each)[0]))
    turns = _turned(matches.offsets, focal)[1]
    placed = chain_from(0, [link._replace(matrix=turn) for link, turn in zip(links, turns, strict=True)])
    rig = Rig(focal, xp.stack([placed[photo].T for photo in range(len(shapes))]))
    # A ring's gap is first shared out. In the end only the keypoints' own noise counts by its square.
    for softness in (side / 10, side / 200, side / 2000):
        rig = _adjust(rig, matches, softness)
    if not xp.median(_lengths(_world_rays(rig, matches)), axis=1).max() < _MAX_MISS * side:
        return None
    return rig._replace(rotations=_leveled(rig.rotations))
