"""SIFT descriptors on a regular grid."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, PerImage
from xpcv.backend.arrays import host_namespace, like, namespace
from xpcv.backend.checks import integer
from xpcv.backend.entry import public
from xpcv.backend.images import split_rows
from xpcv.color._contrast import Gains
from xpcv.features._detections import prepare_scene
from xpcv.features._keypoints import Keypoints
from xpcv.features._sift import (
    DESCRIPTOR_CLIP,
    DESCRIPTOR_STEP,
    DESCRIPTOR_WEIGHTS,
    describe_patches,
    root_sift,
)
from xpcv.features._structure_tensor import ROUNDING
from xpcv.filters._separable import blur_planes

_FAINT_PATCH = 0.03  # of the contrast: descriptors shorter than this are not stretched to unit length
_BLUR = 0.7  # of the spacing of the samples, against aliasing


def _grid(
    reference: Array, shape: tuple[int, ...], grid: tuple[int, int], step: int, spacing: float
) -> tuple[Array, Array, Array]:
    """The centred points of every image, and their frames and planes for `describe_patches`."""
    xp, (images, height, width), (rows, columns) = host_namespace, shape, grid
    xy, frames = (
        xp.empty((images, rows, columns, 2)),
        xp.zeros((images * rows * columns, 4), dtype=xp.float32),
    )
    xy[..., 0] = step * xp.arange(columns) + (width - 1 - (columns - 1) * step) / 2
    xy[..., 1] = step * xp.arange(rows)[:, None] + (height - 1 - (rows - 1) * step) / 2
    xy = xp.reshape(xy, (-1, 2))
    frames[:, :2], frames[:, 2] = xy, spacing
    planes = xp.asarray([(image * height * width, height, width) for image in range(images)])
    return (
        like(xy, reference),
        like(frames, reference),
        like(xp.repeat(planes, rows * columns, axis=0), reference),
    )


@public
def dense_sift(
    image: ArrayLike,
    *,
    step: int = 8,
    size: int = 16,
    root: bool = False,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> PerImage[Keypoints]:
    """Describe upright patches on a grid that is centred on the image (Lazebnik et al., 2006).

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        Colour is taken as its luminance.
    step : int
        The distance between patches, in pixels.
    size : int
        The side of a patch, in pixels.
    root : bool
        Give RootSIFT.

    Returns
    -------
    keypoints : Keypoints, or a list of them for a batch
        Row by row, with (N, 128) descriptors. `response` is a descriptor's length before normalising. Those
        of nearly flat patches are shorter than 1 after it, so that noise does not pass for texture.

    Examples
    --------
    >>> import numpy
    >>> dense_sift(numpy.eye(32)).descriptors.shape
    (9, 128)
    """
    step, size = integer(step, "step", least=1), integer(size, "size", least=4, most=4096)
    scene = prepare_scene(image, None, channel_axis, has_alpha, Gains(_FAINT_PATCH, 0.0, ROUNDING))
    xp = namespace(scene.planes)
    images, height, width = scene.planes.shape
    rows, columns = (max(0, (side - size) // step + 1) for side in (height, width))
    spacing = size / 16
    xy, frames, planes = _grid(scene.planes, scene.planes.shape, (rows, columns), step, spacing)
    pixels = xp.reshape(blur_planes(scene.planes, _BLUR * spacing), (-1,))
    descriptors, length = describe_patches(pixels, planes, frames, DESCRIPTOR_WEIGHTS, DESCRIPTOR_CLIP)
    faint = xp.maximum(scene.contrast.threshold, 1e-30)[:, None]
    gain = xp.reshape(xp.minimum(xp.reshape(length, (images, rows * columns)) / faint, 1.0), (-1, 1))
    descriptors = (root_sift(descriptors) if root else descriptors) * gain

    scale = xp.full_like(length, spacing / DESCRIPTOR_STEP)
    fields = xy, scale, xp.zeros_like(length), length, descriptors
    points = Keypoints(*(xp.reshape(each, (images, rows * columns, *each.shape[1:])) for each in fields))
    return scene.layout.ragged(split_rows(points, [rows * columns] * images))
