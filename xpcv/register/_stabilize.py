"""Video stabilisation, streamed.

A similarity is handled as z → a z + b on complex points that are measured from the frame's centre.
"""

import cmath
import collections
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, Border, HasAlpha
from xpcv.backend.arrays import like, namespace, to_numpy
from xpcv.backend.borders import BORDERS
from xpcv.backend.checks import choice, number
from xpcv.backend.entry import public
from xpcv.backend.frames import as_frames
from xpcv.backend.images import Layout
from xpcv.color._gray import gray_planes
from xpcv.features import corners
from xpcv.fit import ransac
from xpcv.flow import track
from xpcv.geometry import Similarity
from xpcv.transform import warp
from xpcv.transform._resize import halve

_MAX_SIDE = 960  # larger frames are tracked at a half or a quarter of their size
_CORNERS = 400
_MIN_POINTS = 6


class _Pose(NamedTuple):
    """The similarity from the first frame to this one."""

    a: complex
    b: complex


class _TrackedPlane(NamedTuple):
    """What it takes to track from a frame: its grey plane, `step` times smaller, and its corners."""

    gray: Array
    points: Array
    step: int


class _PosedFrame(NamedTuple):
    stack: Array
    layout: Layout
    pose: _Pose
    tracked: bool


@public
def _prepare(stack: Array, has_alpha: HasAlpha) -> _TrackedPlane:
    small, step = gray_planes(stack, -1, has_alpha)[0][..., None], 1
    while max(small.shape[1:3]) > _MAX_SIDE and min(small.shape[1:3]) > 128:
        small, step = halve(small), 2 * step
    gray = small[0, :, :, 0]
    # Spacing them keeps one busy, moving object from outvoting the scene.
    spacing = max(2, round(math.sqrt(math.prod(gray.shape) / _CORNERS) / 5))
    return _TrackedPlane(
        gray, corners(gray, count=_CORNERS, method="shi_tomasi", min_distance=spacing).xy, step
    )


@public
def _follow(source: _TrackedPlane, pose: _Pose, target: _TrackedPlane, center: complex) -> _Pose | None:
    """The pose of `target`, from that of `source`, or None if too few points agree on one."""
    if min(source.points.shape[0], target.points.shape[0]) < _MIN_POINTS:
        return None
    xp, tracks = namespace(source.gray), track(source.gray, target.gray, source.points)
    found, middle = xp.nonzero(tracks.found)[0], like([center.real, center.imag], source.gray)
    if found.shape[0] < max(_MIN_POINTS, source.points.shape[0] / 10):
        return None
    ends = (
        xp.take(xp.astype(each, xp.float64), found, axis=0) * source.step - middle
        for each in (source.points, tracks.xy)
    )
    fit = ransac(Similarity, *ends, threshold=0.75 * source.step, min_inliers=_MIN_POINTS)
    if not fit:
        return None
    matrix = to_numpy(fit.model.matrix)
    a, b = (complex(matrix[0, column], matrix[1, column]) for column in (0, 2))
    return _Pose(a * pose.a, a * pose.b + b)


def _with_poses(frames: Iterator[tuple[Array, Layout]]) -> Iterator[_PosedFrame]:
    """A frame is tracked from the last good one, over any bad ones, or after a cut from the one before it."""
    pose, good, previous = _Pose(1, 0), None, None
    for stack, layout in frames:
        view, center = _prepare(stack, layout.has_alpha), complex(stack.shape[2] - 1, stack.shape[1] - 1) / 2
        if good is None:
            found = pose if view.points.shape[0] >= _MIN_POINTS else None
        else:
            found = _follow(good, pose, view, center)
            if found is None and previous is not None and previous is not good:
                found = _follow(previous, pose, view, center)
        if found is not None:
            pose, good = found, view
        previous = view
        yield _PosedFrame(stack, layout, pose, found is not None)


