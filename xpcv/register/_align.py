"""Aligning two images by their keypoints or their intensities."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

from xpcv import features, fit
from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, Rng, Tree
from xpcv.backend.arrays import as_array, dtype_name, host_namespace, is_host, like, namespace, to_numpy
from xpcv.backend.checks import choice
from xpcv.backend.datasets import one_image
from xpcv.backend.entry import public
from xpcv.backend.primitives import chunks, gather, true_positions
from xpcv.backend.records import record
from xpcv.backend.threads import side_by_side
from xpcv.cluster._nearest import nearest
from xpcv.color._gray import gray_planes
from xpcv.features import Keypoints
from xpcv.geometry import Affine, Homography, Transform, Translation
from xpcv.geometry._matrices import affine_matrix, apply_matrix, identity, invert, to_device_of
from xpcv.register._levels import Levels
from xpcv.register._overlays import common_shift, is_everywhere, share_scene
from xpcv.register._patch_matching import match_patches
from xpcv.register._stamps import overlay_scene
from xpcv.register._verification import MIN_SUPPORT, MatchedKeypoints, Verification, verify
from xpcv.transform._warp import fit_canvas, warp

KEYPOINTS = 8000  # more add little accuracy, and matching takes their square
_MAX_UPSAMPLED_PIXELS = 4_000_000  # larger photos have keypoints enough
_MAX_BATCHED_PIXELS = 2**23  # of the images whose pyramids a device holds at once
_MAX_SHARED_PIXELS = 2**19  # a larger image keeps the threads busy by itself
_MIN_PATCHES = 16
_SHARP_SCALE = 3.0  # of the keypoints that sharp images share; blurred ones share only larger keypoints
_NEARBY, _MIN_LIKENESS = (
    4,
    0.85,
)  # keypoints that may be a partner under a model, and their descriptors' cosine
# Patches can slip by a period of a pattern, so this fraction of the keypoints must still agree with them.
_MIN_AGREEMENT = 2 / 3
_MAX_OVERLAY = 0.8  # what has a greater fraction of the keypoints is the scene
# SIFT bears a squeeze of about 1.7, so one of 2.5, in enough directions, reaches views 75° apart.
_TILTS, _MAX_TILTED_PIXELS = [(2.5, math.pi * index / 6) for index in (0, 3, 1, 2, 4, 5)], 2**20


@record
class Alignment(fit.Fit):
    """A `Fit` between two images.

    Attributes
    ----------
    model : Transform
        From the moving image to the fixed one.
    source, destination : array, shape (N, 2)
        The final matches, in the moving and the fixed image. By intensity, the pixels that were compared.
    inliers : bool array, shape (N,)
        Which of them support the transform.
    rms : float
        Their root mean square distance, in pixels.
    iterations : int
        The samples that RANSAC took, or the steps by intensity.
    reason : str or None
        Why it failed.
    """

    source: Array = dataclasses.field(kw_only=True)
    destination: Array = dataclasses.field(kw_only=True)


def checked_model(model: object) -> type[Transform]:
    if not isinstance(model, type) or not issubclass(model, Transform):
        raise TypeError(f"model must be a transform class of xpcv.geometry, such as Affine; got {model!r}")
    return model


class View(NamedTuple):
    """An (H, W, C) image with its keypoints, and whether those are all that it has or only the strongest."""

    image: Array
    keypoints: Keypoints
    has_alpha: HasAlpha
    is_complete: bool


def describe(images: list[Array], count: int | None, has_alpha: HasAlpha) -> Iterator[View]:
    """On a device, neighbouring images of one kind go as one batch, which takes the launches of one."""
    xp, on_host = namespace(*images), is_host(images[0])

    def describe_alike(alike: list[Array]) -> list[View]:
        batch = xp.stack(alike) if len(alike) > 1 else alike[0][None, ...]
        upsample = batch.shape[1] * batch.shape[2] <= _MAX_UPSAMPLED_PIXELS
        found = features.sift(
            batch, count=count, root=True, upsample=upsample, channel_axis=-1, has_alpha=has_alpha
        )
        pairs = zip(alike, cast(list[Keypoints], found), strict=True)
        return [View(image, each, has_alpha, count is None or len(each) < count) for image, each in pairs]

    for (shape, _), group in itertools.groupby(images, lambda image: (image.shape, dtype_name(image.dtype))):
        alike, pixels = list(group), shape[0] * shape[1]
        parts = chunks(len(alike), pixels, 1 if on_host else _MAX_BATCHED_PIXELS)
        small = on_host and pixels <= _MAX_SHARED_PIXELS
        for views in side_by_side(describe_alike, [alike[part] for part in parts], worthwhile=small):
            yield from views


def match_keypoints(moving: Keypoints, fixed: Keypoints) -> MatchedKeypoints:
    pairs = features.match(moving, fixed).pairs
    (source, scale, angle), (destination, other_scale, other_angle) = (
        [gather(column, pairs[:, side]) for column in (each.xy, each.scale, each.angle)]
        for side, each in enumerate((moving, fixed))
    )
    return MatchedKeypoints(source, destination, scale, other_scale, angle, other_angle)


def _match_nearby(moving: Keypoints, fixed: Keypoints, matrix: Array, radius: float) -> tuple[Array, Array]:
    """(N, 2) keypoints that a host matrix brings close and that look alike. They need not be unique."""
    xp, source = namespace(moving.xy), moving.xy
    moved = apply_matrix(like(matrix, source), source)
    near, squares = nearest(xp.astype(moved, xp.float32), xp.astype(fixed.xy, xp.float32), _NEARBY)
    likeness = xp.sum(gather(fixed.descriptors, near) * moving.descriptors[:, None, :], axis=2)
    likeness = xp.where(squares < radius**2, likeness, 0.0)
    partners = xp.take_along_axis(near, xp.argmax(likeness, axis=1, keepdims=True), axis=1)[:, 0]
    rows = true_positions(xp.max(likeness, axis=1) > _MIN_LIKENESS)
    return gather(source, rows), gather(fixed.xy, gather(partners, rows))


def _lack_of_detail(moving: View, fixed: View) -> str | None:
    for name, view in (("first", moving), ("second", fixed)):
        if (count := len(view.keypoints)) < 3 * MIN_SUPPORT:
            return f"the {name} image is too plain, blurred or small to align: it has {count} keypoints"
    return None


def _overlay_shift(
    moving: View,
    fixed: View,
    matches: MatchedKeypoints,
    found: fit.Fit,
    checked: Verification,
    threshold: float,
) -> Array | None:
    """The shift of a stamp or logo, if that is all that a fit rests on."""
    # A stamp has the strongest keypoints, so only all of them tell where an image has detail.
    is_complete = moving.is_complete and fixed.is_complete
    if is_complete and checked.inliers > _MAX_OVERLAY * min(len(moving.keypoints), len(fixed.keypoints)):
        return None
    source, destination, inliers, keypoints = to_numpy((*matches[:2], found.inliers, fixed.keypoints.xy))
    shift = common_shift(source[inliers], destination[inliers], threshold)
    if shift is None or is_everywhere(
        destination[inliers], keypoints if is_complete else None, shift, moving.image.shape
    ):
        return None
    # Outside a small stamp, the fit itself may go anywhere.
    matrices = [affine_matrix(identity(2, shift), shift), checked.matrix]
    return None if share_scene(moving.image, fixed.image, fixed.has_alpha, matrices) else shift


def align_views(
    moving: View,
    fixed: View,
    model: type[Transform],
    threshold: float | None,
    rng: Rng,
    matches: MatchedKeypoints | None = None,
) -> Alignment:
    xp, shape = namespace(moving.image), (fixed.image.shape[0], fixed.image.shape[1])
    # Lenses and parallax err by a fraction of the image, whatever its resolution.
    pixels = max(3.0, max(shape) / 640) if threshold is None else threshold
    ransac = functools.partial(fit.ransac, model, threshold=pixels, rng=rng)

    def fit_keypoints(matches: MatchedKeypoints) -> tuple[fit.Fit, Verification | str]:
        """The fit, with its verification or the reason not to believe it."""
        found, count = ransac(matches.source, matches.destination), matches.source.shape[0]
        if not found:
            few = count <= MIN_SUPPORT
            return (
                found,
                f"only {count} keypoints match" if few else f"{count} keypoints match, but fix no transform",
            )
        checked = verify(matches, found.model.matrix, shape, pixels)
        if checked.supporting < checked.needed:
            agreeing = f"only {checked.supporting:.0f} matching keypoints agree on one transform"
            return found, f"{agreeing}, and {math.ceil(checked.needed)} are needed"
        return found, checked

    matches = match_keypoints(moving.keypoints, fixed.keypoints) if matches is None else matches
    found, checked = fit_keypoints(matches)
    if (
        not isinstance(checked, str)
        and (shift := _overlay_shift(moving, fixed, matches, found, checked, pixels)) is not None
    ):
        misses = matches.destination - matches.source - like(shift, matches.source)
        moved = true_positions(xp.linalg.vector_norm(misses, axis=1) > pixels)
        matches = MatchedKeypoints(*(gather(column, moved) for column in matches))
        found, checked = fit_keypoints(matches)
        if isinstance(checked, str):
            checked = "only a small part matches, such as a date stamp or a logo"
    if isinstance(checked, str):
        too_simple = f", or differ by more than a {model.__name__} allows" * (model is not Homography)
        reason = (
            _lack_of_detail(moving, fixed)
            or f"the images do not seem to show the same scene{too_simple}: {checked}"
        )
        found = fit.Fit.failed(reason, matches.source, found.iterations)
    else:
        zoom, coarseness = math.exp(checked.log_zoom), math.exp(checked.log_scale) / _SHARP_SCALE
        # Match again under the model: patches, or if they do not bear it out, as in noise, keypoints.
        for match_again, needed in (
            (
                lambda m: match_patches(moving.image, fixed.image, m, zoom, coarseness, fixed.has_alpha),
                _MIN_PATCHES,
            ),
            (lambda m: _match_nearby(moving.keypoints, fixed.keypoints, m, 2 * pixels), int(checked.inliers)),
        ):
            source, destination = match_again(checked.matrix)
            refined = ransac(source, destination, min_inliers=needed)
            if (
                refined
                and verify(matches, refined.model.matrix, shape, pixels).inliers
                >= _MIN_AGREEMENT * checked.inliers
            ):
                return Alignment(**vars(refined), source=source, destination=destination)
    return Alignment(**vars(found), source=matches.source, destination=matches.destination)


def _align_tilted(
    moving: View, fixed: View, model: type[Transform], count: int | None, threshold: float | None, rng: Rng
) -> Alignment | None:
    """Match each image, as it would look from the side, with the other (Morel and Yu, 2009)."""
    planes = [
        gray_planes(view.image, -1, view.has_alpha, centered=True)[0][0, ...] for view in (moving, fixed)
    ]

    def seen(side: int, matrix: Array, shape: tuple[int, ...]) -> View:
        moved = warp(planes[side], matrix, shape=shape, fill=math.nan)
        return next(describe([moved[..., None]], count, False))

    for (tilt, angle), side in itertools.product(_TILTS, (0, 1)):
        cos, sin = math.cos(angle), math.sin(angle)
        zoom = min(1.0, math.sqrt(_MAX_TILTED_PIXELS / math.prod(planes[side].shape)))
        rows = [[zoom * cos / tilt, zoom * sin / tilt, 0.0], [-zoom * sin, zoom * cos, 0.0], [0.0, 0.0, 1.0]]
        squeeze = Affine(host_namespace.asarray(rows))
        offset, shape = fit_canvas(planes[side].shape, squeeze)
        squeezed = offset.matrix @ squeeze.matrix
        rough = align_views(seen(side, squeezed, shape), (fixed, moving)[side], model, threshold, rng)
        if not rough:
            continue
        # Under that transform the views look alike, so far more keypoints match, and must bear it out.
        matrix = to_numpy(rough.model.matrix) @ squeezed
        matrix = invert(matrix) if side else matrix
        if found := align_views(seen(0, matrix, planes[1].shape), fixed, model, threshold, rng):
            whole = to_device_of((planes[0],), model(to_numpy(found.model.matrix) @ matrix))
            source = apply_matrix(like(invert(matrix), found.source), found.source)
            return dataclasses.replace(found, _model=whole, source=source)
    return None


def _as_masks(mask: Tree) -> tuple[ArrayLike | None, ArrayLike | None]:
    is_pair = isinstance(mask, list | tuple) and len(mask) == 2
    if is_pair and all(each is None or as_array(each, "mask").ndim == 2 for each in mask):
        return mask[0], mask[1]
    return mask, mask


def _as_pair(
    moving: ArrayLike, fixed: ArrayLike, mask: Tree, channel_axis: ChannelAxis, has_alpha: HasAlpha
) -> tuple[Array, Array, HasAlpha]:
    """Two (H, W, C) images, NaN where a mask hides them, and whether they have alpha then."""
    first = one_image(moving, channel_axis, has_alpha, "moving")
    second = one_image(fixed, channel_axis, has_alpha, "fixed")
    namespace(first, second)
    if mask is None:
        return first, second, has_alpha
    first, second = (
        gray_planes(image, -1, has_alpha, part, centered=True)[0][0, ..., None]
        for image, part in zip((first, second), _as_masks(mask), strict=True)
    )
    return first, second, False


def _align_intensities(
    moving: Array, fixed: Array, model: type[Transform], has_alpha: HasAlpha, *, whole_scene: bool
) -> Alignment:
    """With `whole_scene`, it is not enough that a strong part agrees, such as a date stamp."""
    found = overlay_scene(Levels(moving, has_alpha), Levels(fixed, has_alpha), model)
    if found is None or (whole_scene and not share_scene(moving, fixed, has_alpha, [found.matrix])):
        reason = f"no {model.__name__} stands out: the images are unrelated, blank or periodic"
        nothing = like([[0.0, 0.0]], moving)[:0, :]
        return Alignment(**vars(fit.Fit.failed(reason, nothing)), source=nothing, destination=nothing)
    transform = to_device_of((moving,), model(found.matrix))
    xy: Array = to_numpy(found.xy).astype(float)
    source, xy, inliers = (
        like(x, moving) for x in (apply_matrix(invert(found.matrix), xy), xy, found.inliers)
    )
    return Alignment(transform, inliers, found.rms, found.iterations, source=source, destination=xy)


@public
def phase_correlation(
    moving: ArrayLike,
    fixed: ArrayLike,
    *,
    mask: ArrayLike | tuple[ArrayLike | None, ArrayLike | None] | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Alignment:
    """The shift that lays `moving` on `fixed`, to a small fraction of a pixel.

    The peak of the phase correlation gives whole pixels, also beyond half the image, and least squares on
    the overlap gives the fraction. A burnt-in date or scale bar is looked past, and so is vignetting. The
    fit fails unless one peak stands out.

    Parameters
    ----------
    moving, fixed : array, shape (H, W) or (H, W, C)
        The images, of any two sizes from 16×16.
    mask : bool array of shape (H, W), or a pair, optional
        True where the images count: one for both, or (moving, fixed), of which one may be None.

    Returns
    -------
    fit : Alignment
        Its `model` is a `Translation`. False, with a `reason`, if it failed.

    Examples
    --------
    >>> import skimage.data
    >>> photo = skimage.data.camera()
    >>> phase_correlation(photo[9:, 4:], photo).model.translation.round(1).tolist()
    [4.0, 9.0]
    """
    moving, fixed, has_alpha = _as_pair(moving, fixed, mask, channel_axis, has_alpha)
    return _align_intensities(moving, fixed, Translation, has_alpha, whole_scene=False)


@public
def align(
    moving: ArrayLike,
    fixed: ArrayLike,
    *,
    model: type[Transform] = Homography,
    method: Literal["auto", "keypoints", "intensity"] = "auto",
    count: int | None = KEYPOINTS,
    threshold: float | None = None,
    mask: ArrayLike | tuple[ArrayLike | None, ArrayLike | None] | None = None,
    rng: Rng = 0,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Alignment:
    """The transform that maps `moving` onto `fixed`, as a `Fit`.

    RootSIFT, matching and RANSAC find it, and patches from all over the overlap refine it. The fit fails
    unless enough keypoints agree with it in position, scale and direction, so unrelated images are refused.
    If they do not, an `Affine` or a `Homography` is sought again under simulated tilts.
    `warp(moving, fit.model, shape=fixed.shape[:2])` lays one over the other.

    Parameters
    ----------
    moving, fixed : array, shape (H, W) or (H, W, C)
        The images, of any two sizes.
    model : class
        `Translation`, `Rigid`, `Similarity`, `Affine` or `Homography`.
    method : {"auto", "keypoints", "intensity"}
        "intensity" compares the pixels themselves, from coarse to fine, and needs no keypoints. It finds any
        shift and turn, but only a slight zoom or tilt. "auto" tries it if keypoints fail.
    count : int or None
        The most keypoints to use from each image.
    threshold : float, optional
        An inlier's greatest error in `fixed`. By default 3 pixels, and more beyond a side of 1920.
    mask : bool array of shape (H, W), or a pair, optional
        True where the images count: one for both, or (moving, fixed), of which one may be None.

    Returns
    -------
    fit : Alignment
        False, with a `reason`, if it failed.

    Examples
    --------
    >>> import numpy, xpcv
    >>> scene = xpcv.filters.gaussian(numpy.random.default_rng(0).random((90, 90)), 2)
    >>> align(scene[9:, 4:], scene, model=xpcv.geometry.Translation).model.translation.round().tolist()
    [4.0, 9.0]
    """
    model, method = checked_model(model), choice(method, "method", ("auto", "keypoints", "intensity"))
    moving, fixed, has_alpha = _as_pair(moving, fixed, mask, channel_axis, has_alpha)
    if method == "intensity":
        return _align_intensities(moving, fixed, model, has_alpha, whole_scene=True)
    first, second = describe([moving, fixed], count, has_alpha)
    found = align_views(first, second, model, threshold, rng)
    if not found and model.generality >= Affine.generality and not _lack_of_detail(first, second):
        found = _align_tilted(first, second, model, count, threshold, rng) or found
    if found or method == "keypoints":
        return found
    return _align_intensities(moving, fixed, model, has_alpha, whole_scene=True) or found
