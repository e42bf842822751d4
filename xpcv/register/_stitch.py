"""Stitching photos into a panorama."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Literal

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, Progress, Rng
from xpcv.backend.alpha import find_alpha
from xpcv.backend.arrays import device, host_namespace, like, namespace, to_numpy
from xpcv.backend.checks import FitError, as_points, choice, image_shape
from xpcv.backend.datasets import as_images, one_image
from xpcv.backend.dtypes import cast, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.progress import track
from xpcv.backend.records import record
from xpcv.geometry import Homography, Transform, Translation
from xpcv.geometry._matrices import to_device_of
from xpcv.register._align import KEYPOINTS, checked_model, describe
from xpcv.register._blending import blend_levels, exposure_gains, join, present
from xpcv.register._canvases import Box, CurvedCanvas, FlatCanvas, Projection, suitable_projection
from xpcv.register._placement import Link, NoOverlap, chain_from, find_links, groups_of, place_photos
from xpcv.register._rotations import fit_rig
from xpcv.register._tiles import link_by_intensity, place_tiles
from xpcv.transform._resize import resize_stack

_PREVIEW_PIXELS, _PIXELS_PER_PHOTO = (2**14, 2**16), 2**10  # that exposure is compared on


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
        From each photo to the image. Empty off the plane, where no matrix does that.
    gains : array, shape (N, C)
        What each photo's channels were multiplied by.
    projection : {"plane", "cylinder", "sphere"}
        The surface that the image lies on.
    left_out : list of int
        The indices of the photos that were dropped. They have no row in the other attributes.
    focal : float or None
        Off the plane: the photos' focal length in pixels, which is also the image's pixels per radian.
    rotations : array of shape (N, 3, 3), or None
        Off the plane: from the world, whose y points down, to each camera.
    origin : (int, int) or None
        Off the plane: the x and y at which the image shows the world's z axis, on the horizon.
    """

    image: Array
    mask: Array
    transforms: list[Transform]
    gains: Array
    projection: Projection = "plane"
    left_out: list[int] = dataclasses.field(default_factory=list)
    focal: float | None = None
    rotations: Array | None = None
    origin: tuple[int, int] | None = None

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
        transforms = [shift @ each for each in self.transforms]
        origin = self.origin and (self.origin[0] - left, self.origin[1] - top)
        return dataclasses.replace(self, image=image, mask=mask, transforms=transforms, origin=origin)


