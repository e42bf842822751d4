"""The surfaces that a panorama is drawn on: a plane, a cylinder or a sphere."""

import math
from typing import Literal, TypeAlias

from xpcv._typing import Array
from xpcv.backend.arrays import host_namespace, like, namespace
from xpcv.backend.checks import FitError
from xpcv.geometry import to_homogeneous
from xpcv.geometry._matrices import rotation_3d
from xpcv.geometry._transforms import unit_corner
from xpcv.register._placement import Placement
from xpcv.register._rotations import Rig, photo_center, rays
from xpcv.transform import remap, warp

host = host_namespace
Projection: TypeAlias = Literal["plane", "cylinder", "sphere"]
Box: TypeAlias = tuple[int, int, int, int]

_MAX_STRETCH = 12  # the canvas's area over that of all the photos
_TOO_WIDE = "the photos span too wide a view for one flat image; use a cylinder or a sphere, or fewer photos"
# From the middle of the view, a plane serves up to this angle, and from the horizon, a cylinder does.
_MAX_ANGLE = math.radians(60)
_MAX_CYLINDER = math.radians(80)


def _box(x: Array, y: Array) -> Box:
    return math.ceil(x.min()), math.ceil(y.min()), math.floor(x.max()) + 1, math.floor(y.max()) + 1


def _bounds(matrix: Array, shape: tuple[int, ...]) -> Box:
    """The box of pixels whose centres an image of `shape` covers after a host matrix."""
    right, bottom = shape[1] - 0.5, shape[0] - 0.5
    corners = to_homogeneous([(-0.5, -0.5), (right, -0.5), (right, bottom), (-0.5, bottom)]) @ matrix.T
    if not host.all(corners[:, 2] * corners[0, 2] > 0):
        raise FitError(_TOO_WIDE)
    return _box(*(corners[:, :2] / corners[:, 2:]).T)


def _moved(matrix: Array, left: int, top: int, zoom: float = 1.0) -> Array:
    return host.asarray([[zoom, 0, -zoom * left], [0, zoom, -zoom * top], [0, 0, 1.0]]) @ matrix


class FlatCanvas:
    """The plane of one photo. `matrices` lead from each photo to it, and `boxes` hold them."""

    is_closed = False

    def __init__(self, placed: Placement, shapes: list[tuple[int, ...]]) -> None:
        boxes = [_bounds(placed[photo], shape) for photo, shape in enumerate(shapes)]
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        self.shape = max(bottoms) - min(tops), max(rights) - min(lefts)
        if math.prod(self.shape) > _MAX_STRETCH * sum(shape[0] * shape[1] for shape in shapes):
            raise FitError(_TOO_WIDE)
        self.matrices = [unit_corner(_moved(placed[i], min(lefts), min(tops))) for i in range(len(shapes))]
        self.boxes = list(map(_bounds, self.matrices, shapes))

    def draw(self, photo: int, colors: Array, to_photo: Array, window: Box, zoom: float) -> Array:
        """A photo, or a reduction with its matrix `to_photo`, in a window of the canvas at some zoom."""
        left, top, right, bottom = window
        shape = math.ceil(zoom * (bottom - top)), math.ceil(zoom * (right - left))
        matrix = _moved(self.matrices[photo], left, top, zoom) @ to_photo
        return warp(colors, matrix, shape=shape, order=3, fill=math.nan, channel_axis=-1, has_alpha=False)


def _outlines(rig: Rig, shapes: list[tuple[int, ...]]) -> Array:
    """(N, 4, 33, 3) directions in the world, along the four sides of each photo."""
    along, one = host.linspace(-1, 1, 33), host.ones(33)
    square = host.stack(
        [host.concat([along, along, one, -one]), host.concat([one, -one, along, along])], axis=1
    )
    seen = host.stack([rays(square * (photo_center(shape) + 0.5), rig.focal) for shape in shapes])
    return (seen @ rig.rotations).reshape(len(shapes), 4, 33, 3)


def _poles(rig: Rig, shapes: list[tuple[int, ...]]) -> Array:
    """For each photo, 1 if it shows the nadir, -1 for the zenith, and else 0."""
    down, reach = rig.rotations[:, :, 1], host.stack([photo_center(shape) + 0.5 for shape in shapes])
    return host.sign(down[:, 2]) * (rig.focal * host.abs(down[:, :2]) <= reach * host.abs(down[:, 2:])).all(
        axis=1
    )


