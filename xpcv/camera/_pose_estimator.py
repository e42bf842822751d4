"""What RANSAC's two models of a pose share. A model is a row of R's nine entries and t's three."""

import abc

from xpcv._typing import Array
from xpcv.backend.arrays import host_namespace as xp
from xpcv.backend.arrays import like, namespace
from xpcv.camera import _lens as lens
from xpcv.camera._pinhole import Camera
from xpcv.fit._estimator import LOCAL_OPTIMIZATION, Estimator, finite
from xpcv.fit._levenberg_marquardt import damped
from xpcv.geometry._matrices import cross_matrix, identity, matrix_of, solve

# Poses have fewer parameters than projective models, so a minimal sample's is nearer the optimum.
OPTIMIZATION = LOCAL_OPTIMIZATION._replace(shrinking=(3.0, 1.5, 1.0))
GENERATORS = cross_matrix(xp.eye(3))
DAMPING = 1e-9


def turns(steps: Array) -> Array:
    """Exact rotations that are right to second order for small (M, 3) steps (Cayley 1846)."""
    skew = namespace(steps).reshape(steps @ like(GENERATORS.reshape(3, 9), steps), (-1, 3, 3))
    return identity(3, steps) + (skew + skew @ skew / 2) / (1 + (steps[:, None, :] @ steps[..., None]) / 4)


def split(models: Array) -> tuple[Array, Array]:
    return namespace(models).reshape(models[:, :9], (-1, 3, 3)), models[:, 9:]


def join(rotations: Array, shifts: Array) -> Array:
    xp = namespace(shifts)
    return xp.concat([xp.reshape(rotations, (-1, 9)), xp.reshape(shifts, (-1, 3))], axis=1)


def packed(models: Array, count: int) -> Array:
    """The finite models, padded to a multiple of `count` samples. Most roots give none, and need no score."""
    models = models[xp.isfinite(models).all(axis=1)]
    padding = -len(models) % count if len(models) else count
    return xp.concat([models, xp.full((padding, 12), xp.nan)])


def linearized(camera: Camera, pixels: Array) -> tuple[Array, Array]:
    """The (N, 3) points at depth 1 that pixels show, and the (N, 2, 2) derivatives of the pixels by them."""
    seen = camera.normalize(pixels)
    xx, xy, yy = lens.distortion_jacobian(seen[:, 0], seen[:, 1], camera.distortion)
    return seen, camera.K[:2, :2] @ matrix_of([[xx, xy], [xy, yy]])


def gauss_newton(rows: Array, weights: Array, damping: float = DAMPING) -> Array:
    """The (M, P) steps for (M, P + 1, N) Jacobians, whose last row is the residuals."""
    xp, normal = namespace(rows), (rows * weights[:, None, :]) @ rows.mT
    if not xp.all(xp.isfinite(normal)):  # a weight of 0 does not remove NaN
        normal = (finite(rows) * weights[:, None, :]) @ finite(rows).mT
    return -solve(damped(normal[:, :-1, :-1], damping), normal[:, :-1, -1:])[..., 0]


class PoseEstimator(Estimator):
    """Its solvers need the eigenvalues of unsymmetric matrices, so it works on the host."""

    iterative = True
    softness = 4.0
    first_round = 32
    span = 2

    @abc.abstractmethod
    def solve_minimal(self, samples: Array) -> Array: ...

    def solve(self, points: Array, weights: Array) -> Array:
        """A pose has no closed form beyond a minimal sample."""
        return xp.full((weights.shape[0], 12), xp.nan)

    @property
    def noun(self) -> str:
        return "matches"
