"""Stereo rectification."""

import math
from typing import TypedDict, Unpack

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, Shape
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import FitError, image_shape
from xpcv.backend.entry import public
from xpcv.backend.primitives import host_step
from xpcv.backend.records import record
from xpcv.camera._pinhole import Camera, as_camera, check_size, posed
from xpcv.geometry import Homography
from xpcv.geometry._matrices import cross, invert, trusted


class _Resampling(TypedDict, total=False):
    shape: Shape | None
    order: int
    fill: ArrayLike
    channel_axis: ChannelAxis
    has_alpha: HasAlpha


@record
class RectifiedPair:
    """Two cameras in which each point lies on one row.

    Attributes
    ----------
    cameras : (Camera, Camera)
        The rectified cameras, which share `K` and `R`.
    homographies : (Homography, Homography)
        To their images, from the undistorted images of the originals.
    originals : (Camera, Camera)
        The cameras that were given.
    focal : float
        The rectified cameras' focal length, in pixels.
    baseline : float
        The distance between them.
    """

    cameras: tuple[Camera, Camera]
    homographies: tuple[Homography, Homography]
    originals: tuple[Camera, Camera]
    focal: float
    baseline: float

    @public
    def apply(self, left: ArrayLike, right: ArrayLike, **options: Unpack[_Resampling]) -> tuple[Array, Array]:
        """Undistort and rectify two photos.

        Parameters
        ----------
        left, right : array, shape (..., H, W) or (..., H, W, C)
            The photos of the original cameras.
        options
            `shape`, `order`, `fill`, `channel_axis` and `has_alpha`, as for `Camera.undistort`.

        Returns
        -------
        left, right : array
            The rectified images.
        """
        first, second = (
            camera.undistort(image, transform=homography, **options)
            for camera, homography, image in zip(
                self.originals, self.homographies, (left, right), strict=True
            )
        )
        return first, second


@public
def rectify_pair(left: Camera | ArrayLike, right: Camera | ArrayLike, shape: Shape) -> RectifiedPair:
    """Rotate two cameras so that each point lies on one row in both (Fusiello et al. 2000).

    The new x axis runs from `left` to `right`, so disparities are positive.

    Parameters
    ----------
    left, right : Camera, or array of shape (3, 4)
        The cameras, or their projection matrices.
    shape : (int, int)
        The images' (H, W).

    Returns
    -------
    pair : RectifiedPair
        `FitError` is raised if one camera lies at or ahead of the other.

    Examples
    --------
    >>> K = [[100, 0, 50], [0, 100, 40], [0, 0, 1]]
    >>> pair = rectify_pair(Camera(K), Camera(K, (0, 0.1, 0.05), (-2, 0, 0)), (80, 100))
    >>> first, second = (camera.project([1, 1, 9]) for camera in pair.cameras)
    >>> bool(abs(first[1] - second[1]) < 1e-9), round(pair.baseline, 6)
    (True, 2.0)
    """
    return _rectify(left, right, *image_shape(shape))


@host_step
def _rectify(first: Camera | ArrayLike, second: Camera | ArrayLike, height: int, width: int) -> RectifiedPair:
    left, right = originals = as_camera(first), as_camera(second)
    for camera in originals:
        check_size(camera, (height, width), "shape")
    xp = namespace(left.K)
    inverses = invert(xp.asarray([left.R, right.R, left.K, right.K]))
    centers = -(inverses[0] @ left.t), -(inverses[1] @ right.t)
    baseline = math.hypot(*(along := centers[1] - centers[0]).tolist())
    if not baseline > 1e-14 * max(map(abs, centers[0].tolist())):
        raise FitError("the cameras share one centre, so they cannot be rectified")
    down = cross(left.R[2, :] + right.R[2, :], along := along / baseline)
    down = down / math.hypot(*down.tolist())
    rotation = xp.asarray([along, down, cross(along, down)])
    to_rays = rotation @ inverses[:2] @ inverses[2:]
    x, y = width - 1, height - 1
    rays = xp.asarray([(x / 2, y / 2, 1), (0, 0, 1), (x, 0, 1), (0, y, 1), (x, y, 1)]) @ to_rays.mT
    if not xp.all(rays[..., 2] > 0):
        raise FitError("one camera lies nearly ahead of the other, so no homography can rectify them")
    focal = sum(float(camera.K[0, 0] + camera.K[1, 1]) for camera in originals) / 4
    u, v = (focal / 2 * xp.sum(rays[:, 0, :2] / rays[:, 0, 2:], axis=0)).tolist()
    inner = xp.asarray([[focal, 0, x / 2 - u], [0, focal, y / 2 - v], [0, 0, 1]])
    ideal = {"K": inner, "distortion": xp.zeros(5), "shape": None, "lens": "pinhole"}
    new_left, new_right = (posed(left, rotation, -(rotation @ center), **ideal) for center in centers)
    from_left, from_right = (trusted(Homography, matrix=each) for each in xp.unstack(inner @ to_rays))
    return RectifiedPair((new_left, new_right), (from_left, from_right), originals, focal, baseline)
