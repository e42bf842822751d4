"""Stitching photos into a panorama."""

import math
from collections.abc import Sequence

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, Progress, Rng
from xpcv.backend.alpha import find_alpha
from xpcv.backend.arrays import device, host_namespace, namespace, to_numpy
from xpcv.backend.checks import FitError, image_shape
from xpcv.backend.datasets import as_images, one_image
from xpcv.backend.dtypes import cast, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.progress import track
from xpcv.backend.records import record
from xpcv.geometry import Homography, Transform, Translation, to_homogeneous
from xpcv.geometry._matrices import to_device_of
from xpcv.geometry._transforms import unit_corner
from xpcv.register._align import KEYPOINTS, checked_model, describe
from xpcv.register._blending import blend_levels, exposure_gains, join, present
from xpcv.register._placement import find_links, place_photos
from xpcv.transform import warp
from xpcv.transform._resize import resize_stack

_MAX_STRETCH = 12  # the canvas's area over that of all the photos
_PREVIEW_PIXELS = 2**16
_TOO_WIDE = "the photos span too wide a view for one flat image; stitch fewer, within about 120°"


@record
class Panorama:
    """Photos joined into one image.

    Attributes
    ----------
    image : array, shape (H, W) or (H, W, C)
        In the photos' dtype, and 0 where none shows.
    mask : bool array, shape (H, W)
        Where a photo shows.
    transforms : list of Transform
        From each photo to the image.
    gains : array, shape (N, C)
        What each photo's channels were multiplied by.
    """

    image: Array
    mask: Array
    transforms: list[Transform]
    gains: Array

    @public
    def cropped(self) -> "Panorama":
        """Without the ragged border: the emptiest side is trimmed until all four are full."""
        mask: Array = to_numpy(self.mask)
        left, top, (bottom, right) = 0, 0, mask.shape
        while left < right and top < bottom:
            inner = mask[top:bottom, left:right]
            filled = [float(side.mean()) for side in (inner[:, 0], inner[0, :], inner[:, -1], inner[-1, :])]
            if min(filled) == 1:
                break
            side = filled.index(min(filled))
            left, top, right, bottom = (
                left + (side == 0),
                top + (side == 1),
                right - (side == 2),
                bottom - (side == 3),
            )
        shift = Translation.from_parts(translation=(-left, -top))
        image, mask = self.image[top:bottom, left:right, ...], self.mask[top:bottom, left:right]
        return Panorama(image, mask, [shift @ each for each in self.transforms], self.gains)


