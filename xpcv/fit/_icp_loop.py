"""The loop of ICP: match, weigh, step."""

import dataclasses
import functools
import math
from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import device, like, namespace, to_numpy
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import gather
from xpcv.fit._clouds import ANY_DISTANCE, Cloud, thinned
from xpcv.fit._estimator import finite
from xpcv.fit._losses import LOSSES
from xpcv.fit._problem import transform_estimator
from xpcv.geometry._homogeneous import with_ones
from xpcv.geometry._matrices import apply_matrix, identity, trusted

# The loss's scale settles at this multiple of the distance that this share of the points is within. It
# falls there gradually, so that far parts can pull before they are written off.
_SCALE_FACTOR, _QUANTILE, _COOLING = 3.0, 0.3, 0.6
# Matches beyond this many scales would weigh next to nothing, and are not sought.
_REACH = 3.0
_SPARSE_POWER = 0.4
_PROBES = 32
# Few points can swap matches for ever, and the steps then swing to and fro.
_MOST_TURNS = 6
_MOST_REPEATS, _POINT_REST = 4, 0.002


@functools.cache
def _generators(generality: int, size: int) -> list[list[float]]:
    """For each way that a transform can change, the entries of its matrix that move, flattened."""

    def moving(*entries: tuple[int, int, float]) -> list[float]:
        flat = {row * (size + 1) + column: value for row, column, value in entries}
        return [flat.get(index, 0.0) for index in range((size + 1) ** 2)]

    axes = range(size)
    shifts = [moving((axis, size, 1.0)) for axis in axes]
    turns = [moving((i, j, -1.0), (j, i, 1.0)) for i in axes for j in range(i + 1, size)]
    linear = [moving((i, j, 1.0)) for i in axes for j in axes]
    return shifts + ([], turns, [*turns, moving(*((axis, axis, 1.0) for axis in axes))], linear)[generality]


def _weigh(distances: Array, loss: str, scale: float, reach: float = math.inf) -> Array:
    xp, squared = namespace(distances), (distances / scale) ** 2
    if loss == "sparse":  # the p-norm of Bouaziz, Tagliasacchi and Pauly (2013), smoothed at zero
        weights = (1 + 100 * squared) ** (_SPARSE_POWER / 2 - 1)
    else:
        weights = xp.ones_like(squared) if loss == "squared" else LOSSES[loss].weight(squared)
    return xp.where(distances < reach, weights, 0.0)


@op("icp_loop")
def step_onto_planes(
    moved: Array,
    rows: Array,
    distances: Array,
    targets: Array,
    normals: Array,
    owners: Array,
    ways: Array,
    loss: str,
    scale: float,
    reach: float,
) -> Array:
    """The matrix that best closes the gaps to `targets[rows]` along their normals; NaN if they can slide.

    Rough patches, such as those of stray points, have no true normal and would only hold the step back.
    """
    xp, (count, size) = namespace(moved), moved.shape
    patches = gather(normals, gather(owners, rows))
    normals, roughness = patches[:, :size], patches[:, size]
    misses = xp.sum(normals * (gather(targets, rows) - moved), axis=1)
    weights = (
        _weigh(distances, loss, scale, reach)
        * _weigh(misses, loss, scale / 2)
        / (1 + (10 * roughness) ** 2) ** 2
    )
    slopes = (
        xp.reshape(normals[:, :, None] * with_ones(moved)[:, None, :], (count, -1)) @ ways[:, : -size - 1].mT
    )
    weighted = weights * slopes.mT
    values, vectors = xp.linalg.eigh(finite(weighted @ slopes))
    amounts = vectors @ (weighted @ misses @ vectors / xp.where(values > 1e-10 * values[-1], values, xp.nan))
    # Cayley's transform makes an exact rotation of an infinitesimal one.
    half, unit = xp.reshape(amounts @ ways, (size + 1, size + 1)) / 2, identity(size + 1, moved)
    return xp.linalg.solve(unit - finite(half), unit + half)


