"""The loop of ICP: match, weigh, step."""

import dataclasses
import math
from typing import Literal, NamedTuple, TypeAlias

from xpcv._typing import Array
from xpcv.backend.arrays import device, like, namespace, to_numpy
from xpcv.backend.constants import cached_on_device
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import gather
from xpcv.fit._clouds import ANY_DISTANCE, Cloud, thinned
from xpcv.fit._estimator import finite
from xpcv.fit._losses import LOSSES, LossName
from xpcv.fit._problem import transform_estimator
from xpcv.fit._weighted import solve_weighted
from xpcv.geometry import Transform
from xpcv.geometry._homogeneous import with_ones
from xpcv.geometry._matrices import apply_matrix, cayley, generators, trusted

IcpLoss: TypeAlias = LossName | Literal["sparse", "squared"]

# The typical distance is the one that this fraction of the points is within.
_QUANTILE = 0.3
# The loss's scale settles at so many typical distances.
# It falls there by this factor an iteration, so that far parts can pull before they are written off.
SCALE_FACTOR, _COOLING = 3.0, 0.6
# In spacings, the scale below which an exact copy has settled.
_SETTLED_SCALE = 1e-3
# Matches beyond this many scales would weigh next to nothing, and are not sought.
_SEARCH_RADIUS = 3.0
# In a step onto planes: the loss's scale across the plane over that of the distance, and the roughness at
# which a patch's weight is a quarter. Rough patches, such as those of stray points, have no true normal.
_PLANE_SCALE, _ROUGHNESS_SCALE = 0.5, 0.1
# An eigenvalue of the normal equations this far below the largest means that the points can slide.
_MIN_PIVOT = 1e-10
_SPARSE_POWER, _SPARSE_SMOOTHING = 0.4, 0.1
_PROBES = 32
# Steps whose directions have a cosine above this are repeated, at most so many times.
_SAME_DIRECTION, _MAX_REPEATS = 0.95, 4
# Steps onto points creep, so they go on until they are this fraction of the typical distance.
_POINT_TOLERANCE = 0.002


@cached_on_device
def flat_generators(reference: Array, generality: int, size: int) -> Array:
    """Those up to affine ones, as rows."""
    return like(generators(min(generality, 3), size).reshape(-1, (size + 1) ** 2), reference)


def plane_jacobian(points: Array, normals: Array, generators: Array) -> Array:
    """(N, P): how fast each of the flat generators moves each point along its normal."""
    count, size = points.shape
    entries = namespace(points).reshape(normals[:, :, None] * with_ones(points)[:, None, :], (count, -1))
    return entries @ generators[:, : -size - 1].mT


def _weigh(distances: Array, loss: IcpLoss, scale: float, radius: float = math.inf) -> Array:
    xp, squared = namespace(distances), (distances / scale) ** 2
    if loss == "sparse":  # the p-norm of Bouaziz, Tagliasacchi and Pauly (2013), smoothed at zero
        weights = (1 + squared / _SPARSE_SMOOTHING**2) ** (_SPARSE_POWER / 2 - 1)
    else:
        weights = xp.ones_like(squared) if loss == "squared" else LOSSES[loss].weight(squared)
    return xp.where(distances < radius, weights, 0.0)


@op("icp_loop")
def step_onto_planes(
    moved: Array,
    rows: Array,
    distances: Array,
    targets: Array,
    normals: Array,
    owners: Array,
    generators: Array,
    loss: IcpLoss,
    scales: tuple[float, float, float],
    radius: float,
    min_pivot: float,
) -> Array:
    """The matrix that best closes the gaps to `targets[rows]` along their normals; NaN if they can slide.

    `scales` are those at which a match loses weight by its distance, its residual and its patch's roughness.
    """
    xp, size = namespace(moved), moved.shape[1]
    patches = gather(normals, gather(owners, rows))
    normals, roughness = patches[:, :size], patches[:, size]
    residuals = xp.sum(normals * (gather(targets, rows) - moved), axis=1)
    weights = _weigh(distances, loss, scales[0], radius) * _weigh(residuals, loss, scales[1])
    jacobian = plane_jacobian(moved, normals, generators)
    weighted = weights * _weigh(roughness, "geman_mcclure", scales[2]) * jacobian.mT
    values, vectors = xp.linalg.eigh(finite(weighted @ jacobian))
    values = xp.where(values > min_pivot * values[-1], values, xp.nan)
    amounts = vectors @ (weighted @ residuals @ vectors / values)
    return cayley(xp.reshape(amounts @ generators, (size + 1, size + 1)))


