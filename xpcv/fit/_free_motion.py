"""Whether aligned clouds determine their transform, or fit as well after sliding or turning."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import like, namespace, to_numpy
from xpcv.fit._clouds import ANY_DISTANCE, Cloud
from xpcv.fit._icp_loop import IcpRun, flat_generators, plane_jacobian
from xpcv.fit._levenberg_marquardt import damped
from xpcv.fit._normalization import EXTENT
from xpcv.geometry._homogeneous import with_ones
from xpcv.geometry._matrices import affine_matrix, cayley, fix_sign

# Below this fraction of the gap between the target's points, the typical distance shows that the clouds hold
# the very same points. Unrelated samples of a surface come nearer than those of a volume.
_SAME_POINTS_ON_SURFACE, _SAME_POINTS = 0.1, 0.3
# A surface surely resists a motion that has this fraction of its square along the normals.
_RESISTED = 0.04
# The trial motion is this many spacings or typical distances long, or this long, whichever is most.
_SPACINGS, _TYPICAL_DISTANCES, _MIN_LENGTH = 2.0, 4.0, 0.1 * EXTENT
# Points have left the surface beyond these multiples of their median offset: many a little way, or a few far.
# Below this fraction of the motion's length, offsets may come from errors in its direction.
_DEPARTURES, _MIN_DEPARTURE = (2.0, 8.0), 0.01
_SIGMAS = 4.0
# Any motion carries some points off the target's edge, so those near its points must fall by this fraction.
_MIN_LOSS = 0.5
# A far ring that crosses a floor and climbs a wall passes for a surface, as may this fraction of a scan.
_MIN_SCAN_LOSS = 0.05


class Contact(NamedTuple):
    """On the host: moved points, their nearest targets' normals, and the distances in all and along those."""

    points: Array
    normals: Array
    distances: Array
    offsets: Array


def _weak_motions(
    points: Array, normals: Array, generality: int, max_fraction: float
) -> Iterator[tuple[Array, str]]:
    """The shift, and then the general motion, that move host points least along their normals.

    Each is a sum of generators of unit length, with its name. It comes only if under `max_fraction` of its
    square lies along the normals.
    """
    xp, (count, size) = namespace(points), points.shape
    center, flat = points.sum(axis=0) / count, flat_generators(points, generality, size)
    points, changes = points - center, flat.reshape(-1, size + 1, size + 1)
    jacobian, homogeneous = plane_jacobian(points, normals, flat), with_ones(points)
    along_normals = jacobian.T @ jacobian / count
    lengths = (changes @ (homogeneous.T @ homogeneous / count)).reshape(flat.shape) @ flat.T
    if xp.linalg.eigvalsh(along_normals - max_fraction * lengths)[0] > 0:
        return

    fractions, directions = xp.linalg.eigh(along_normals[:size, :size])
    if fractions[0] < max_fraction:
        direction = ", ".join(f"{each + 0:g}" for each in fix_sign(directions[:, 0]).round(1).tolist())
        yield xp.tensordot(directions[:, 0], changes[:size], axes=1), f"slide along ({direction})"
    if generality:
        whitening = xp.linalg.inv(xp.linalg.cholesky(damped(lengths, 1e-9)))
        weakest = xp.linalg.eigh(whitening @ along_normals @ whitening.T)[1][:, 0] @ whitening
        there, back = (affine_matrix(xp.eye(size), shift) for shift in (center, -center))
        yield (
            there @ xp.tensordot(weakest, changes, axes=1) @ back,
            "turn" if generality < 2 else "turn or stretch",
        )


def _is_worse(before: Array, after: Array, tolerance: float, min_loss: float = 0.0) -> bool:
    """McNemar's test: whether more points leave the tolerance than chance allows, given those that enter."""
    lost = int(((before < tolerance) & (after >= tolerance)).sum())
    gained = int(((before >= tolerance) & (after < tolerance)).sum())
    return lost - gained > max(_SIGMAS * math.sqrt(lost + gained), min_loss * int((before < tolerance).sum()))


def _leaves_surface(
    before: Contact, after: Contact, spacing: float, min_tolerance: float, min_loss: float
) -> bool:
    """Whether points move off the surface. Those that lie beyond its edge at either time say nothing."""
    xp = namespace(before.points)
    beside = [
        xp.sqrt(distances**2 - offsets**2) > xp.maximum(offsets, spacing)
        for _, _, distances, offsets in (before, after)
    ]
    counted = ~(beside[0] | beside[1])
    offsets = before.offsets[counted], after.offsets[counted]
    median = float(xp.median(offsets[0])) if xp.any(counted) else 0.0
    return any(_is_worse(*offsets, max(factor * median, min_tolerance), min_loss) for factor in _DEPARTURES)


def measure_contact(source: Array, target: Cloud, matrix: Array, radius: float = ANY_DISTANCE) -> Contact:
    moved, rows, distances = target.match(source, matrix, radius)
    normals, offsets = target.offsets(moved, rows)
    return Contact(*to_numpy((moved, normals, distances, namespace(offsets).abs(offsets))))


def holds_same_points(target: Cloud, run: IcpRun) -> bool:
    _, _, is_surface, gap, *_ = target.statistics
    return run.typical <= (_SAME_POINTS_ON_SURFACE if is_surface else _SAME_POINTS) * gap


def find_free_motion(source: Array, target: Cloud, run: IcpRun, points: Array, normals: Array) -> str | None:
    """The name of a motion after which `source` fits as well, given inliers and normals on the host."""
    spacing, _, is_surface, *_ = target.statistics
    # A scanner's pattern matches itself where the scanner seems not to have moved.
    trusts_points = not target.cell or math.hypot(*to_numpy(run.matrix)[:-1, -1].tolist()) > spacing
    if trusts_points and holds_same_points(target, run):
        return None
    length = max(_SPACINGS * spacing, _TYPICAL_DISTANCES * run.typical, _MIN_LENGTH)
    # Where a scan's rings coincided, a motion within the surface shows every error of its normals.
    is_scan = target.cell > 0 and target.statistics.is_scan
    min_departure = max(_MIN_DEPARTURE * length, target.cell * is_scan)
    for change, name in _weak_motions(
        points, normals, run.model.generality, _RESISTED if is_surface and not target.cell else 1.0
    ):
        trial = like(cayley(length * change), source) @ run.matrix
        before, after = measure_contact(source, target, run.matrix), measure_contact(source, target, trial)
        leaves_points = not target.cell and _is_worse(
            before.distances, after.distances, 2 * run.typical, _MIN_LOSS
        )
        if not leaves_points and not _leaves_surface(
            before, after, spacing, min_departure, _MIN_SCAN_LOSS * is_scan
        ):
            return name
    return None
