"""Warps by a transform, and rotation."""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

from xpcv._typing import (
    Array,
    ArrayLike,
    Border,
    ChannelAxis,
    DType,
    HasAlpha,
    Shape,
)
from xpcv.backend.arrays import as_array, device, host_namespace, is_host, like, namespace, to_numpy
from xpcv.backend.checks import image_shape, number
from xpcv.backend.dtypes import cast
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.plans import planned
from xpcv.backend.primitives import cache_chunks
from xpcv.backend.weighting import weigh_by_alpha
from xpcv.geometry import Transform, Translation, to_homogeneous
from xpcv.geometry._matrices import affine_matrix
from xpcv.transform._sampling import (
    LIMITS,
    inverse_or_nan,
    is_inside,
    prepare,
    project_grid,
    sample_projected,
)

# The shape of a result: given, just large enough, or that of the image.
Canvas: TypeAlias = Shape | Literal["fit"] | None
TransformLike: TypeAlias = Transform | Sequence[Transform] | ArrayLike


def _matrices(transform: TransformLike) -> Array:
    """A caller's transform, matrix, or several of either, as (..., 3, 3) float64 where they lie."""
    if isinstance(transform, list | tuple) and transform and isinstance(transform[0], Transform):
        first = _matrices(transform[0])
        return namespace(first).stack([like(_matrices(each), first) for each in transform])
    matrices = as_array(transform.matrix if isinstance(transform, Transform) else transform, "transform")
    if matrices.shape[-2:] not in ((3, 3), (2, 3)):
        raise ValueError(f"transform must be 2-D, with a 3×3 or 2×3 matrix; got shape {matrices.shape}")
    matrices = cast(matrices, namespace(matrices).float64)
    if matrices.shape == (2, 3) and is_host(matrices):
        return host_namespace.asarray([*matrices.tolist(), [0.0, 0.0, 1.0]])
    return matrices if matrices.shape[-2] == 3 else affine_matrix(matrices[..., :2], matrices[..., 2])


def _backward(matrices: Array) -> Array:
    """The (B, 3, 3) inverses. On a device a singular matrix gives NaN, since raising would need a sync."""
    xp = namespace(matrices)
    inverses = inverse_or_nan(xp.reshape(matrices, (-1, 3, 3)), LIMITS.max_condition)
    if is_host(inverses) and not math.isfinite(xp.sum(inverses)):
        raise ValueError("transform must be finite and invertible")
    return inverses


def _canvas(source_shape: tuple[int, ...], matrices: Array) -> tuple[Translation, tuple[int, int]]:
    right, bottom = source_shape[1] - 0.5, source_shape[0] - 0.5
    corners = to_homogeneous([(-0.5, -0.5), (right, -0.5), (right, bottom), (-0.5, bottom)])
    xp, moved = namespace(corners), corners @ matrices.mT
    if not xp.all(moved[..., 2] * moved[..., :1, 2] > 0):
        raise ValueError("transform sends part of the image to infinity, so no canvas holds it; pass a shape")
    points = xp.reshape(moved[..., :2] / moved[..., 2:], (-1, 2))
    low, high = xp.min(points, axis=0), xp.max(points, axis=0)
    width, height = (max(1, math.ceil(number(side, "the canvas's side") - 1e-6)) for side in high - low)
    shift = (xp.asarray([width, height]) - 1 - low - high) / 2
    return Translation.from_parts(translation=shift), image_shape((height, width), "the fitted canvas")


def _on_canvas(
    source_shape: tuple[int, ...], matrices: Array, shape: Canvas
) -> tuple[Array, tuple[int, int]]:
    """The matrices from the source's pixels to the result's, and the result's shape."""
    if not isinstance(shape, str):
        return matrices, (source_shape[0], source_shape[1]) if shape is None else image_shape(shape)
    if shape != "fit":
        raise ValueError(f"shape must be (height, width) or 'fit', got {shape!r}")
    matrices = _fetched(matrices)
    shift, fitted = _canvas(source_shape, matrices)
    return shift.matrix @ matrices, fitted


def _fetched(matrices: Array) -> Array:
    """Matrices on the host, where a singular one is refused."""
    matrices = to_numpy(matrices)
    _backward(matrices)
    return matrices


@public
def fit_canvas(source_shape: Shape, transform: TransformLike) -> tuple[Transform, tuple[int, int]]:
    """Compute what `shape="fit"` means for a transform.

    Parameters
    ----------
    source_shape : (int, int)
        The height and width of the image that is warped.
    transform : Transform or array, shape (3, 3) or (2, 3)
        From the source to the result. A batch takes one, or one for each image.

    Returns
    -------
    shift : Translation
        The shift that follows `transform`.
    shape : (int, int)
        The height and width of the canvas.

    Examples
    --------
    >>> from xpcv.geometry import Similarity
    >>> shift, shape = fit_canvas((10, 20), Similarity.from_parts(scale=2))
    >>> shift.translation.tolist(), shape
    ([0.5, 0.5], (20, 40))
    """
    matrices = _matrices(transform)
    shift, shape = _canvas(image_shape(source_shape, "source_shape"), _fetched(matrices))
    return Translation(like(shift.matrix, matrices)), shape


