"""Small matrices, in batches (..., N, N). Nothing here raises or waits for the device."""

from typing import Any, TypeVar

from xpcv._typing import Array
from xpcv.backend.arrays import as_array, device, namespace

T = TypeVar("T")


def trusted(kind: type[T], **fields: Any) -> T:
    """A frozen record made without its checks, which would wait for the device."""
    record = object.__new__(kind)
    for name, value in fields.items():
        object.__setattr__(record, name, value)
    return record


def as_parameter(value: Any, name: str, *shapes: tuple[int, ...]) -> Array:
    """A finite float64 copy of a small array that has one of `shapes`."""
    array = as_array(value, name)
    xp = namespace(array)
    if array.shape not in shapes:
        raise ValueError(f"{name} must have shape {' or '.join(map(str, shapes))}, got {array.shape}")
    array = xp.astype(array, xp.float64, copy=True)
    if not xp.all(xp.isfinite(array)):
        raise ValueError(f"{name} must be finite, but holds NaN or infinity")
    return array


def identity(size: int, reference: Array) -> Array:
    xp = namespace(reference)
    return xp.eye(size, dtype=xp.float64, device=device(reference))


def matrix_of(rows: list[list[Array]]) -> Array:
    """(..., R, C) from rows of (...) entries."""
    xp = namespace(rows[0][0])
    entries = xp.stack([entry for row in rows for entry in row], axis=-1)
    return xp.reshape(entries, (*entries.shape[:-1], len(rows), len(rows[0])))


def cross(a: Array, b: Array) -> Array:
    xp = namespace(a)
    return xp.stack(
        [a[..., i - 2] * b[..., i - 1] - a[..., i - 1] * b[..., i - 2] for i in range(3)], axis=-1
    )


def cross_matrix(v: Array) -> Array:
    """The matrix that multiplies as `cross(v, ·)`."""
    x, y, z = v[..., 0], v[..., 1], v[..., 2]
    return matrix_of([[0 * x, -z, y], [z, 0 * x, -x], [-y, x, 0 * x]])


def adjugate(m: Array) -> Array:
    """The inverse of a 3×3 matrix times its determinant."""
    xp = namespace(m)
    twice = xp.concat([m, m], axis=-1)
    twice = xp.concat([twice, twice], axis=-2)
    return (twice[..., 1:4, 1:4] * twice[..., 2:5, 2:5] - twice[..., 1:4, 2:5] * twice[..., 2:5, 1:4]).mT


def determinant(m: Array) -> Array:
    """Of 2×2 or 3×3 matrices."""
    if m.shape[-1] == 2:
        return m[..., 0, 0] * m[..., 1, 1] - m[..., 0, 1] * m[..., 1, 0]
    return namespace(m).sum(m[..., 0, :] * cross(m[..., 1, :], m[..., 2, :]), axis=-1)


def invert(m: Array) -> Array:
    """Of 2×2 or 3×3 matrices. A singular one gives infinities or NaN."""
    if m.shape[-1] == 2:
        swapped = matrix_of([[m[..., 1, 1], -m[..., 0, 1]], [-m[..., 1, 0], m[..., 0, 0]]])
        return swapped / determinant(m)[..., None, None]
    cofactors = adjugate(m)
    return cofactors / namespace(m).sum(m[..., :1, :] * cofactors.mT[..., :1, :], axis=-1, keepdims=True)


def affine_matrix(linear: Array, shift: Array) -> Array:
    """The homogeneous matrix of p ↦ linear p + shift."""
    xp, size = namespace(linear), linear.shape[-1]
    last = xp.broadcast_to(identity(size + 1, linear)[size:, :], (*linear.shape[:-2], 1, size + 1))
    return xp.concat([xp.concat([linear, shift[..., None]], axis=-1), last], axis=-2)


def apply_matrix(matrix: Array, points: Array) -> Array:
    """(..., N, D) points under (..., D + 1, D + 1) homogeneous matrices."""
    moved = points @ matrix[..., :-1].mT + matrix[..., None, :, -1]
    return moved[..., :-1] / moved[..., -1:]


def rotation_2d(angle: Array) -> Array:
    xp = namespace(angle)
    return matrix_of([[xp.cos(angle), -xp.sin(angle)], [xp.sin(angle), xp.cos(angle)]])


def rotation_3d(vector: Array) -> Array:
    """Rodrigues' formula, for an axis whose length is the angle."""
    xp = namespace(vector)
    angle = xp.maximum(xp.sqrt(xp.sum(vector * vector, axis=-1)), 1e-30)[..., None, None]
    turn = cross_matrix(vector) / angle
    return identity(3, vector) + xp.sin(angle) * turn + 2 * xp.sin(angle / 2) ** 2 * (turn @ turn)


def rotation_vector(r: Array) -> Array:
    """The inverse of `rotation_3d`, through a quaternion, which stays accurate near half a turn."""
    xp = namespace(r)
    trace = xp.linalg.trace(r)[..., None, None]
    skew = xp.stack([r[..., i - 1, i - 2] - r[..., i - 2, i - 1] for i in range(3)], axis=-1)[..., None]
    outer = xp.concat(
        [
            xp.concat([r + r.mT + (1 - trace) * identity(3, r), skew], axis=-1),
            xp.concat([skew.mT, 1 + trace], axis=-1),
        ],
        axis=-2,
    )
    largest = xp.argmax(xp.linalg.diagonal(outer), axis=-1)[..., None, None]
    quaternion = xp.sum(xp.where(xp.arange(4, device=device(r))[:, None] == largest, outer, 0.0), axis=-2)
    quaternion = xp.where(quaternion[..., 3:] < 0, -quaternion, quaternion)
    sine = xp.maximum(xp.linalg.vector_norm(quaternion[..., :3], axis=-1, keepdims=True), 1e-30)
    return quaternion[..., :3] * (2 * xp.atan2(sine, quaternion[..., 3:]) / sine)


def nearest_rotation(m: Array) -> Array:
    """The rotation, never a reflection, nearest to finite 2×2 or 3×3 matrices (Kabsch 1976)."""
    xp = namespace(m)
    if m.shape[-1] == 2:
        return rotation_2d(xp.atan2(m[..., 1, 0] - m[..., 0, 1], m[..., 0, 0] + m[..., 1, 1]))
    u, _, vt = xp.linalg.svd(m)
    last = u[..., 2:] * determinant(u @ vt)[..., None, None]
    return xp.concat([u[..., :2], last], axis=-1) @ vt


def fix_sign(vectors: Array) -> Array:
    """(..., N) vectors with their largest entry positive, the first of near ties: solvers differ in sign."""
    xp = namespace(vectors)
    position = xp.arange(vectors.shape[-1], device=device(vectors))
    size = xp.abs(vectors) * (1 - 1e-6 * xp.astype(position, xp.float64))
    leading = xp.where(position == xp.argmax(size, axis=-1, keepdims=True), vectors, 0.0)
    return xp.where(xp.sum(leading, axis=-1, keepdims=True) < 0, -vectors, vectors)