def _window(surface: FlatCanvas | CurvedCanvas, photo: int, earlier: list[int], radius: int) -> Box:
    """A photo's box, and what `earlier` ones cover within `radius` of it. It may pass a ring's right side."""
    (height, width), own = surface.shape, surface.boxes[photo]
    across = min(radius, (width - (own[2] - own[0])) // 2) if surface.is_closed else radius
    low, high = (own[0] - across, own[1] - radius), (own[2] + across, own[3] + radius)
    near = [
        (left + turn, top, right + turn, bottom)
        for left, top, right, bottom in (surface.boxes[other] for other in (photo, *earlier))
        for turn in ((-width, 0, width) if surface.is_closed else (0,))
        if left + turn < high[0] and right + turn > low[0] and top < high[1] and bottom > low[1]
    ]
    # Boxes on a curved canvas may be a pixel short.
    left, top = (max(min(box[axis] for box in near) - 1, low[axis]) for axis in (0, 1))
    right, bottom = (min(max(box[2 + axis] for box in near) + 1, high[axis]) for axis in (0, 1))
    left, right = (
        (left % width, left % width + right - left)
        if surface.is_closed
        else (max(left, 0), min(right, width))
    )
    return left, max(top, 0), right, min(bottom, height)


def _composite(
    photos: list[Array],
    alphas: list[bool],
    channels: int,
    surface: FlatCanvas | CurvedCanvas,
    sequence: list[int],
    exposure: bool,
    progress: Progress,
) -> tuple[Array, Array]:
    """The photos joined in a `sequence`, as (C, H, W) floats, NaN where none shows, and their gains."""
    xp, (height, width) = namespace(photos[0]), image_shape(surface.shape, "the panorama")

    def project(index: int, window: Box, zoom: float) -> Array:
        colors, to_photo = cast(photos[index], working_dtype(photos[index])), host_namespace.eye(3)
        if alphas[index]:
            colors = xp.where(colors[..., -1:] > 0, colors[..., :-1], xp.nan)
        if zoom < 1:  # far quicker than the warp's own averaging
            small = tuple(math.ceil(side * zoom) for side in colors.shape[:2])
            down, across = (side / less for side, less in zip(colors.shape, small, strict=False))
            to_photo[:2] = [[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]]
            colors = resize_stack(colors[None, ...], small)[0, ...]
        drawn = surface.draw(index, colors, to_photo, window, zoom)
        return xp.stack([drawn[..., channel % drawn.shape[2]] for channel in range(channels)])

    pixels = sorted([*_PREVIEW_PIXELS, _PIXELS_PER_PHOTO * len(photos)])[1]
    zoom = min(1.0, math.sqrt(pixels / (height * width)))
    gains = exposure_gains(
        xp.stack([project(index, (0, 0, width, height), zoom) for index in range(len(photos))]),
        [photo[..., :channels] if photo.shape[2] > channels else photo for photo in photos],
    )
    gains = gains if exposure else xp.ones_like(gains)

    canvas = xp.full((channels, height, width), xp.nan, dtype=gains.dtype, device=device(gains))
    for done, index in enumerate(track(sequence, "Blending", progress)):
        levels = blend_levels(photos[index].shape)
        left, top, right, bottom = _window(surface, index, sequence[:done], 3 * 2**levels)  # the widest band
        cut = min(right, width)  # what lies past it goes round to the other side
        old = canvas[:, top:bottom, left:cut]
        if cut < right:
            old = xp.concat([old, canvas[:, top:bottom, : right - cut]], axis=2)
        new = project(index, (left, top, right, bottom), 1.0)
        new *= gains[index, :, None, None]
        new = join(old, new, levels) if done else new
        canvas[:, top:bottom, left:cut] = new[..., : cut - left]
        if cut < right:
            canvas[:, top:bottom, : right - cut] = new[..., cut - left :]
    return canvas, gains


def _link_photos(
    photos: list[Array], model: type[Transform], has_alpha: HasAlpha, rng: Rng, progress: Progress
) -> tuple[list[int], list[Link]]:
    """The largest group of overlapping photos, and its links, which count within the group."""
    described = zip(track(photos, "Keypoints", progress), describe(photos, KEYPOINTS, has_alpha), strict=True)
    links = find_links([view for _, view in described], model, rng, progress)
    if model is Translation:
        links += link_by_intensity(photos, links, has_alpha, progress)
    kept = max((sorted(group) for group in groups_of(links, len(photos))), key=len)
    return kept, [
        link._replace(first=kept.index(link.first), second=kept.index(link.second))
        for link in links
        if link.first in kept
    ]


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
    projection: Literal["auto", "plane", "cylinder", "sphere"] = "auto",
    positions: ArrayLike | None = None,
    strays: Literal["refuse", "drop"] = "refuse",
    exposure: bool = True,
    rng: Rng = 0,
    progress: Progress = False,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Panorama:
    """One image, up to a closed 360°, from overlapping photos in any order.

    All the overlaps are adjusted together, exposure is evened out, and each join follows the seam along which
    the photos differ least and is blended band by band (Brown and Lowe, 2007). Photos that do not fit
    the projection raise `FitError`.

    Parameters
    ----------
    images : sequence of arrays, each (H, W) or (H, W, C)
        The photos, of one dtype and any sizes.
    model : class
        `Homography` suits a rotating camera or a flat scene; `Affine` or less suits scans and microscopes.
    projection : {"auto", "plane", "cylinder", "sphere"}
        "auto" takes the middle photo's plane up to a view of 120°, then a cylinder, and a sphere beyond 60°
        from the horizon. The last two need photos taken from one spot at one focal length.
    positions : array, shape (N, 2), optional
        The x and y of each tile's top left in pixels, to a tenth of its side. Tiles are then only shifted.
    strays : {"refuse", "drop"}
        Whether photos that overlap none of the largest group raise `NoOverlap`, or are left out.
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
    choice(projection, "projection", ("auto", "plane", "cylinder", "sphere"))
    choice(strays, "strays", ("refuse", "drop"))
    may_turn = model is Homography and positions is None
    if projection in ("cylinder", "sphere") and not may_turn:
        raise ValueError(
            f"projection {projection!r} is for a turning camera, and takes no model or positions"
        )

    xp, left_out, rig = namespace(photos[0]), [], None
    if positions is None:
        kept, links = _link_photos(photos, model, has_alpha, rng, progress)
        left_out = [index for index in range(len(photos)) if index not in kept]
        if left_out and (strays == "refuse" or len(kept) == 1):
            raise NoOverlap(left_out)
        photos, alphas = [photos[index] for index in kept], [alphas[index] for index in kept]
    shapes = [photo.shape for photo in photos]
    if may_turn and projection != "plane":
        rig = fit_rig(links, shapes)
    if projection == "auto":
        projection = suitable_projection(rig, shapes) if rig else "plane"

    surface: FlatCanvas | CurvedCanvas
    if projection != "plane":
        if rig is None:
            raise FitError(f"a {projection} needs two or more photos taken from one spot at one focal length")
        surface, placed = CurvedCanvas(rig, shapes, projection), chain_from(0, links)
    else:
        if positions is None:
            placed = place_photos(links, shapes, model)
        else:
            stage = to_numpy(as_points(positions, "positions"))
            if stage.shape[0] != len(photos):
                raise ValueError(
                    f"positions must have a row for each of {len(photos)} images, got {len(stage)}"
                )
            placed = place_tiles(photos, stage, has_alpha, progress)
        surface = FlatCanvas(placed, shapes)

    canvas, gains = _composite(photos, alphas, channels, surface, list(placed), exposure, progress)
    mask = present(canvas)
    planes = xp.unstack(cast(xp.where(mask, canvas, 0.0), photos[0].dtype))
    image = xp.stack(planes, axis=2) if channels > 1 else planes[0]
    if isinstance(surface, CurvedCanvas):
        focal, rotations = surface.rig.focal, like(surface.rig.rotations, canvas)
        return Panorama(image, mask, [], gains, projection, left_out, focal, rotations, surface.origin)
    transforms = to_device_of((canvas,), [model(matrix) for matrix in surface.matrices])
    return Panorama(image, mask, transforms, gains, projection, left_out)
