"""Bundle adjustment of one lens and many poses. Poses are eliminated, so time is linear in their number."""

from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import like, namespace
from xpcv.backend.dispatch import op
from xpcv.camera import _lens as lens
from xpcv.fit._estimator import finite
from xpcv.fit._levenberg_marquardt import Step, damped, levenberg_marquardt
from xpcv.geometry._matrices import cross_matrix, identity, matrix_of, rotation_3d, solve

SENSOR = ("fx", "fy", "cx", "cy", "skew")


class Views(NamedTuple):
    """(V, N, 3) points, (V, N, 2) pixels, and (V, N, 1) weights that are 0 where a view is padded."""

    points: Array
    pixels: Array
    weights: Array


class CameraState(NamedTuple):
    """The values of `SENSOR` and the coefficients, and each view's rotation and translation."""

    inner: Array
    rotations: Array
    shifts: Array


def _image(views: Views, state: CameraState) -> tuple[Array, ...]:
    rotated = views.points @ state.rotations.mT
    seen = rotated + state.shifts[:, None, :]
    x, y = seen[..., 0] / seen[..., 2], seen[..., 1] / seen[..., 2]
    return rotated, seen[..., 2], x, y, *lens.distort(x, y, state.inner[5:])


def reprojection_errors(views: Views, state: CameraState) -> Array:
    xp, (*_, u, v) = namespace(state.inner), _image(views, state)
    fx, fy, cx, cy, skew = xp.unstack(state.inner[:5])
    return views.weights * (xp.stack([fx * u + skew * v + cx, fy * v + cy], axis=-1) - views.pixels)


@op("adjustment")
def normal_equations(
    points: Array, pixels: Array, weights: Array, inner: Array, rotations: Array, shifts: Array, free: Array
) -> Array:
    """For each view, [J r]ᵀ [J r] over its rotation, its shift, the free parameters and the residual."""
    views, state = Views(points, pixels, weights), CameraState(inner, rotations, shifts)
    xp, (rotated, depth, x, y, u, v) = namespace(state.inner), _image(views, state)
    fx, fy, _, _, skew = xp.unstack(state.inner[:5])
    sensor, zero, one = matrix_of([[fx, skew], [0 * fx, fy]]), 0 * x, 0 * x + 1
    xx, xy, yy = lens.distortion_jacobian(x, y, state.inner[5:])
    by_shift = (
        sensor @ matrix_of([[xx, xy, -xx * x - xy * y], [xy, yy, -xy * x - yy * y]]) / depth[..., None, None]
    )
    by_sensor = matrix_of([[u, zero, one, zero, v], [zero, v, zero, one, zero]])
    pairs = lens.by_coefficients(x, y, inner[5:], range(inner.shape[0] - 5))
    by_lens = sensor @ matrix_of([[pair[axis] for pair in pairs] for axis in range(2)])
    by_inner = xp.take(xp.concat([by_sensor, by_lens], axis=-1), free, axis=-1)
    jacobian = views.weights[..., None] * xp.concat(
        [-by_shift @ cross_matrix(rotated), by_shift, by_inner], axis=-1
    )
    rows = xp.concat([jacobian, reprojection_errors(views, state)[..., None]], axis=-1)
    rows = xp.reshape(rows, (rows.shape[0], -1, rows.shape[-1]))
    return rows.mT @ rows


def eliminate_poses(normal: Array, damping: float) -> tuple[Array, Array]:
    """The Schur complement, and how each pose responds to the other columns."""
    xp, normal = namespace(normal), damped(normal, damping)
    responses = solve(normal[:, :6, :6], normal[:, :6, 6:])
    return xp.sum(normal[:, 6:, 6:] - normal[:, 6:, :6] @ responses, axis=0), responses


def positions(names: list[str], inner: Array) -> Array:
    """Where the named parameters lie in a state's `inner`."""
    order = SENSOR + (lens.FISHEYE_COEFFICIENTS if inner.shape[0] == 9 else lens.COEFFICIENTS)
    return like([order.index(name) for name in names], inner)


def adjust(views: Views, state: CameraState, names: list[str]) -> tuple[CameraState, Array]:
    """The state with the least squared error, and the named parameters' covariance under unit noise."""
    xp, free = namespace(state.inner), positions(names, state.inner)
    to_inner = xp.take(identity(state.inner.shape[0], state.inner), free, axis=0)
    # A trial's cost comes with its equations, which the next iteration needs.
    latest = normal = normal_equations(*views, *state, free)

    def linearize(state: CameraState) -> tuple[float, Step[CameraState]]:
        nonlocal normal
        normal = finite(latest)

        def step(damping: float) -> tuple[CameraState, float]:
            nonlocal latest
            reduced, responses = eliminate_poses(normal, damping)
            change = -solve(reduced[:-1, :-1], reduced[:-1, -1:])
            moves = -(responses[..., -1] + (responses[..., :-1] @ change)[..., 0])
            rotations = rotation_3d(moves[:, :3]) @ state.rotations
            trial = CameraState(state.inner + change[:, 0] @ to_inner, rotations, state.shifts + moves[:, 3:])
            latest = normal_equations(*views, *trial, free)
            return trial, float(xp.sum(latest[:, -1, -1]))

        return float(xp.sum(normal[:, -1, -1])), step

    state, _ = levenberg_marquardt(linearize, state, max_iterations=60)
    return state, solve(eliminate_poses(normal, 1e-13)[0][:-1, :-1], identity(len(names), normal))
