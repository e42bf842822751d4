"""Aligning two images by their keypoints."""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

from xpcv import features, fit
from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import namespace
from xpcv.backend.datasets import one_image
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, true_positions
from xpcv.features import Keypoints
from xpcv.geometry import Homography, Transform
from xpcv.register._patch_matching import match_patches

KEYPOINTS = 8000  # more add little accuracy, and matching takes their square
_MOST_UPSAMPLED_PIXELS = 4_000_000  # larger photos have keypoints enough
_LEAST_WITNESSES, _LEAST_PATCHES = 8, 16
_LEAST_SHARE = 0.15  # of the matches in the overlap
_TURN_TOLERANCE, _SCALE_TOLERANCE = math.radians(30), 1.7


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Alignment(fit.Fit):
    """A `Fit` between images, with the (N, 2) matches `source` and `destination` that `inliers` refers to."""

    source: Array = None
    destination: Array = None


def checked_model(model: Any) -> type[Transform]:
    if not isinstance(model, type) or not issubclass(model, Transform):
        raise TypeError(f"model must be a transform class of xpcv.geometry, such as Affine; got {model!r}")
    return model


class View(NamedTuple):
    """An (H, W, C) image with its keypoints."""

    image: Array
    keypoints: Keypoints


def describe(image: Array, count: int | None) -> View:
    upsample = image.shape[0] * image.shape[1] <= _MOST_UPSAMPLED_PIXELS
    return View(image, features.sift(image, count=count, root=True, upsample=upsample, channel_axis=-1))


def _places(keypoints: Keypoints, rows: Array) -> Keypoints:
    undescribed = dataclasses.replace(keypoints, descriptors=keypoints.descriptors[:, :0])
    return Keypoints(*(gather(getattr(undescribed, f.name), rows) for f in dataclasses.fields(Keypoints)))


def _frames_agree(transform: Transform, a: Keypoints, b: Keypoints) -> Array:
    """Whether the transform also carries each keypoint's scale and direction to its match's."""
    xp, origin = namespace(a.xy), transform(a.xy)
    cos, sin = (xp.astype(each, xp.float64) for each in (xp.cos(a.angle), xp.sin(a.angle)))
    along = transform(a.xy + xp.stack([cos, sin], axis=1)) - origin
    across = transform(a.xy + xp.stack([-sin, cos], axis=1)) - origin
    area = along[:, 0] * across[:, 1] - along[:, 1] * across[:, 0]
    # A gradient stays normal to its edge, so it follows the edge's direction rather than its own.
    turn = xp.atan2(-across[:, 0], across[:, 1]) - xp.astype(b.angle, xp.float64)
    zoom = xp.sqrt(area) * xp.astype(a.scale / b.scale, xp.float64)
    return (xp.cos(turn) > math.cos(_TURN_TOLERANCE)) & (xp.abs(xp.log(zoom)) < math.log(_SCALE_TOLERANCE))


def _doubt(found: fit.Fit, a: Keypoints, b: Keypoints, shape: tuple[int, ...]) -> str | None:
    """Why a fit should not be believed, if there is a reason (after Brown and Lowe, 2007)."""
    if not found:
        few = len(a) <= _LEAST_WITNESSES
        return f"only {len(a)} keypoints match" if few else f"{len(a)} keypoints match, but fix no transform"
    xp = namespace(a.xy)
    x, y = xp.unstack(found.model(a.xy), axis=1)
    in_overlap = int(xp.count_nonzero((x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0])))
    # A place with several directions is one witness.
    cell = xp.astype(a.xy[:, 1] / 2, xp.int64) * 2**31 + xp.astype(a.xy[:, 0] / 2, xp.int64)
    witnesses = xp.unique_values(cell[found.inliers & _frames_agree(found.model, a, b)]).shape[0]
    needed = _LEAST_WITNESSES + _LEAST_SHARE * in_overlap
    if witnesses < needed:
        return (
            f"only {witnesses} matching keypoints agree on one transform, and {math.ceil(needed)} are needed"
        )
    return None


def _lack_of_detail(moving: View, fixed: View) -> str | None:
    for name, view in (("first", moving), ("second", fixed)):
        if (count := len(view.keypoints)) < 3 * _LEAST_WITNESSES:
            return f"the {name} image is too plain, blurred or small to align: it has {count} keypoints"
    return None


