"""The camera: a pose, a lens and a sensor."""

import dataclasses
import math
import zipfile
from typing import Self, cast

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, PathLike, Shape
from xpcv.backend.arrays import as_array, host_namespace, like, namespace, to_numpy
from xpcv.backend.camera_files import is_text, read_camera, write_camera
from xpcv.backend.checks import choice, image_shape
from xpcv.backend.dtypes import measurement_dtype
from xpcv.backend.entry import checks_fields, public
from xpcv.backend.images import as_stack
from xpcv.backend.records import record
from xpcv.backend.storage import load_model, save_model
from xpcv.camera import _lens as optics
from xpcv.camera._lens import Lens
from xpcv.geometry import Homography, Rigid, Transform
from xpcv.geometry._homogeneous import as_coordinates
from xpcv.geometry._matrices import (
    affine_matrix,
    as_parameter,
    determinant,
    invert,
    rotation_3d,
    set_fields,
    to_device_of,
    trusted,
)
from xpcv.transform import remap

# Format 2 has the lens. A pinhole of five coefficients is still written as format 1, which has none.
_FORMAT = 2
_UNSET = cast(Array, None)  # `__post_init__` puts an array in its place


def _vector(value: ArrayLike, name: str, *sizes: int) -> Array:
    """OpenCV's rows and columns are accepted too."""
    vector = as_parameter(value, name, *(shape for n in sizes for shape in ((n,), (1, n), (n, 1))))
    return namespace(vector).reshape(vector, (-1,))


def _beside(points: Array, *fields: Array) -> tuple[Array, ...]:
    """A camera's fields, which share a device, on that of the points."""
    if type(points) is type(fields[0]) is host_namespace.ndarray:
        return fields
    return tuple(like(field, points) for field in fields)


