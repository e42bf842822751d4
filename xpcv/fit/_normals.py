"""The normals of point clouds, from the scatter of neighbouring points."""

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import gather, scatter
from xpcv.geometry._kdtree import LEAF
from xpcv.geometry._matrices import adjugate, identity


def _normals_of(patches: Array) -> Array:
    xp, size = namespace(patches), patches.shape[2]
    offsets = patches - xp.mean(patches, axis=1, keepdims=True)
    spread = offsets.mT @ offsets
    spread = spread / (xp.linalg.trace(spread)[:, None, None] + 1e-200)
    # The adjugate's largest eigenvalue belongs to the normal, and squaring leaves little else.
    lifted = spread + 1e-9 * identity(size, patches)
    power = adjugate(lifted) if size == 3 else (1 + 2e-9) * identity(2, patches) - lifted
    for _ in range(3):
        power = power @ power
    column = xp.argmax(xp.linalg.diagonal(power), axis=1)[:, None, None]
    normals = xp.sum(xp.where(xp.arange(size, device=device(patches)) == column, power, 0.0), axis=2)
    normals = normals / xp.linalg.vector_norm(normals, axis=1, keepdims=True)
    return xp.concat([normals, (normals[:, None, :] @ spread @ normals[..., None])[..., 0]], axis=1)


@op("normals")
def fit_normals(points: Array, rows: Array) -> Array:
    """For (Q, K) rows of (N, D) points: the unit normal, and then the fraction of their variance along it."""
    return _normals_of(gather(points, rows))


@op("normals")
def fit_leaf_normals(leaves: Array, rows: Array, size: int) -> tuple[Array, Array]:
    """`fit_normals` for each full leaf of a tree of `size`-D points, and the leaf that serves each point.

    `rows` are the tree's, without the spare slots. A last leaf that is not full joins the one before it.
    """
    xp, full = namespace(leaves), rows.shape[0] // LEAF
    slots = xp.arange(rows.shape[0], dtype=xp.int32, device=device(rows))
    owners = scatter(xp.empty_like(slots), rows, xp.minimum(slots // LEAF, full - 1), "set")
    return _normals_of(xp.astype(leaves[:full, :size, :], xp.float64).mT), owners
