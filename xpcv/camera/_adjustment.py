"""Levenberg-Marquardt on one lens and many poses. Poses are eliminated, so cost is linear in them."""

from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import like, namespace
from xpcv.camera import _lens as lens
from xpcv.fit._estimator import finite
from xpcv.geometry._matrices import cross_matrix, identity, matrix_of, rotation_3d

PARAMETERS = ("fx", "fy", "cx", "cy", "skew", *lens.COEFFICIENTS)


class Views(NamedTuple):
    """(V, N, 3) points, (V, N, 2) pixels, and (V, N, 1) weights that are 0 where a view is padded."""

    points: Array
    pixels: Array
    weights: Array


class State(NamedTuple):
    """The values of `PARAMETERS`, and each view's rotation and translation."""

    inner: Array
    rotations: Array
    shifts: Array


def _image(views: Views, state: State) -> tuple[Array, ...]:
    turned = views.points @ state.rotations.mT
    seen = turned + state.shifts[:, None, :]
    x, y = seen[..., 0] / seen[..., 2], seen[..., 1] / seen[..., 2]
    return turned, seen[..., 2], x, y, *lens.distort(x, y, state.inner[5:])


def reprojection_errors(views: Views, state: State) -> Array:
    xp, (*_, u, v) = namespace(state.inner), _image(views, state)
    fx, fy, cx, cy, skew = xp.unstack(state.inner[:5])
    return views.weights * (xp.stack([fx * u + skew * v + cx, fy * v + cy], axis=-1) - views.pixels)


def _normal_equations(views: Views, state: State, free: Array) -> Array:
    """For each view, [J r]ᵀ [J r] over its turn, its shift, the free parameters and the residual."""
    xp, (turned, depth, x, y, u, v) = namespace(state.inner), _image(views, state)
    fx, fy, _, _, skew = xp.unstack(state.inner[:5])
    sensor, r2, zero, one = matrix_of([[fx, skew], [0 * fx, fy]]), x * x + y * y, 0 * x, 0 * x + 1
    xx, xy, yy = lens.distortion_slopes(x, y, state.inner[5:])
    by_shift = (
        sensor @ matrix_of([[xx, xy, -xx * x - xy * y], [xy, yy, -xy * x - yy * y]]) / depth[..., None, None]
    )
    by_sensor = matrix_of([[u, zero, one, zero, v], [zero, v, zero, one, zero]])
    by_lens = sensor @ matrix_of(
        [
            [x * r2, x * r2**2, 2 * x * y, r2 + 2 * x * x, x * r2**3],
            [y * r2, y * r2**2, r2 + 2 * y * y, 2 * x * y, y * r2**3],
        ]
    )
    by_inner = xp.take(xp.concat([by_sensor, by_lens], axis=-1), free, axis=-1)
    slopes = views.weights[..., None] * xp.concat(
        [-by_shift @ cross_matrix(turned), by_shift, by_inner], axis=-1
    )
    rows = xp.concat([slopes, reprojection_errors(views, state)[..., None]], axis=-1)
    rows = xp.reshape(rows, (rows.shape[0], -1, rows.shape[-1]))
    return finite(rows.mT @ rows)


def _eliminate_poses(normal: Array, damping: float) -> tuple[Array, Array]:
    """The Schur complement, and how each pose answers to the other columns."""
    xp = namespace(normal)
    normal = normal + identity(normal.shape[-1], normal) * (damping * normal + 1e-30)
    answers = xp.linalg.solve(normal[:, :6, :6], normal[:, :6, 6:])
    return xp.sum(normal[:, 6:, 6:] - normal[:, 6:, :6] @ answers, axis=0), answers


def adjust(views: Views, state: State, names: list[str]) -> tuple[State, Array]:
    """The state with the least squared error, and the named parameters' covariance under unit noise."""
    xp, free = namespace(state.inner), like([PARAMETERS.index(name) for name in names], state.inner)
    spread = xp.take(identity(len(PARAMETERS), state.inner), free, axis=0)
    error, damping = float(xp.sum(reprojection_errors(views, state) ** 2)), 1e-3
    normal = _normal_equations(views, state, free)
    for _ in range(60):
        reduced, answers = _eliminate_poses(normal, damping)
        change = -xp.linalg.solve(reduced[:-1, :-1], reduced[:-1, -1:])
        moves = -(answers[..., -1] + (answers[..., :-1] @ change)[..., 0])
        trial = State(
            state.inner + change[:, 0] @ spread,
            rotation_3d(moves[:, :3]) @ state.rotations,
            state.shifts + moves[:, 3:],
        )
        lower = float(xp.sum(reprojection_errors(views, trial) ** 2))
        if lower < error:
            state, error, gain, damping = trial, lower, error - lower, max(damping / 10, 1e-12)
            normal = _normal_equations(views, state, free)
            if gain < 1e-12 * error + 1e-22:
                break
        elif (damping := 10 * damping) > 1e6:
            break
    return state, xp.linalg.inv(_eliminate_poses(normal, 1e-13)[0][:-1, :-1])
