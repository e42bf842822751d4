"""The poses between two cameras that five matches allow (Nistér 2004; Stewénius, Engels and Nistér 2006)."""

import itertools

from xpcv._typing import Array
from xpcv.backend.arrays import host_namespace as xp
from xpcv.backend.dispatch import op
from xpcv.camera._pose_estimator import join
from xpcv.fit._estimator import finite
from xpcv.geometry._matrices import adjugate, cross, cross_matrix, solve

# Products of three of (x, y, z, 1): the ten cubic ones, and then the basis of the quotient ring.
_MONOMIALS: list[tuple[int, ...]] = sorted(
    itertools.combinations_with_replacement(range(4), 3), key=lambda each: each.count(3)
)
_COLLECT = xp.eye(20)[
    [_MONOMIALS.index(tuple(sorted(each))) for each in itertools.product(range(4), repeat=3)]
]
_TIMES_X = [_MONOMIALS.index((0, *each[:2])) for each in _MONOMIALS[10:]]


def _essential_matrices(a: Array, b: Array) -> tuple[Array, Array]:
    """The real solutions, of norm √2, and the sample of each."""
    count = a.shape[0]
    rows = (b[..., :, None] * a[..., None, :]).reshape(count, 5, 9)
    basis = xp.linalg.qr(finite(rows).mT, mode="complete")[0][..., 5:].mT.reshape(count, 4, 3, 3)
    # With E = x E0 + y E1 + z E2 + E3, both det E and 2 E Eᵀ E - tr(E Eᵀ) E vanish.
    squares = basis[:, :, None] @ basis[:, None].mT
    squares = 2 * squares - xp.linalg.trace(squares)[..., None, None] * xp.eye(3)
    cubes = (squares.reshape(count, 1, 48, 3) @ basis).reshape(count, 64, 9)
    volumes = cross(basis[:, :, None, 0], basis[:, None, :, 1]).reshape(count, 16, 3) @ basis[:, :, 2].mT
    equations = xp.concat([cubes, volumes.reshape(count, 64, 1)], axis=2).mT @ _COLLECT
    # The ridge keeps one degenerate sample from spoiling the batch.
    cubic = -solve(equations[..., :10] + 1e-14 * xp.eye(10), equations[..., 10:])
    action = xp.concat([cubic, xp.broadcast_to(xp.eye(10), cubic.shape)], axis=1)[:, _TIMES_X]
    values, vectors = xp.linalg.eig(finite(action))
    sample, root = xp.nonzero(values.imag == 0)
    found = vectors.real[sample, 6:, root][:, None] @ basis[sample].reshape(-1, 4, 9)
    return (found * xp.sqrt(2 / xp.sum(found**2, axis=2, keepdims=True))).reshape(-1, 3, 3), sample


@op("five_point")
def five_point(a: Array, b: Array, slack: float) -> Array:
    """The (K, 12) poses with unit shifts that put (M, 5, 3) unit rays' points ahead, within `slack` radians.

    The arrays are on the host. Poses come by sample, and then by their first entry.
    """
    essential, sample = _essential_matrices(a, b)
    a, b = a[sample], b[sample]
    # Horn 1990: the cofactors of [t]× R are t tᵀ R.
    cofactors = adjugate(essential).mT
    shifts = cofactors[xp.arange(len(sample)), :, xp.argmax(xp.sum(cofactors**2, axis=1), axis=1)]
    shifts = shifts / xp.linalg.vector_norm(shifts, axis=1, keepdims=True)
    twist = cross_matrix(shifts) @ essential
    sides = -xp.sum((a @ twist.mT) * b, axis=2)
    sign = xp.sign(xp.sum(sides, axis=1))
    rotations = cofactors - sign[:, None, None] * twist
    parallax = ((b - a @ rotations.mT) @ shifts[..., None])[..., 0]
    forward = xp.where(xp.sum(parallax, axis=1, keepdims=True) < 0, -1.0, 1.0)
    is_rotation = xp.abs(xp.sum(rotations**2, axis=(1, 2)) - 3) < 1e-6
    ahead = is_rotation & xp.all(
        (forward * parallax > -slack) & (sign[:, None] * sides > -(slack**2)), axis=1
    )
    poses = join(rotations, forward * shifts)[ahead]
    return poses[xp.lexsort([poses[:, 0], sample[ahead]])]
