"""Whether aligned clouds determine their transform, or fit as well after sliding or turning."""

import math
from typing import TypeAlias

from xpcv._typing import Array
from xpcv.backend.arrays import like, namespace, to_numpy
from xpcv.backend.primitives import gather, true_positions
from xpcv.fit._clouds import Cloud, thinned
from xpcv.fit._icp_loop import IcpRun, flat_generators, plane_jacobian
from xpcv.fit._normalization import EXTENT
from xpcv.geometry._homogeneous import with_ones
from xpcv.geometry._matrices import affine_matrix, cayley, fix_sign, identity

# On the host: each point's distance from the target's nearest, and its offset along that one's normal.
Misfit: TypeAlias = tuple[Array, Array]

# Below this fraction of the gap between the target's points, the typical distance shows that the clouds hold
# the very same points. Unrelated samples of a surface come nearer than those of a volume.
_SAME_POINTS_ON_SURFACE, _SAME_POINTS = 0.1, 0.3
_SAMPLE = 256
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


def _weakest_motions(points: Array, normals: Array, generality: int) -> list[tuple[float, Array, str]]:
    """The shift and the general motion of unit length that move host points least along their normals.

    Each comes as that fraction of its square, a sum of generators, and its name.
    """
    xp, (count, size) = namespace(points), points.shape
    center, unit = points.mean(axis=0), identity(size, points)
    flat, points = flat_generators(points, generality, size), points - center
    jacobian, changes = plane_jacobian(points, normals, flat), flat.reshape(-1, size + 1, size + 1)
    moves = (changes @ with_ones(points).T).reshape(flat.shape[0], -1)
    along_normals, lengths = jacobian.T @ jacobian / count, moves @ moves.T / count
    whitening = xp.linalg.inv(xp.linalg.cholesky(lengths + 1e-12 * identity(flat.shape[0], points)))
    values, vectors = xp.linalg.eigh(whitening @ along_normals @ whitening.T)
    change = xp.tensordot(vectors[:, 0] @ whitening, changes, axes=1)
    change = affine_matrix(unit, center) @ change @ affine_matrix(unit, -center)
    fractions, directions = xp.linalg.eigh(along_normals[:size, :size])
    direction = ", ".join(f"{each + 0:g}" for each in fix_sign(directions[:, 0]).round(2).tolist())
    return [
        (
            float(fractions[0]),
            xp.tensordot(directions[:, 0], changes[:size], axes=1),
            f"slide along ({direction})",
        ),
        (float(values[0]), change, "turn" if generality < 2 else "turn or stretch"),
    ]


def _is_worse(before: Array, after: Array, tolerance: float, min_loss: float = 0.0) -> bool:
    """McNemar's test: whether more points leave the tolerance than chance allows, given those that enter."""
    lost = int(((before < tolerance) & (after >= tolerance)).sum())
    gained = int(((before >= tolerance) & (after < tolerance)).sum())
    return lost - gained > max(_SIGMAS * math.sqrt(lost + gained), min_loss * int((before < tolerance).sum()))


def _leaves_surface(before: Misfit, after: Misfit, spacing: float, min_tolerance: float) -> bool:
    """Whether points move off the surface. Those that lie beyond its edge at either time say nothing."""
    xp = namespace(before[0])
    beside = [
        xp.sqrt(distances**2 - offsets**2) > xp.maximum(offsets, spacing)
        for distances, offsets in (before, after)
    ]
    counted = ~(beside[0] | beside[1])
    offsets = before[1][counted], after[1][counted]
    median = float(xp.median(offsets[0])) if xp.any(counted) else 0.0
    return any(_is_worse(*offsets, max(factor * median, min_tolerance)) for factor in _DEPARTURES)


def find_free_motion(
    source: Array, target: Cloud, run: IcpRun, moved: Array, rows: Array, near: Array
) -> str | None:
    """The name of a motion after which the `source`, now `moved` onto `rows`, fits the target as well."""
    xp, (spacing, _, is_surface, gap, _) = namespace(source), target.statistics
    if run.typical <= (_SAME_POINTS_ON_SURFACE if is_surface else _SAME_POINTS) * gap:
        return None
    sample = thinned(true_positions(near), _SAMPLE)
    points = gather(moved, sample)
    normals = target.offsets(points, gather(rows, sample))[0]
    length = max(_SPACINGS * spacing, _TYPICAL_DISTANCES * run.typical, _MIN_LENGTH)

    def misfit(matrix: Array) -> Misfit:
        moved, rows, distances = target.match(source, matrix)
        return to_numpy((distances, xp.abs(target.offsets(moved, rows)[1])))

    before = None
    for fraction, change, name in _weakest_motions(*to_numpy((points, normals)), run.model.generality):
        if fraction > _RESISTED and is_surface:
            continue
        before = before or misfit(run.matrix)
        after = misfit(like(cayley(length * change), source) @ run.matrix)
        leaves_points = _is_worse(before[0], after[0], 2 * run.typical, _MIN_LOSS)
        if not leaves_points and not _leaves_surface(before, after, spacing, _MIN_DEPARTURE * length):
            return name
    return None
