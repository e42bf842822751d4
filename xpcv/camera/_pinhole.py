"""The pinhole camera."""

import dataclasses
from typing import Any, Self

from xpcv._typing import Array, ChannelAxis, PathLike
from xpcv.backend.arrays import as_array, is_host, like, namespace, to_numpy
from xpcv.backend.checks import image_shape
from xpcv.backend.dtypes import measurement_dtype
from xpcv.backend.entry import checks_fields, public
from xpcv.backend.images import as_stack
from xpcv.backend.storage import load_model, save_model
from xpcv.camera import _lens as lens
from xpcv.geometry import Homography, Rigid
from xpcv.geometry._homogeneous import as_coordinates
from xpcv.geometry._matrices import (
    affine_matrix,
    as_parameter,
    cross,
    determinant,
    identity,
    invert,
    rotation_3d,
    trusted,
)
from xpcv.transform import remap

_FORMAT = 1


def _vector(value: Any, name: str, *sizes: int) -> Array:
    """OpenCV's rows and columns are accepted too."""
    vector = as_parameter(value, name, *(shape for n in sizes for shape in ((n,), (1, n), (n, 1))))
    return namespace(vector).reshape(vector, (-1,))


@dataclasses.dataclass(frozen=True, eq=False)
class Camera:
    """A world point X lies at R X + t before the camera, with x to the right, y down and z ahead.

    `K` is the upper triangular matrix of focal lengths and principal point. `R` may be given as an axis
    with the angle as its length. `distortion` is (k1, k2, p1, p2, k3), as in OpenCV; missing ones are 0.

    >>> Camera([[500, 0, 320], [0, 500, 240], [0, 0, 1]], t=(0, 0, 5)).project([[1, 0, 0]]).tolist()
    [[420.0, 240.0]]
    """

    K: Array
    R: Array = None
    t: Array = None
    distortion: Array = dataclasses.field(default=None, kw_only=True)

    @checks_fields
    def __post_init__(self) -> None:
        given = self.K, self.R, self.t, self.distortion
        inner = to_numpy(as_parameter(self.K, "K", (3, 3)))
        xp = namespace(inner)
        if (
            xp.any(xp.abs(xp.tril(inner, k=-1)) > 1e-9)
            or abs(inner[2, 2] - 1) > 1e-9
            or min(inner[0, 0], inner[1, 1]) <= 0
        ):
            raise ValueError("K must be [[fx, skew, cx], [0, fy, cy], [0, 0, 1]] with fx and fy above 0")
        rotation = identity(3, inner) if self.R is None else to_numpy(as_array(self.R, "R"))
        rotation = (
            rotation_3d(_vector(rotation, "R", 3))
            if rotation.size == 3
            else as_parameter(rotation, "R", (3, 3))
        )
        if determinant(rotation) < 0 or xp.max(xp.abs(rotation.mT @ rotation - identity(3, inner))) > 1e-3:
            raise ValueError("R must be a rotation, with no reflection")
        shift = xp.zeros(3) if self.t is None else _vector(self.t, "t", 3)
        coefficients = (
            xp.zeros(0)
            if self.distortion is None
            else to_numpy(_vector(self.distortion, "distortion", 5, 4, 2, 1))
        )
        parts = inner, rotation, shift, xp.concat([coefficients, xp.zeros(5 - coefficients.shape[0])])
        place = next((part for part in given if not is_host(part)), inner)
        for field, part in zip(dataclasses.fields(self), parts, strict=True):
            object.__setattr__(self, field.name, like(part, place))

    @classmethod
    @public
    def from_matrix(cls, P: Any) -> Self:
        """The camera of a 3×4 projection matrix of any scale and sign, by RQ decomposition."""
        matrix = as_parameter(P, "P", (3, 4))
        xp, rows = namespace(matrix), matrix[:, :3]
        volume = float(determinant(rows) / xp.prod(xp.linalg.vector_norm(rows, axis=1)))
        if not abs(volume) > 1e-12:
            raise ValueError("P must have an invertible left 3×3 part; this camera's centre is at infinity")
        matrix = matrix / xp.linalg.vector_norm(rows[2, :]) * (1 if volume > 0 else -1)
        ahead = matrix[2, :3]
        right = cross(matrix[1, :3], ahead)
        right = right / xp.linalg.vector_norm(right)
        rotation = xp.stack([right, cross(ahead, right), ahead])
        inner = xp.triu(matrix[:, :3] @ rotation.mT)
        return cls(inner / inner[2, 2], rotation, invert(inner) @ matrix[:, 3])

    @property
    @public
    def P(self) -> Array:
        """The 3×4 projection matrix K [R | t], which leaves out the distortion."""
        return self.K @ self.pose.matrix[:3, :]

    @property
    @public
    def pose(self) -> Rigid:
        """From the world's coordinates to the camera's."""
        return trusted(Rigid, matrix=affine_matrix(self.R, self.t))

    @property
    @public
    def center(self) -> Array:
        return -(invert(self.R) @ self.t)

    def _from_pixels(self, pixels: Any) -> tuple[Array, Array]:
        pixels = as_coordinates(pixels, (2,), "pixels")
        inner = like(self.K, pixels)
        y = (pixels[..., 1] - inner[1, 2]) / inner[1, 1]
        return (pixels[..., 0] - inner[0, 2] - inner[0, 1] * y) / inner[0, 0], y

    @public
    def project(self, points: Any) -> Array:
        """The (..., 2) pixels of (..., 3) world points. Those that are not ahead of the camera give NaN."""
        seen = self.pose(points)
        depth = namespace(seen).where(seen[..., 2] > 0, seen[..., 2], float("nan"))
        x, y = seen[..., 0] / depth, seen[..., 1] / depth
        return lens.to_pixels(*lens.distort(x, y, like(self.distortion, seen)), like(self.K, seen))

    @public
    def normalize(self, pixels: Any) -> Array:
        """The (..., 3) points at depth 1, in the camera's coordinates, that (..., 2) pixels show."""
        x, y = self._from_pixels(pixels)
        xp = namespace(x)
        if xp.any(like(self.distortion, x) != 0):
            x, y = lens.undistort(x, y, like(self.distortion, x))
        return xp.stack([x, y, xp.ones_like(x)], axis=-1)

    @public
    def rays(self, pixels: Any) -> Array:
        """The (..., 3) unit directions in the world, from `center`, that (..., 2) pixels look along."""
        seen = self.normalize(pixels)
        rays = seen @ invert(like(self.R, seen)).mT
        return rays / namespace(rays).linalg.vector_norm(rays, axis=-1, keepdims=True)

    @public
    def undistort_points(self, pixels: Any) -> Array:
        """Where pixels would lie without distortion; NaN where the lens model reaches no such pixel."""
        seen = self.normalize(pixels)
        return lens.to_pixels(seen[..., 0], seen[..., 1], like(self.K, seen))

    @public
    def undistort(
        self,
        image: Any,
        *,
        transform: Any = None,
        shape: Any = None,
        order: int = 1,
        fill: Any = 0,
        channel_axis: ChannelAxis = "auto",
    ) -> Array:
        """The image as a lens without distortion, and with the same `K`, would have taken it.

        `transform` then moves it as `transform.warp` would, into `shape`, in the same resampling.
        """
        stack = as_stack(image, channel_axis)[0]
        inner = like(self.K, stack)
        forward = inner if transform is None else like(Homography(transform).matrix, stack) @ inner
        shape = stack.shape[1:3] if shape is None else image_shape(shape)
        xy = lens.distorted_grid(
            invert(forward), like(self.distortion, stack), inner, shape, measurement_dtype(stack)
        )
        return remap(image, xy, order=order, fill=fill, channel_axis=channel_axis)

    def save(self, path: PathLike) -> None:
        """Write an .npz with the arrays K, R, t and distortion, which OpenCV takes as they are."""
        save_model(
            path,
            "camera",
            _FORMAT,
            {field.name: getattr(self, field.name) for field in dataclasses.fields(self)},
        )

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return load_model(
            path, "camera", _FORMAT, lambda f: cls(f["K"], f["R"], f["t"], distortion=f["distortion"])
        )


def as_camera(camera: Any) -> Camera:
    """A camera, or its projection matrix."""
    return camera if isinstance(camera, Camera) else Camera.from_matrix(camera)