@record
class Camera:
    """A camera. A world point X lies at R X + t before it, with x to the right, y down and z ahead.

    Attributes
    ----------
    K : array, shape (3, 3)
        The upper triangular matrix of focal lengths and principal point.
    R : array, shape (3, 3)
        The rotation, by default none. It may be given as an axis with the angle as its length.
    t : array, shape (3,)
        The translation, by default 0.
    distortion : array, shape (5,), (8,) or (4,)
        As in OpenCV: (k1, k2, p1, p2, k3), perhaps with (k4, k5, k6); for a fisheye (k1, k2, k3, k4). Those
        that are not given are 0.
    shape : (int, int) or None
        The (H, W) of the images that `K` is for. If it is known, images of another size are refused.
    lens : {"pinhole", "fisheye"}
        The model that `distortion` belongs to. A fisheye's is that of `cv2.fisheye`, and sees under 180°.

    Examples
    --------
    >>> Camera([[500, 0, 320], [0, 500, 240], [0, 0, 1]], t=(0, 0, 5)).project([[1, 0, 0]]).tolist()
    [[420.0, 240.0]]
    """

    K: Array
    R: Array = _UNSET
    t: Array = _UNSET
    distortion: Array = dataclasses.field(default=_UNSET, kw_only=True)
    shape: tuple[int, int] | None = dataclasses.field(default=None, kw_only=True)
    lens: Lens = dataclasses.field(default="pinhole", kw_only=True)

    @checks_fields
    def __post_init__(self) -> None:
        given = self.K, self.R, self.t, self.distortion
        inner, rotation, shift, coefficients = to_numpy(given)
        xp, inner = host_namespace, as_parameter(inner, "K", (3, 3))
        is_triangular = xp.max(xp.abs(xp.tril(inner, k=-1))) <= 1e-9 and xp.abs(inner[2, 2] - 1) <= 1e-9
        if not is_triangular or inner[0, 0] <= 0 or inner[1, 1] <= 0:
            raise ValueError("K must be [[fx, skew, cx], [0, fy, cy], [0, 0, 1]] with fx and fy above 0")
        rotation = xp.eye(3) if rotation is None else as_array(rotation, "R")
        rotation = (
            rotation_3d(_vector(rotation, "R", 3))
            if rotation.size == 3
            else as_parameter(rotation, "R", (3, 3))
        )
        if determinant(rotation) < 0 or xp.max(xp.abs(rotation.mT @ rotation - xp.eye(3))) > 1e-3:
            raise ValueError("R must be a rotation, with no reflection")
        shift = xp.zeros(3) if shift is None else _vector(shift, "t", 3)
        is_fisheye = choice(self.lens, "lens", ("pinhole", "fisheye")) == "fisheye"
        sizes = (4, 2, 1) if is_fisheye else (5, 8, 4, 2, 1)
        coefficients = xp.zeros(1) if coefficients is None else _vector(coefficients, "distortion", *sizes)
        coefficients = xp.concat([coefficients, xp.zeros(max(sizes[0] - coefficients.shape[0], 0))])
        set_fields(self, given, K=inner, R=rotation, t=shift, distortion=coefficients)
        if self.shape is not None:
            vars(self)["shape"] = image_shape(self.shape)

    @classmethod
    @public
    def from_matrix(cls, P: ArrayLike) -> Self:
        """Split a projection matrix, by RQ decomposition.

        Parameters
        ----------
        P : array, shape (3, 4)
            A projection matrix of any scale and sign.

        Returns
        -------
        camera : Camera
            Without distortion.
        """
        matrix = as_parameter(P, "P", (3, 4))
        xp, rows = namespace(matrix), matrix[:, :3]
        volume = float(xp.linalg.det(rows)) / (
            math.prod(math.hypot(*row) for row in rows.tolist()) or math.inf
        )
        if not abs(volume) > 1e-12:
            raise ValueError("P must have an invertible left 3×3 part; this camera's centre is at infinity")
        # Gram-Schmidt, from the last row up.
        matrix = matrix * math.copysign(1 / math.hypot(*rows[2]), volume)
        ahead = matrix[2, :3]
        down = matrix[1, :3] - (matrix[1, :3] @ ahead) * ahead
        (a, b, c), (x, y, z) = (down / math.hypot(*down)).tolist(), ahead.tolist()
        rotation = xp.array([(b * z - c * y, c * x - a * z, a * y - b * x), (a, b, c), (x, y, z)])
        inner = matrix[:, :3] @ rotation.T
        inner[1, 0], inner[2] = 0, (0, 0, 1)
        shift = xp.linalg.solve(inner, matrix[:, 3])
        return to_device_of(
            (P,),
            trusted(cls, K=inner, R=rotation, t=shift, distortion=xp.zeros(5), shape=None, lens="pinhole"),
        )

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
        """Where the camera is in the world."""
        return -(invert(self.R) @ self.t)

    @public
    def resized(self, shape: Shape) -> Self:
        """Make the camera of this one's images after `transform.resize`.

        Parameters
        ----------
        shape : (int, int)
            The new (H, W).

        Returns
        -------
        camera : Camera
            With `K` scaled about the image's corner, and the same pose and distortion.
        """
        if self.shape is None:
            raise ValueError(
                "resized needs the camera's own image size; make it with Camera(..., shape=(H, W))"
            )
        size = image_shape(shape)
        down, across = size[0] / self.shape[0], size[1] / self.shape[1]
        zoom = like([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]], self.K)
        return trusted(type(self), **{**vars(self), "K": zoom @ self.K, "shape": size})

    @public
    def project(self, points: ArrayLike) -> Array:
        """Find where points appear in the image.

        Parameters
        ----------
        points : array, shape (..., 3)
            Points of the world.

        Returns
        -------
        pixels : array, shape (..., 2)
            NaN for points that are not ahead of the camera, or so far off its axis that the distortion has
            turned back.
        """
        points = as_coordinates(points, (3,))
        return optics.project_points(points, *_beside(points, self.R, self.t, self.K, self.distortion))

    @public
    def normalize(self, pixels: ArrayLike) -> Array:
        """Find the points at depth 1 that pixels show.

        Parameters
        ----------
        pixels : array, shape (..., 2)
            (x, y) in the image.

        Returns
        -------
        points : array, shape (..., 3)
            In the camera's coordinates.
        """
        pixels = as_coordinates(pixels, (2,), "pixels")
        inner, coefficients = _beside(pixels, self.K, self.distortion)
        return optics.from_pixels(pixels, inner, coefficients)

    @public
    def rays(self, pixels: ArrayLike) -> Array:
        """Find the directions that pixels look along.

        Parameters
        ----------
        pixels : array, shape (..., 2)
            (x, y) in the image.

        Returns
        -------
        directions : array, shape (..., 3)
            Unit vectors in the world, from `center`.
        """
        seen = self.normalize(pixels)
        rays = seen @ invert(like(self.R, seen)).mT
        return rays / namespace(rays).linalg.vector_norm(rays, axis=-1, keepdims=True)

    @public
    def undistort_points(self, pixels: ArrayLike) -> Array:
        """Find where pixels would lie without distortion.

        Parameters
        ----------
        pixels : array, shape (..., 2)
            (x, y) in the image.

        Returns
        -------
        pixels : array, shape (..., 2)
            NaN where the lens model reaches no such pixel.
        """
        pixels = as_coordinates(pixels, (2,), "pixels")
        inner, coefficients = _beside(pixels, self.K, self.distortion)
        return optics.from_pixels(pixels, inner, coefficients, as_pixels=True)

    @public
    def undistort(
        self,
        image: ArrayLike,
        *,
        transform: Transform | ArrayLike | None = None,
        shape: Shape | None = None,
        order: int = 1,
        fill: ArrayLike = 0,
        channel_axis: ChannelAxis = "auto",
        has_alpha: HasAlpha = "auto",
    ) -> Array:
        """The image as a lens without distortion, and with the same `K`, would have taken it.

        Parameters
        ----------
        image : array, shape (..., H, W) or (..., H, W, C)
            A photo by this camera, and of its `shape`.
        transform : Transform or array of shape (3, 3), optional
            Then moves it as `transform.warp` would, in the same resampling.
        shape : (int, int), optional
            The result's (H, W), by default the image's.
        order : {0, 1, 3}
            Nearest, bilinear or bicubic interpolation.
        fill : float or one per channel
            The value where the photo shows nothing.

        Returns
        -------
        undistorted : array
            With the image's dtype and channels.
        """
        stack = as_stack(image, channel_axis, has_alpha)[0]
        check_size(self, stack.shape[1:3], "image")
        inner = like(self.K, stack)
        forward = (
            inner if transform is None else like(Homography(cast(Array, transform)).matrix, stack) @ inner
        )
        size = (stack.shape[1], stack.shape[2]) if shape is None else image_shape(shape)
        xy = optics.distorted_grid(
            invert(forward), like(self.distortion, stack), inner, size, measurement_dtype(stack)
        )
        return remap(image, xy, order=order, fill=fill, channel_axis=channel_axis, has_alpha=has_alpha)

    def save(self, path: PathLike) -> None:
        """Write the camera, in the format that the suffix names.

        Parameters
        ----------
        path : str or path
            A .json; a .yml or .yaml for `cv2.FileStorage`; or else an .npz of the arrays K, R, t and
            distortion, which OpenCV takes as they are.
        """
        fields = {name: x for name, x in vars(self).items() if x is not None}
        if is_text(path):
            write_camera(path, fields)
        else:
            save_model(path, "camera", 1 if self.distortion.shape[0] == 5 else _FORMAT, fields)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a saved camera.

        Parameters
        ----------
        path : str or path
            A file that `save` wrote, the YAML of OpenCV's calibration, or a ROS camera_info file.

        Returns
        -------
        camera : Camera
            On the host.
        """
        if is_text(path) and not zipfile.is_zipfile(path):  # format 1 may stand under any name
            return read_camera(path, cls)
        return load_model(
            path,
            "camera",
            _FORMAT,
            lambda f: cls(
                f["K"],
                f["R"],
                f["t"],
                distortion=f["distortion"],
                shape=f.get("shape"),
                lens=f.get("lens", "pinhole"),
            ),
        )


def check_size(camera: Camera, shape: tuple[int, ...], name: str) -> None:
    """Refuse images that the camera's `K` is not for."""
    if camera.shape not in (None, size := tuple(shape)):
        raise ValueError(
            f"{name} has the size {size}, but the camera is for {camera.shape}; "
            f"if the photo was only scaled, use camera.resized({size})"
        )


def posed(camera: Camera, rotation: Array, shift: Array, **fields: Array) -> Camera:
    """The same camera in another pose, which is not checked."""
    return trusted(Camera, **{**vars(camera), "R": rotation, "t": shift, **fields})


def as_camera(camera: Camera | ArrayLike) -> Camera:
    """A camera, or its projection matrix."""
    return camera if isinstance(camera, Camera) else Camera.from_matrix(camera)