def _is_overlay(a: Array, b: Array, view: View, threshold: float) -> bool:
    """Whether (N, 2) matches only show a date stamp or logo, on a picture that has other detail.

    Such marks stay in place, and take a few narrow rows near the top or bottom, but not their whole width.
    """
    xp, (height, width) = namespace(a), view.image.shape[:2]

    def in_margins(xy: Array) -> Array:
        return xp.abs(xy[:, 1] / height - 0.5) > 0.3

    def reach(values: Array, size: int) -> float:
        return float(xp.unique_values(xp.astype(values * (32 / size), xp.int64)).shape[0] / 32)

    marks = (xp.linalg.vector_norm(a - b, axis=1) < threshold) & in_margins(b)
    if int(xp.count_nonzero(marks)) < 0.8 * b.shape[0]:
        return False
    detail = int(xp.count_nonzero(~in_margins(view.keypoints.xy)))
    return (
        detail > _LEAST_WITNESSES
        and reach(b[marks][:, 1], height) < 0.2
        and reach(b[marks][:, 0], width) < 0.85
    )


def align_views(moving: View, fixed: View, model: Any, threshold: float | None, rng: Any) -> Alignment:
    xp, shape = namespace(moving.image), fixed.image.shape
    pairs = features.match(moving.keypoints, fixed.keypoints).pairs
    a, b = _places(moving.keypoints, pairs[:, 0]), _places(fixed.keypoints, pairs[:, 1])
    if threshold is None:  # lenses and parallax err by a share of the image, whatever its resolution
        threshold = max(3.0, max(shape[:2]) / 640)
    refit = functools.partial(fit.ransac, model, threshold=threshold, rng=rng)
    found = refit(a.xy, b.xy)
    reason = _doubt(found, a, b, shape)
    if reason is None and _is_overlay(a.xy[found.inliers], b.xy[found.inliers], fixed, threshold):
        moved = true_positions(xp.linalg.vector_norm(a.xy - b.xy, axis=1) > threshold)
        a, b = _places(a, moved), _places(b, moved)
        if _doubt(found := refit(a.xy, b.xy), a, b, shape):
            reason = "only a small part that stays in place matches, such as a date stamp or a logo"
    if reason is not None:
        too_simple = f", or differ by more than a {model.__name__} allows" * (model is not Homography)
        unrelated = f"the images do not seem to show the same scene{too_simple}: {reason}"
        reason = _lack_of_detail(moving, fixed) or unrelated
        failure = fit.Fit.failed(reason, a.xy, found.iterations)
        return Alignment(**vars(failure), source=a.xy, destination=b.xy)

    zoom = math.exp(xp.mean(xp.log(b.scale / a.scale)[found.inliers]))
    source, destination = match_patches(moving.image, fixed.image, found.model, zoom)
    if refined := refit(source, destination, min_inliers=_LEAST_PATCHES):
        # Patches can slip by a period of a pattern, so the keypoints must still agree.
        agreeing = xp.linalg.vector_norm(refined.model(a.xy) - b.xy, axis=1) < threshold
        if 3 * xp.count_nonzero(agreeing) >= 2 * xp.count_nonzero(found.inliers):
            return Alignment(**vars(refined), source=source, destination=destination)
    return Alignment(**vars(found), source=a.xy, destination=b.xy)


@public
def align(
    moving: Any,
    fixed: Any,
    *,
    model: Any = Homography,
    count: int | None = KEYPOINTS,
    threshold: float | None = None,
    rng: Any = 0,
    channel_axis: ChannelAxis = "auto",
) -> Alignment:
    """The transform that maps `moving` onto `fixed`, as a `Fit`.

    RootSIFT, matching and RANSAC find it, and patches from all over the overlap refine it. The fit fails
    unless enough keypoints agree with it in position, scale and direction, so unrelated images are refused.
    `warp(moving, fit.model, shape=fixed.shape[:2])` lays one over the other.

    Parameters
    ----------
    model
        `Translation`, `Rigid`, `Similarity`, `Affine` or `Homography`.
    count
        The most keypoints to use from each image.
    threshold
        An inlier's greatest error in `fixed`. By default 3 pixels, and more beyond a side of 1920.

    >>> import numpy, xpcv
    >>> scene = xpcv.filters.gaussian(numpy.random.default_rng(0).random((90, 90)), 2)
    >>> align(scene[9:, 4:], scene, model=xpcv.geometry.Translation).model.translation.round().tolist()
    [4.0, 9.0]
    """
    model = checked_model(model)
    moving, fixed = one_image(moving, channel_axis, "moving"), one_image(fixed, channel_axis, "fixed")
    namespace(moving, fixed)
    return align_views(describe(moving, count), describe(fixed, count), model, threshold, rng)
