"""Warps by a transform or by a map of positions."""

import math
from typing import Any, Literal, TypeAlias

from xpcv._typing import Array, ChannelAxis, Shape
from xpcv.backend.arrays import as_array, device, is_array, is_host, like, namespace, to_numpy
from xpcv.backend.checks import image_shape, number
from xpcv.backend.dtypes import cast, measurement_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.primitives import cache_chunks
from xpcv.geometry import Rigid, Transform, Translation, to_homogeneous
from xpcv.geometry._matrices import affine_matrix
from xpcv.transform._sampling import (
    LIMITS,
    inverse_or_nan,
    is_inside,
    prepare,
    project_grid,
    sample_at,
    sample_projected,
)

# The shape of a result: given, just large enough, or that of the image.
Canvas: TypeAlias = Shape | Literal["fit"] | None


def _matrices(transform: Any) -> Array:
    """A caller's transform, matrix, or several of either, as (..., 3, 3) float64 where they lie."""
    if isinstance(transform, list | tuple) and transform and isinstance(transform[0], Transform):
        first = _matrices(transform[0])
        return namespace(first).stack([like(_matrices(each), first) for each in transform])
    matrices = as_array(transform.matrix if isinstance(transform, Transform) else transform, "transform")
    if matrices.shape[-2:] not in ((3, 3), (2, 3)):
        raise ValueError(f"transform must be 2-D, with a 3×3 or 2×3 matrix; got shape {matrices.shape}")
    matrices = cast(matrices, namespace(matrices).float64)
    return matrices if matrices.shape[-2] == 3 else affine_matrix(matrices[..., :2], matrices[..., 2])


def _backward(matrices: Array) -> Array:
    """The (B, 3, 3) inverses. On a device a singular matrix gives NaN, since raising would need a sync."""
    xp = namespace(matrices)
    inverses = inverse_or_nan(xp.reshape(matrices, (-1, 3, 3)))
    if is_host(inverses) and not xp.all(xp.isfinite(inverses)):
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
def fit_canvas(source_shape: Any, transform: Any) -> tuple[Transform, tuple[int, int]]:
    """What `shape="fit"` means: the shift that follows `transform`, and the shape of the canvas.

    >>> from xpcv.geometry import Similarity
    >>> shift, shape = fit_canvas((10, 20), Similarity.from_parts(scale=2))
    >>> shift.translation.tolist(), shape
    ([0.5, 0.5], (20, 40))
    """
    matrices = _matrices(transform)
    shift, shape = _canvas(image_shape(source_shape, "source_shape"), _fetched(matrices))
    return Translation(like(shift.matrix, matrices)), shape


@public
def warp(
    image: Any,
    transform: Any,
    *,
    shape: Any = None,
    order: int = 1,
    border: str = "constant",
    fill: Any = 0,
    dtype: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """Move an image by a transform or its matrix. A batch takes one, or one for each image.

    `shape` is the result's (H, W): by default the image's, and with "fit" just large enough for all of it.
    `fill` stands exactly where `coverage` is false, so it never tints the rim. A warp does not blur: to
    shrink by much, `resize` first.

    >>> import numpy
    >>> warp(numpy.array([[10, 20, 30]], "uint8"), Translation.from_parts(translation=(1, 0))).tolist()
    [[0, 10, 20]]
    """
    stack, layout = as_stack(image, channel_axis)
    matrices, dtype = _matrices(transform), layout.picture_dtype(dtype, stack)
    if matrices.shape[:-2] not in ((), layout.batch):
        raise ValueError(f"transform must be one, or one per image {layout.batch}; got {matrices.shape[:-2]}")
    matrices, size = _on_canvas(stack.shape[1:3], matrices, shape)
    stack, border, fill = prepare(stack, order, border, fill, dtype)
    if inverted := is_host(matrices) or is_host(stack):
        matrices = _backward(to_numpy(matrices))
    else:
        matrices = like(namespace(matrices).reshape(matrices, (-1, 3, 3)), stack)
    return layout.restore(
        sample_projected(stack, matrices, inverted, size, order, border, fill, LIMITS), dtype
    )


@public
def coverage(source_shape: Any, transform: Any, *, shape: Any = None) -> Array:
    """The pixels that `warp` takes from an image of `source_shape`, as bools on the transform's device.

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


@public
def rotate(
    image: Any,
    angle: float,
    *,
    shape: Any = None,
    order: int = 1,
    border: str = "constant",
    fill: Any = 0,
    dtype: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """Turn about the centre by `angle` radians from +x toward +y, which is clockwise on a screen.

    The centre stays the centre whatever the `shape`. The options are those of `warp`.

    >>> import numpy
    >>> rotate(numpy.array([[1, 2, 3]]), numpy.pi / 2, shape="fit").tolist()
    [[1], [2], [3]]
    """
    height, width = as_stack(image, channel_axis)[0].shape[1:3]
    rows, columns = (height, width) if shape is None or isinstance(shape, str) else image_shape(shape)
    rotation = Rigid.from_parts(
        angle=number(angle, "angle"),
        center=((width - 1) / 2, (height - 1) / 2),
        translation=((columns - width) / 2, (rows - height) / 2),
    )
    return warp(
        image,
        rotation,
        shape=shape,
        order=order,
        border=border,
        fill=fill,
        dtype=dtype,
        channel_axis=channel_axis,
    )


@public
def remap(
    image: Any,
    xy: Any,
    *,
    order: int = 1,
    border: str = "constant",
    fill: Any = 0,
    dtype: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """The image's values at (H, W, 2) source positions. A batch takes one map, or one for each image.

    A position that is not finite gives `fill`.

    >>> import numpy
    >>> remap(numpy.array([[10.0, 20.0]]), [[(0.25, 0), (5, 0)]]).tolist()
    [[12.5, 0.0]]
    """
    stack, layout = as_stack(image, channel_axis)
    xy = as_array(xy, "xy") if is_array(xy) else like(as_array(xy, "xy"), stack)
    xp, dtype = namespace(stack, xy), layout.picture_dtype(dtype, stack)
    if xy.ndim < 3 or xy.shape[-1] != 2 or xy.shape[:-3] not in ((), layout.batch) or 0 in xy.shape:
        raise ValueError(f"xy must have shape (H, W, 2), or that for each image; got {xy.shape}")
    xy = xp.reshape(cast(xy, measurement_dtype(xy)), (-1, *xy.shape[-3:]))
    stack, border, fill = prepare(stack, order, border, fill, dtype)
    return layout.restore(sample_at(stack, xy, order, border, fill), dtype)
