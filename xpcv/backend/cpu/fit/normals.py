"""Kernels for the normals of 3-D point clouds."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.threads import run_bands

Floats: TypeAlias = NDArray[np.float64]
Symmetric: TypeAlias = tuple[float, float, float, float, float, float]


@helper
def _squared(m: Symmetric) -> Symmetric:
    """Of a symmetric matrix given as xx, yy, zz, xy, xz, yz."""
    a, b, c, d, e, f = m
    return (
        a * a + d * d + e * e,
        d * d + b * b + f * f,
        e * e + f * f + c * c,
        a * d + d * b + e * f,
        a * e + d * f + e * c,
        d * e + b * f + f * c,
    )


@helper
def _store_normal(out: Floats, row: int, scatter: Symmetric) -> None:
    xx, yy, zz, xy, xz, yz = scatter
    scale = 1 / (xx + yy + zz + 1e-200)
    a, b, c = xx * scale + 1e-9, yy * scale + 1e-9, zz * scale + 1e-9
    d, e, f = xy * scale, xz * scale, yz * scale
    m = b * c - f * f, a * c - e * e, a * b - d * d, e * f - d * c, d * f - b * e, d * e - a * f
    m = _squared(_squared(_squared(m)))
    x, y, z = (m[3], m[1], m[5]) if m[1] > m[0] else (m[0], m[3], m[4])
    if m[2] > max(m[0], m[1]):
        x, y, z = m[4], m[5], m[2]
    scale = 1 / math.sqrt(x * x + y * y + z * z)
    x, y, z = x * scale, y * scale, z * scale
    out[row, 0], out[row, 1], out[row, 2] = x, y, z
    out[row, 3] = a * x * x + b * y * y + c * z * z + 2 * (d * x * y + e * x * z + f * y * z) - 1e-9


@kernel
def _patch_normals(points: Floats, rows: NDArray[np.int32], out: Floats, start: int, stop: int) -> None:
    for query in range(start, stop):
        x = y = z = xx = yy = zz = xy = xz = yz = 0.0
        origin, fraction = rows[query, 0], 1 / rows.shape[1]
        for i in range(rows.shape[1]):
            row = rows[query, i]
            u, v = points[row, 0] - points[origin, 0], points[row, 1] - points[origin, 1]
            w = points[row, 2] - points[origin, 2]
            x, y, z, xx, yy, zz = x + u, y + v, z + w, xx + u * u, yy + v * v, zz + w * w
            xy, xz, yz = xy + u * v, xz + u * w, yz + v * w
        squares = xx - x * x * fraction, yy - y * y * fraction, zz - z * z * fraction
        _store_normal(
            out, query, (*squares, xy - x * y * fraction, xz - x * z * fraction, yz - y * z * fraction)
        )


def fit_normals(points: Floats, rows: NDArray[np.int32]) -> Floats:
    if points.shape[1] != 3:
        return NotImplemented
    out = np.empty((len(rows), 4))
    run_bands(_patch_normals, len(rows), frozen(points), frozen(rows), out, cost=20 * rows.shape[1])
    return out


@helper
def _centered(leaves: NDArray[np.float32], at: int) -> simd.Vector:
    values = simd.convert(simd.load(leaves, at, 16), np.float64)
    return values - simd.total(values) / 16


@kernel
def _leaf_normals(
    leaves: NDArray[np.float32],
    rows: NDArray[np.int32],
    out: Floats,
    owners: NDArray[np.int32],
    start: int,
    stop: int,
) -> None:
    for leaf in range(start, stop):
        x, y, z = (
            _centered(leaves, 48 * leaf),
            _centered(leaves, 48 * leaf + 16),
            _centered(leaves, 48 * leaf + 32),
        )
        squares = simd.total(x * x), simd.total(y * y), simd.total(z * z)
        _store_normal(out, leaf, (*squares, simd.total(x * y), simd.total(x * z), simd.total(y * z)))
        for slot in range(16 * leaf, 16 * leaf + 16 if leaf + 1 < len(out) else len(owners)):
            owners[np.uint32(rows[np.uint64(slot)])] = leaf


def fit_leaf_normals(
    leaves: NDArray[np.float32], rows: NDArray[np.int32], size: int
) -> tuple[Floats, NDArray[np.int32]]:
    if size != 3:
        return NotImplemented
    out, owners = np.empty((len(rows) // 16, 4)), np.empty(len(rows), np.int32)
    run_bands(_leaf_normals, len(out), flat(leaves), frozen(rows), out, owners, cost=50)
    return out, owners