@planned
@public
def warp(
    image: ArrayLike,
    transform: TransformLike,
    *,
    shape: Canvas = None,
    order: int = 1,
    border: Border = "constant",
    fill: ArrayLike = 0,
    dtype: DType | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Move an image by a transform.

    `fill` stands exactly where `coverage` is false, so it never tints the border. Where orders 1 and 3 shrink
    the image to under two thirds, they average as `resize` does, over up to 64 source pixels either way. A
    singular matrix is refused, unless it is on a GPU: then every pixel is `fill`.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    transform : Transform or array, shape (3, 3) or (2, 3)
        From the source to the result. A batch takes one, or one for each image.
    shape : (int, int) or "fit", optional
        The height and width of the result: by default the source's, and with "fit" just large enough for all
        of it.
    order : {0, 1, 3}
        Nearest pixel, linear, or Keys' cubic interpolation.

    Returns
    -------
    warped : array
        In the dtype of `image`, unless `dtype` is given.

    Examples
    --------
    >>> import numpy
    >>> warp(numpy.array([[10, 20, 30]], "uint8"), Translation.from_parts(translation=(1, 0))).tolist()
    [[0, 10, 20]]
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    matrices, dtype = _matrices(transform), layout.image_dtype(dtype, stack)
    if matrices.shape[:-2] not in ((), layout.batch):
        raise ValueError(f"transform must be one, or one per image {layout.batch}; got {matrices.shape[:-2]}")
    matrices, size = _on_canvas(stack.shape[1:3], matrices, shape)
    layout = layout if order else layout._replace(has_alpha=False)  # the nearest pixel mixes nothing
    stack, result, dtype, fill = weigh_by_alpha(stack, layout, dtype, border, fill, blends_fill=False)
    stack, edge, fills = prepare(stack, order, border, fill, dtype)
    if inverted := is_host(matrices) or is_host(stack):
        matrices = _backward(to_numpy(matrices))
    else:
        matrices = like(namespace(matrices).reshape(matrices, (-1, 3, 3)), stack)
    return result.restore(
        sample_projected(stack, matrices, inverted, size, order, edge, fills, LIMITS), dtype
    )


@public
def coverage(source_shape: Shape, transform: TransformLike, *, shape: Canvas = None) -> Array:
    """Find the pixels that `warp` takes from the source, and does not fill.

    Parameters
    ----------
    source_shape : (int, int)
        The height and width of the image that is warped.
    transform : Transform or array, shape (3, 3) or (2, 3)
        From the source to the result. A batch takes one, or one for each image.
    shape : (int, int) or "fit", optional
        The height and width of the result: by default the source's, and with "fit" just large enough for all
        of it.

    Returns
    -------
    covered : bool array, shape (..., H, W)
        On the device of `transform`. All false for a singular matrix on a GPU.

    Examples
    --------
    >>> coverage((1, 3), Translation.from_parts(translation=(1, 0))).tolist()
    [[False, True, True]]
    """
    source_shape, matrices = image_shape(source_shape, "source_shape"), _matrices(transform)
    forward, shape = _on_canvas(source_shape, matrices, shape)
    backward = like(_backward(forward), matrices)
    xp, count = namespace(backward), backward.shape[0]
    inside = xp.empty((count, *shape), dtype=xp.bool, device=device(backward))
    for rows in cache_chunks(shape[0], count * shape[1], backward):
        inside[:, rows, :] = is_inside(*project_grid(backward, shape, rows), source_shape)
    return xp.reshape(inside, (*matrices.shape[:-2], *shape))


@planned
@public
def rotate(
    image: ArrayLike,
    angle: ArrayLike,
    *,
    shape: Canvas = None,
    order: int = 1,
    border: Border = "constant",
    fill: ArrayLike = 0,
    dtype: DType | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Rotate an image about its centre, which stays the centre whatever the `shape`.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    angle : float or array
        In radians from +x toward +y, which is clockwise on a screen. A batch may have one for each image.
    shape : (int, int) or "fit", optional
        The height and width of the result: by default the source's, and with "fit" just large enough for all
        of it.
    order : {0, 1, 3}
        Nearest pixel, linear, or Keys' cubic interpolation.

    Returns
    -------
    rotated : array
        In the dtype of `image`, unless `dtype` is given.

    Examples
    --------
    >>> import numpy
    >>> rotate(numpy.array([[1, 2, 3]]), numpy.pi / 2, shape="fit").tolist()
    [[1], [2], [3]]
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    angles, (height, width) = as_array(angle, "angle"), stack.shape[1:3]
    if angles.shape not in ((), layout.batch):
        raise ValueError(f"angle must be a number, or one per image {layout.batch}; got shape {angles.shape}")
    rows, columns = (height, width) if shape is None or isinstance(shape, str) else image_shape(shape)
    x, y, xp = (width - 1) / 2, (height - 1) / 2, namespace(angles)
    angles = cast(angles, xp.float64)[..., None, None]
    if is_host(angles) and not math.isfinite(angles.sum()):
        raise ValueError("angle must be finite")
    # The matrix is linear in the cosine and the sine.
    fixed = [[0, 0, (columns - 1) / 2], [0, 0, (rows - 1) / 2], [0, 0, 1]]
    parts = like([fixed, [[1, 0, -x], [0, 1, -y], [0, 0, 0]], [[0, -1, y], [1, 0, -x], [0, 0, 0]]], angles)
    cos, sin = xp.cos(angles), xp.sin(angles)
    if is_host(angles):  # so that quarter turns move pixels without blending them
        cos, sin = (xp.where(xp.abs(each) < 1e-14, 0.0, each) for each in (cos, sin))
    rotation = parts[0, ...] + cos * parts[1, ...] + sin * parts[2, ...]
    return warp(
        image,
        rotation,
        shape=shape,
        order=order,
        border=border,
        fill=fill,
        dtype=dtype,
        channel_axis=channel_axis,
        has_alpha=has_alpha,
    )