def _bounds(matrix: Array, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    """The box of pixels whose centres an image of `shape` covers after a host matrix."""
    xp, right, bottom = host_namespace, shape[1] - 0.5, shape[0] - 0.5
    corners = to_homogeneous([(-0.5, -0.5), (right, -0.5), (right, bottom), (-0.5, bottom)]) @ matrix.T
    if not xp.all(corners[:, 2] * corners[0, 2] > 0):
        raise FitError(_TOO_WIDE)
    x, y = (corners[:, :2] / corners[:, 2:]).T
    return math.ceil(min(x)), math.ceil(min(y)), math.floor(max(x)) + 1, math.floor(max(y)) + 1


def _moved(matrix: Array, left: int, top: int, zoom: float = 1.0) -> Array:
    return host_namespace.asarray([[zoom, 0, -zoom * left], [0, zoom, -zoom * top], [0, 0, 1.0]]) @ matrix


def _project(
    photo: Array,
    alpha: bool,
    matrix: Array,
    shape: tuple[int, int],
    channels: int,
    order: int,
    reduction: float = 1,
) -> Array:
    """A photo's colours as floats on a canvas, NaN where it is absent or transparent."""
    xp, colors = namespace(photo), cast(photo, working_dtype(photo))
    if alpha:
        colors = xp.where(colors[..., -1:] > 0, colors[..., :-1], xp.nan)
    if reduction > 1:  # far quicker than the warp's own averaging
        small = tuple(math.ceil(side / reduction) for side in colors.shape[:2])
        down, across = (side / less for side, less in zip(colors.shape, small, strict=False))
        matrix = matrix @ [[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]]
        colors = resize_stack(colors[None, ...], small)[0, ...]
    warped = warp(colors, matrix, shape=shape, order=order, fill=math.nan, channel_axis=-1, has_alpha=False)
    return xp.broadcast_to(warped, (*shape, channels))


def _as_photos(
    images: ArrayLike | Sequence[ArrayLike], channel_axis: ChannelAxis, has_alpha: HasAlpha
) -> tuple[list[Array], list[bool], int]:
    """The photos as (H, W, C), which of them have alpha, and the panorama's channels."""
    photos = [
        one_image(image, channel_axis, has_alpha, f"images[{index}]")
        for index, image in enumerate(as_images(images))
    ]
    namespace(*photos)
    if any(photo.dtype != photos[0].dtype for photo in photos):
        raise ValueError(
            f"images must share one dtype, got {', '.join(str(photo.dtype) for photo in photos)}"
        )
    alphas = [find_alpha(photo[None, ...], has_alpha) for photo in photos]
    channels = {photo.shape[2] - alpha for photo, alpha in zip(photos, alphas, strict=True)}
    if len(channels - {1}) > 1:
        raise ValueError(
            f"images must be grey or share their number of channels, got {sorted(channels)}; see has_alpha"
        )
    return photos, alphas, max(channels)


@public
def stitch(
    images: ArrayLike | Sequence[ArrayLike],
    *,
    model: type[Transform] = Homography,
    exposure: bool = True,
    rng: Rng = 0,
    progress: Progress = False,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Panorama:
    """One flat image, in the plane of the middle photo, from overlapping photos in any order.

    All the overlaps are adjusted together, exposure is evened out, and each join follows the seam along which
    the photos differ least and is blended band by band (Brown and Lowe, 2007). A photo that overlaps no
    other, or a view too wide for a plane, raises `FitError`.

    Parameters
    ----------
    images : sequence of arrays, each (H, W) or (H, W, C)
        The photos, of one dtype and any sizes.
    model : class
        `Homography` suits a rotating camera or a flat scene; `Affine` or less suits scans and microscopes.
    exposure : bool
        False keeps each photo's own values.

    Returns
    -------
    panorama : Panorama
        The image, and where each photo lies in it.

    Examples
    --------
    >>> import numpy, xpcv
    >>> scene = xpcv.filters.gaussian(numpy.random.default_rng(0).random((80, 150)), 2)
    >>> stitch([scene[:, 50:], scene[:, :110]], model=xpcv.geometry.Translation).image.shape
    (80, 150)
    """
    model, (photos, alphas, channels) = checked_model(model), _as_photos(images, channel_axis, has_alpha)
    xp, shapes = namespace(photos[0]), [photo.shape for photo in photos]
    views = [
        view
        for _, view in zip(
            track(photos, "Keypoints", progress), describe(photos, KEYPOINTS, has_alpha), strict=True
        )
    ]
    placed = place_photos(find_links(views, model, rng, progress), shapes, model)

    lefts, tops, rights, bottoms = zip(
        *(_bounds(placed[i], shape) for i, shape in enumerate(shapes)), strict=True
    )
    height, width = max(bottoms) - min(tops), max(rights) - min(lefts)
    if height * width > _MAX_STRETCH * sum(shape[0] * shape[1] for shape in shapes):
        raise FitError(_TOO_WIDE)
    image_shape((height, width), "the panorama")
    matrices = [unit_corner(_moved(placed[i], min(lefts), min(tops))) for i in range(len(photos))]

    zoom = min(1.0, math.sqrt(_PREVIEW_PIXELS / (height * width)))
    small = math.ceil(zoom * height), math.ceil(zoom * width)
    previews = [
        _project(photo, alpha, _moved(matrix, 0, 0, zoom), small, channels, 1, 1 / zoom)
        for photo, alpha, matrix in zip(photos, alphas, matrices, strict=True)
    ]
    gains = exposure_gains(
        xp.stack(previews),
        [photo[..., :channels] if photo.shape[2] > channels else photo for photo in photos],
    )
    gains = gains if exposure else xp.ones_like(gains)

    canvas = xp.full((height, width, channels), xp.nan, dtype=gains.dtype, device=device(gains))
    for order, index in enumerate(track(list(placed), "Blending", progress)):
        levels = blend_levels(shapes[index])
        left, top, right, bottom = _bounds(matrices[index], shapes[index])
        radius = 3 * 2**levels  # of the widest band
        left, top = max(left - radius, 0), max(top - radius, 0)
        window = (
            slice(top, min(bottom + radius, height)),
            slice(left, min(right + radius, width)),
            slice(None),
        )
        old = canvas[window]
        new = gains[index, :] * _project(
            photos[index], alphas[index], _moved(matrices[index], left, top), old.shape[:2], channels, 3
        )
        canvas[window] = join(old, new, levels) if order else new

    mask = present(canvas)
    image = cast(xp.where(mask[..., None], canvas, 0.0), photos[0].dtype)
    if channels == 1:
        image = image[..., 0]
    return Panorama(image, mask, to_device_of((canvas,), [model(matrix) for matrix in matrices]), gains)