def suitable_projection(rig: Rig, shapes: list[tuple[int, ...]]) -> Projection:
    outlines = _outlines(rig, shapes)
    middles = outlines[:, :, 16].reshape(-1, 3)
    if (middles @ middles.T).min() > math.cos(2 * _MAX_ANGLE) and (middles @ middles.sum(axis=0)).min() > 0:
        return "plane"
    is_tall = host.abs(outlines[..., 1]).max() > math.sin(_MAX_ANGLE) or _poles(rig, shapes).any()
    return "sphere" if is_tall else "cylinder"


class CurvedCanvas:
    """Longitude across, and latitude or its tangent down. `origin` is the pixel of the world's z axis.

    If the canvas `is_closed`, its two sides meet, and `boxes` may reach past them.
    """

    def __init__(self, rig: Rig, shapes: list[tuple[int, ...]], projection: Projection) -> None:
        outlines, poles = _outlines(rig, shapes).reshape(len(shapes), -1, 3), _poles(rig, shapes)[:, None]
        headings = host.atan2(rig.rotations[:, 2, :1], rig.rotations[:, 2, 2:])
        spans = (host.atan2(outlines[..., 0], outlines[..., 2]) - headings + math.pi) % math.tau - math.pi
        spans = host.where(poles != 0, host.linspace(-math.pi, math.pi, spans.shape[1]), spans)
        starts, ends = headings[:, 0] + spans.min(axis=1), headings[:, 0] + spans.max(axis=1)
        # The cut goes just before the start of a photo that no other covers, if there is one.
        behind = (starts[:, None] - 1e-9 - starts) % math.tau
        gaps = (behind - (ends - starts)).min(axis=1)
        self.is_closed = bool(gaps.max() <= 0 or poles.any())
        middle = 0.0 if self.is_closed else starts[gaps.argmax()] + math.pi - gaps.max() / 2
        longitudes = (headings - middle + math.pi) % math.tau - math.pi + spans
        heights = host.asin(outlines[..., 1].clip(-1, 1))
        heights[:, :1] = host.where(poles != 0, poles * math.pi / 2, heights[:, :1])
        if projection == "cylinder":
            if abs(heights).max() > _MAX_CYLINDER:
                raise FitError("the photos reach too far up or down for a cylinder; use a sphere")
            heights = host.tan(heights)

        circumference = round(math.tau * rig.focal)
        self._radius, self._is_sphere, self._shapes = circumference / math.tau, projection == "sphere", shapes
        self.rig = rig._replace(rotations=rig.rotations @ rotation_3d(host.asarray([0, middle, 0.0])))
        x, y = self._radius * longitudes, self._radius * heights
        left, top, right, bottom = _box(x, y)
        if self.is_closed:
            left, right = -(circumference // 2), circumference - circumference // 2
        self.shape, self.origin = (bottom - top, right - left), (-left, -top)
        self.boxes = list(map(_box, x - left, y - top))

    def draw(self, photo: int, colors: Array, to_photo: Array, window: Box, zoom: float) -> Array:
        longitudes, heights = (
            (start - origin + host.arange(math.ceil(zoom * (end - start))) / zoom) / self._radius
            for start, end, origin in zip(window[:2], window[2:], self.origin, strict=True)
        )
        (x, y), focal = photo_center(self._shapes[photo]), self.rig.focal
        matrix = (
            host.linalg.solve(to_photo, [[focal, 0, x], [0, focal, y], [0, 0, 1]]) @ self.rig.rotations[photo]
        )
        # A direction is a column's term plus a row's, so only their sum is as large as the image.
        across = matrix[:, :1] * host.sin(longitudes) + matrix[:, 2:] * host.cos(longitudes)
        down = matrix[:, 1:2] * (
            host.tan(heights.clip(-math.pi / 2, math.pi / 2)) if self._is_sphere else heights
        )
        xp = namespace(colors)
        seen = like(across, colors, xp.float32)[:, None, :] + like(down, colors, xp.float32)[:, :, None]
        depth = xp.where(seen[2, ...] > 0, seen[2, ...], xp.nan)
        xy = xp.stack([seen[0, ...] / depth, seen[1, ...] / depth], axis=2)
        return remap(colors, xy, order=3, fill=math.nan, channel_axis=-1, has_alpha=False)