def _correction(own: _Pose, nearby: list[tuple[int, _Pose]], sigma: float) -> _Pose:
    """From a frame to the smooth path: the value at its time of a line fitted to the poses around it.

    A line, where a mean would do in mid-clip, keeps a steady pan right to the clip's ends.
    """
    weights = [math.exp(-0.5 * (offset / sigma) ** 2) for offset, _ in nearby]
    total, first, second = (
        sum(w * offset**power for w, (offset, _) in zip(weights, nearby, strict=True)) for power in range(3)
    )
    second += 1e-6 * total  # a lone frame determines no slope
    log_rotation = shift = 0j
    for weight, (offset, pose) in zip(weights, nearby, strict=True):
        fraction, a = weight * (second - first * offset) / (total * second - first * first), pose.a / own.a
        log_rotation, shift = log_rotation + fraction * cmath.log(a), shift + fraction * (pose.b - a * own.b)
    return _Pose(cmath.exp(log_rotation), shift)


class Stabilized:
    """An iterator of stabilized frames.

    Attributes
    ----------
    bridged : list of int
        The frames read so far that could not be tracked.
    """

    def __init__(
        self,
        frames: Iterator[tuple[Array, Layout]],
        sigma: float,
        zoom: float,
        border: Border,
        fill: ArrayLike,
    ) -> None:
        self.bridged: list[int] = []
        self._frames = self._stabilize(frames, sigma, zoom, border, fill)

    def __iter__(self) -> "Stabilized":
        return self

    def __next__(self) -> Array:
        return next(self._frames)

    def _stabilize(
        self,
        frames: Iterator[tuple[Array, Layout]],
        sigma: float,
        zoom: float,
        border: Border,
        fill: ArrayLike,
    ) -> Iterator[Array]:
        radius, source = math.ceil(2.5 * sigma), _with_poses(frames)
        ahead = collections.deque(itertools.islice(source, radius + 1))
        behind: collections.deque[_Pose | None] = collections.deque(maxlen=radius)
        for index in itertools.count():
            if not ahead:
                return
            poses = [*behind, *(frame.pose if frame.tracked else None for frame in ahead)]
            nearby = [(offset, pose) for offset, pose in enumerate(poses, -len(behind)) if pose is not None]
            stack, layout, pose, tracked = ahead.popleft()
            behind.append(pose if tracked else None)
            if not tracked:
                self.bridged.append(index)
            a, b = (zoom * part for part in (_correction(pose, nearby, sigma) if tracked else _Pose(1, 0)))
            b += (1 - a) * complex(stack.shape[2] - 1, stack.shape[1] - 1) / 2
            matrix = [[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]]
            yield layout.restore(
                warp(stack, matrix, border=border, fill=fill, channel_axis=-1, has_alpha=layout.has_alpha),
                layout.dtype,
            )
            ahead.extend(itertools.islice(source, 1))


@public
def stabilize(
    frames: ArrayLike | Iterable[ArrayLike],
    *,
    sigma: float = 12.0,
    zoom: float = 1.0,
    border: Border = "mirror",
    fill: ArrayLike = 0,
    has_alpha: HasAlpha = "auto",
) -> Stabilized:
    """Take the shake out of a clip and keep its pans.

    Corners are tracked from frame to frame, RANSAC fits the camera's shift, roll and zoom to them, and each
    frame is warped onto a smoothed path. Frames come lazily, and only 2.5 `sigma` of them are held.
    A frame that cannot be tracked, such as a black one or the first after a cut, is left as it is, and its
    index goes into the result's `bridged`.

    Parameters
    ----------
    frames : array, shape (T, H, W) or (T, H, W, C), or an iterable of images
        The clip.
    sigma : float
        The smoothing, in frames.
    zoom : float
        A stabilized frame does not quite fill the image. A zoom above 1 cuts off the part that `border`
        makes up.

    Returns
    -------
    frames : Stabilized
        An iterator of frames, each of the input's shape and dtype.

    Examples
    --------
    >>> import skimage.data
    >>> photo = skimage.data.camera()
    >>> clip = [photo[100:200, x : x + 100] for x in (200, 203, 199)] + [0 * photo[:100, :100]]
    >>> stabilized = stabilize(clip)
    >>> len(list(stabilized)), stabilized.bridged
    (4, [3])
    """
    sigma, zoom = number(sigma, "sigma", above=0, most=1000), number(zoom, "zoom", least=0.1, most=10)
    return Stabilized(
        as_frames(frames, has_alpha), max(sigma, 0.1), zoom, choice(border, "border", BORDERS), fill
    )
