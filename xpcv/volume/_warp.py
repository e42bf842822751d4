"""Warps by a 3-D transform."""

import math
from collections.abc import Sequence

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, device, host_namespace, namespace, to_numpy
from xpcv.backend.borders import border_fill
from xpcv.backend.checks import choice
from xpcv.backend.dtypes import cast, clamp, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.primitives import cache_chunks
from xpcv.geometry import Affine, Transform
from xpcv.transform._sampling import LIMITS, is_inside, sample_at, sampled_form
from xpcv.volume._axes import as_shape, as_volumes, tall
from xpcv.volume._resize import resize

_MIN_ZOOM = 2 / 3


def _averaged(v: Array, forward: Affine) -> tuple[Array, Affine]:
    """The volume with no more voxels than the result can show, and the transform from those."""
    xp, sides = namespace(v), v.shape[:0:-1]
    zooms = host_namespace.linalg.vector_norm(forward.matrix[:3, :3], axis=0).tolist()
    fewer = [math.ceil(n * zoom) if zoom < _MIN_ZOOM else n for n, zoom in zip(sides, zooms, strict=True)]
    if tuple(fewer) == sides:
        return v, forward
    steps = host_namespace.asarray(sides) / fewer
    enlarge = Affine.from_parts(scale=steps, translation=(steps - 1) / 2)
    return resize(xp.astype(v, working_dtype(v), copy=False), fewer[::-1]), Affine((forward @ enlarge).matrix)


@public
def warp(
    v: ArrayLike,
    T: Transform | ArrayLike,
    *,
    shape: Sequence[int] | None = None,
    order: int = 1,
    fill: float = 0,
) -> Array:
    """Move a volume by an affine transform of (x, y, z), in voxels.

    Along axes that shrink to under two thirds, voxels are averaged first, unless `order` is 0.

    Parameters
    ----------
    v : array, shape (..., D, H, W)
        One volume, or a batch.
    T : Transform or array, shape (4, 4) or (3, 4)
        From the source to the result.
    shape : (depth, height, width), optional
        Of the result. By default that of the source.
    order : {0, 1}
        Nearest voxel, as labels need, or trilinear interpolation.
    fill : float
        The value beyond the source. It is never blended in.

    Returns
    -------
    warped : array
        In the dtype of `v`.
    """
    v, layout = as_volumes(v)
    forward = Affine(to_numpy(T.matrix if isinstance(T, Transform) else as_array(T, "T")))
    if forward.dimensions != 3:
        raise ValueError(f"T must be 3-D, with a 4×4 or 3×4 matrix; got shape {forward.matrix.shape}")
    size = v.shape[1:] if shape is None else as_shape(shape)
    if choice(order, "order", (0, 1)):
        v, forward = _averaged(v, forward)
    xp, (count, depth, height, _), backward = namespace(v), v.shape, forward.inverse.matrix.tolist()
    source = tall(v)[..., None]
    source = sampled_form(source, order, working_dtype(v) if order else v.dtype)
    outside, parts = border_fill(source, "constant", fill), []
    columns = xp.arange(size[2], dtype=xp.float64, device=device(v))
    for part in cache_chunks(size[0] * size[1], count * size[2], v):
        lines = xp.arange(part.start, part.stop, device=device(v))[None, :, None]
        row, plane = (xp.astype(each, xp.float64) for each in (lines % size[1], lines // size[1]))
        x, y, z = (a * columns + (b * row + c * plane + d) for a, b, c, d in backward[:3])
        inside = is_inside(x, y, v.shape[2:]) & is_inside(z, z, (depth, depth))
        y, z = clamp(y, 0.0, height - 1.0), clamp(z, 0.0, depth - 1.0)
        # The slices lie below each other in one image, so a sample is a blend of two bilinear ones.
        below = xp.floor(z + (LIMITS.snap if order else 0.5 + LIMITS.snap))
        layers = [below, xp.where(z - below > LIMITS.snap, below + 1, below)][: 1 + order]
        values, *above = (
            sample_at(
                source, xp.stack([x, y + height * layer], axis=3), order, "nearest", outside[:, 0, 0, :]
            )
            for layer in layers
        )
        if above:
            values = values + xp.astype(z - below, source.dtype)[..., None] * (above[0] - values)
        parts.append(cast(xp.where(inside[..., None], values, outside), layout.dtype))
    return layout.unbatch(xp.reshape(xp.concat(parts, axis=1), (count, *size)))