@op("icp_loop")
def probe_motion(moved: Array, step: Array, before: Array) -> tuple[Array, Array]:
    """How a step moves a few of the points, and the mean products of that and the motion `before`.

    The products are this motion's with itself, with the earlier one, and the earlier one's with itself.
    """
    xp, count = namespace(moved), before.shape[0]
    probes = gather(moved, xp.arange(count, device=device(moved)) * moved.shape[0] // count)
    motion = apply_matrix(step, probes) - probes
    products = xp.stack([motion * motion, motion * before, before * before])
    return motion, xp.sum(products, axis=(1, 2)) / count


def _steps_ahead(squared: float, along: float, earlier: float, taken: int, planar: bool) -> float:
    """How many steps like this one lie ahead, by `probe_motion`, if the last was `taken` so many times.

    Wrong matches hold steps short even when there is far to go, so those that keep their direction are
    repeated (after Besl and McKay). Steps onto planes shrink in proportion to what is left.
    """
    if not along > _SAME_DIRECTION * math.sqrt(squared * earlier):
        return 1
    return min(taken / max(1 - along / earlier, 1e-3) if planar else 2 * taken, _MAX_REPEATS)


class Stage(NamedTuple):
    """Source points and the target. A model that can shrink also matches in `reverse`, lest it collapse."""

    source: Array
    target: Cloud
    reverse: Cloud | None
    planar: bool


@dataclasses.dataclass
class IcpRun:
    """One run, in the target's normalised coordinates. The `typical` distance is NaN once it fails."""

    model: type[Transform]
    loss: IcpLoss
    max_distance: float
    matrix: Array
    scale: float = math.inf
    typical: float = math.inf
    iterations: int = 0
    min_scale: float = 1e-9

    def _match(self, stage: Stage, radius: float) -> tuple[Array, Array, Array]:
        """Moved source points, the target rows that they match, and their distances."""
        xp, (source, target, reverse, _) = namespace(stage.source), stage
        moved, rows, distances = target.match(source, self.matrix, radius)
        if reverse is None:
            return moved, rows, distances
        wanted = thinned(
            xp.arange(target.points.shape[0], dtype=rows.dtype, device=device(rows)), source.shape[0]
        )
        ends, backward = gather(target.points, wanted), trusted(self.model, matrix=self.matrix).inverse.matrix
        starts = apply_matrix(self.matrix, gather(reverse.points, reverse.match(ends, backward)[1]))
        back = xp.linalg.vector_norm(starts - ends, axis=1)
        return xp.concat([moved, starts]), xp.concat([rows, wanted]), xp.concat([distances, back])

    def _cool(self, stage: Stage, distances: Array) -> bool:
        """Lower the loss's scale, and say whether it has settled."""
        xp, spacing = namespace(distances), stage.target.statistics.spacing
        self.typical = float(xp.sort(distances, stable=False)[int(_QUANTILE * distances.shape[0])])
        wanted = max(SCALE_FACTOR * self.typical, self.min_scale)
        cooled = SCALE_FACTOR * float(xp.mean(distances)) if math.isinf(self.scale) else _COOLING * self.scale
        self.scale = max(wanted, cooled)
        return cooled <= max(wanted, _SETTLED_SCALE * spacing)

    def _step(self, stage: Stage, moved: Array, rows: Array, distances: Array, radius: float) -> Array:
        xp, target, size = namespace(moved), stage.target, moved.shape[1]
        if stage.planar:
            planes = target.points, *target.normals, flat_generators(moved, self.model.generality, size)
            scales = self.scale, _PLANE_SCALE * self.scale, _ROUGHNESS_SCALE
            return step_onto_planes(moved, rows, distances, *planes, self.loss, scales, radius, _MIN_PIVOT)
        estimator = transform_estimator(self.model, size)
        matches = xp.concat([moved, gather(target.points, rows)], axis=1)
        weights = _weigh(distances, self.loss, self.scale, radius)
        return estimator.matrices(solve_weighted(matches, estimator, weights)[0, :])

    def iterate(self, stage: Stage, until: int, tolerance: float) -> None:
        """Up to iteration `until`, or until the points have less than `tolerance` typical distances to go."""
        xp, planar, levels_off = namespace(stage.source), stage.planar, self.loss not in ("huber", "squared")
        motion = xp.zeros((_PROBES, stage.source.shape[1]), dtype=xp.float64, device=device(stage.source))
        repeats = 1
        for done in range(0 if math.isnan(self.typical) else until - self.iterations):
            radius = min(
                self.max_distance, _SEARCH_RADIUS * self.scale if levels_off else math.inf, ANY_DISTANCE
            )
            moved, rows, distances = self._match(stage, radius)
            settled = self._cool(stage, distances)
            step = self._step(stage, moved, rows, distances, radius)
            motion, products = probe_motion(moved, step, motion)
            squared, along, earlier = to_numpy(products).tolist()
            self.iterations += 1
            if not squared < 1e30:
                self.typical = math.nan
                return
            ahead = _steps_ahead(squared, along, earlier, repeats, planar)
            repeats = round(ahead)
            self.matrix = (xp.linalg.matrix_power(step, repeats) if repeats > 1 else step) @ self.matrix

            # A first step does not show how many like it would follow.
            to_go = math.sqrt(squared) * ((ahead if done else _MAX_REPEATS) if planar else 1)
            allowed = (tolerance if planar else _POINT_TOLERANCE) * self.typical + 1e-12
            if settled and to_go <= allowed:
                return