@op("icp_loop")
def probe_motion(moved: Array, step: Array, before: Array) -> tuple[Array, Array]:
    """How a step moves `_PROBES` of the points, and the mean products of that and the motion `before`.

    The products are this motion's with itself, with the earlier one, and the earlier one's with itself.
    """
    xp = namespace(moved)
    probes = gather(moved, xp.arange(_PROBES, device=device(moved)) * moved.shape[0] // _PROBES)
    motion = apply_matrix(step, probes) - probes
    products = xp.stack([motion * motion, motion * before, before * before])
    return motion, xp.sum(products, axis=(1, 2)) / _PROBES


def _steps_ahead(squared: float, along: float, earlier: float, taken: int, planar: bool) -> float:
    """How many steps like this one lie ahead, by `probe_motion`, if the last was `taken` so many times.

    Wrong matches hold steps short even when there is far to go, so those that keep their direction are
    repeated (after Besl and McKay). Steps onto planes shrink in proportion to what is left.
    """
    if not along > 0.95 * math.sqrt(squared * earlier):
        return 1
    return min(taken / max(1 - along / earlier, 1e-3) if planar else 2 * taken, _MOST_REPEATS)


@dataclasses.dataclass
class Alignment:
    """One run, in the target's frame. `typical` is the nearer points' distance, or NaN once it fails."""

    model: Any
    loss: str
    limit: float
    matrix: Array
    scale: float = math.inf
    typical: float = math.inf
    iterations: int = 0

    def _onto_points(self, moved: Array, matched: Array, weights: Array) -> Array:
        estimator, xp = transform_estimator(self.model, moved.shape[1]), namespace(moved)
        solved = estimator.solve(xp.concat([moved, matched], axis=1)[None, ...], weights[None, :])
        return estimator.matrices(solved[0, :])

    def _pairs(self, source: Array, target: Cloud, reverse: Cloud | None, reach: float) -> tuple[Array, ...]:
        """Moved source points, the target rows that they match, and their distances."""
        xp, (moved, rows, distances) = namespace(source), target.match(source, self.matrix, reach)
        if reverse is None:
            return moved, rows, distances
        wanted = thinned(
            xp.arange(target.points.shape[0], dtype=rows.dtype, device=device(rows)), source.shape[0]
        )
        ends, backward = gather(target.points, wanted), trusted(self.model, matrix=self.matrix).inverse.matrix
        starts = apply_matrix(self.matrix, gather(reverse.points, reverse.match(ends, backward)[1]))
        back = xp.linalg.vector_norm(starts - ends, axis=1)
        return xp.concat([moved, starts]), xp.concat([rows, wanted]), xp.concat([distances, back])

    def run(
        self, source: Array, target: Cloud, reverse: Cloud | None, planar: bool, most: int, rest: float
    ) -> None:
        """Iterate until the points move by less than the share `rest` of the typical distance."""
        xp, levels_off = namespace(source), self.loss not in ("huber", "squared")
        ways = like(_generators(min(self.model.generality, 3), source.shape[1]), source)
        motion, repeats, turns = (
            xp.zeros((_PROBES, source.shape[1]), dtype=xp.float64, device=device(source)),
            1,
            0,
        )
        for done in range(0 if math.isnan(self.typical) else most):
            reach = min(self.limit, _REACH * self.scale if levels_off else math.inf, ANY_DISTANCE)
            moved, rows, distances = self._pairs(source, target, reverse, reach)
            self.typical = float(xp.sort(distances, stable=False)[int(_QUANTILE * distances.shape[0])])
            wanted = max(_SCALE_FACTOR * self.typical, 1.5 * target.texture.spacing * planar, 1e-9)
            cooled = (
                _SCALE_FACTOR * float(xp.mean(distances)) if math.isinf(self.scale) else _COOLING * self.scale
            )
            self.scale, settled = max(wanted, cooled), cooled <= max(wanted, 1e-3 * target.texture.spacing)
            how = self.loss, self.scale, reach
            if planar:
                normals, owners = target.normals
                step = step_onto_planes(moved, rows, distances, target.points, normals, owners, ways, *how)
            else:
                step = self._onto_points(moved, gather(target.points, rows), _weigh(distances, *how))
            motion, products = probe_motion(moved, step, motion)
            squared, along, earlier = to_numpy(products).tolist()
            self.iterations += 1
            if not squared < 1e30:
                self.typical = math.nan
                return
            ahead = _steps_ahead(squared, along, earlier, repeats, planar)
            repeats, turns = round(ahead), turns + (planar and settled and along < 0)
            self.matrix = (xp.linalg.matrix_power(step, repeats) if repeats > 1 else step) @ self.matrix
            # A first step does not show how many like it would follow.
            to_go = math.sqrt(squared) * ((ahead if done else _MOST_REPEATS) if planar else 1)
            if turns == _MOST_TURNS or (
                settled and to_go <= (rest if planar else _POINT_REST) * self.typical + 1e-12
            ):
                return
