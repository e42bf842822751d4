"""Small matrices, in batches (..., N, N). The arithmetic neither raises nor waits for the device."""

import functools
from collections.abc import Iterable
from typing import TypeVar, cast

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import (
    as_array,
    device,
    host_namespace,
    is_host,
    like,
    map_arrays,
    namespace,
    to_numpy,
)

T = TypeVar("T")


def trusted(kind: type[T], **fields: object) -> T:
    """A frozen record made without its checks, which would wait for the device."""
    record = object.__new__(kind)
    record.__dict__.update(fields)
    return record


def as_parameter(value: ArrayLike, name: str, *shapes: tuple[int, ...]) -> Array:
    """A finite float64 copy, on the host, of a small array that has one of `shapes`."""
    array = as_array(value, name)
    if array.shape not in shapes:
        raise ValueError(f"{name} must have shape {' or '.join(map(str, shapes))}, got {array.shape}")
    xp = namespace(array := to_numpy(array))
    array = xp.astype(array, xp.float64, copy=True)
    if not xp.all(xp.isfinite(array)):
        raise ValueError(f"{name} must be finite, but holds NaN or infinity")
    return array


def to_device_of(given: Iterable[object], value: T) -> T:
    """The host arrays in `value` on the device of the first of `given` that is on one, if any is."""
    for each in given:
        if not is_host(each):
            return map_arrays(functools.partial(like, reference=cast(Array, each)), value)
    return value


def set_fields(record: object, given: Iterable[object], **fields: Array) -> None:
    """Store a frozen record's checked host arrays, on the device that they were `given` on."""
    vars(record).update(to_device_of(given, fields))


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
    if xp is host_namespace and a.ndim == b.ndim == 1:  # so few numbers are faster as Python floats
        (x, y, z), (u, v, w) = a.tolist(), b.tolist()
        return xp.array([y * w - z * v, z * u - x * w, x * v - y * u])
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
    if type(m) is host_namespace.ndarray and m.ndim == 2:  # faster as Python floats
        (a, b, c), (x, y, z), (u, v, w) = m.tolist()
        return host_namespace.float64(a * (y * w - z * v) + b * (z * u - x * w) + c * (x * v - y * u))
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
    axis_matrix = cross_matrix(vector) / angle
    return (
        identity(3, vector)
        + xp.sin(angle) * axis_matrix
        + 2 * xp.sin(angle / 2) ** 2 * (axis_matrix @ axis_matrix)
    )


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


def generators(generality: int, size: int) -> Array:
    """The small changes that keep a transform of its kind, shifts first, as matrices on the host."""
    units, axes = host_namespace.eye((size + 1) ** 2).reshape((size + 1,) * 4), range(size)
    shifts = [units[axis, size] for axis in axes]
    rotations = [units[j, i] - units[i, j] for i in axes for j in range(i + 1, size)]
    scaling = [sum(units[axis, axis] for axis in axes)]
    linear = [units[i, j] for i in axes for j in axes]
    perspective = [units[size, axis] for axis in axes]
    return host_namespace.stack(
        shifts + ([], rotations, rotations + scaling, linear, linear + perspective)[generality]
    )


def cayley(change: Array) -> Array:
    """The transform for a sum of `generators`. Unlike the identity plus that, it keeps a rotation exact."""
    unit = identity(change.shape[-1], change)
    return solve(unit - change / 2, unit + change / 2)


def solve(matrices: Array, targets: Array) -> Array:
    """`linalg.solve`, but a singular system gives NaN on every back end. NumPy raises, and CuPy does not."""
    xp = namespace(matrices)
    try:
        return xp.linalg.solve(matrices, targets)
    except ValueError as error:
        if type(error).__name__ != "LinAlgError":
            raise
        return xp.full_like(targets, xp.nan)
