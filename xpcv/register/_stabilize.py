"""Video stabilisation, streamed.

A similarity is handled as z → a z + b on complex points that are measured from the frame's centre.
"""

import cmath
import collections
import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, Border, HasAlpha
from xpcv.backend.arrays import host_namespace, namespace, to_numpy
from xpcv.backend.borders import BORDERS
from xpcv.backend.checks import choice, number
from xpcv.backend.entry import public
from xpcv.backend.frames import as_frames
from xpcv.backend.images import Layout
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.features import corners
from xpcv.filters._separable import blur_known
from xpcv.fit import ransac
from xpcv.flow import track
from xpcv.geometry import Similarity
from xpcv.geometry._matrices import determinant, trusted
from xpcv.transform import warp
from xpcv.transform._resize import halve

_MAX_SIDE = 960  # larger frames are tracked at a half or a quarter of their size
_CORNERS = 400
_MIN_CORNER = 0.002  # its gradient in the weaker direction, as a fraction of the contrast
_MIN_POINTS = 6
_THRESHOLD, _NOISE_REACH = 0.75, 3.0  # pixels by which an inlier misses its motion, and a noisy track may
_CORRELATED = 2.0  # tracks share pixels, so their mean errs this many times more than independent ones would
_MIN_RIVAL = 0.2  # the fraction of the points that must be left for a second motion to be sought
_VOTE_SIGMAS = 0.5, 1.0, 2.0, 4.0  # pixels, at half size
_CLEARLY = 5  # times the usual error of the better motion, which noise seldom reaches


class _Pose(NamedTuple):
    """The similarity from the first frame to this one, and the standard errors of the last step to it."""

    a: complex
    b: complex
    a_error: float = 0.0
    b_error: float = 0.0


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
def _prepare(stack: Array, has_alpha: HasAlpha, mask: ArrayLike | None) -> _TrackedPlane:
    small, step = gray_planes(stack, -1, has_alpha, mask)[0][..., None], 1
    while max(small.shape[1:3]) > _MAX_SIDE and min(small.shape[1:3]) > 128:
        small, step = halve(small), 2 * step
    xp, span = namespace(small), measure_contrast(small[..., 0]).span
    gray = small[0, :, :, 0]
    # The best corner of each neighbourhood, however faint, so that every part of the frame has a like vote.
    spacing = max(2, round(math.sqrt(math.prod(gray.shape) / _CORNERS) / 2.5))
    found = corners(
        gray / xp.where(span > 0, span, 1.0),
        count=2 * _CORNERS,
        method="shi_tomasi",
        threshold=_MIN_CORNER**2,
        min_distance=spacing,
    )
    return _TrackedPlane(gray, found.xy, step)


def _extent(points: Array) -> float:
    """How much of the frame some host points stand for: their number, times how widely they spread."""
    offsets = points - points.sum(axis=0) / max(1, points.shape[0])
    return math.sqrt(max(float(determinant(offsets.T @ offsets)), 0))


def _median(values: Array) -> float:
    known = values[host_namespace.isfinite(values)]
    return float(host_namespace.median(known)) if known.size else 0.0


def _wider(source: Array, target: Array, motions: list[Similarity]) -> Similarity:
    """Of two motions, the one that more of the frame clearly follows, as a scene surrounds what is before it.

    Pixels vote and not corners, of which thin print has many and a faint scene few. Sharp detail votes first
    and leaves, so that it does not outshine the faint detail that only a wider blur lifts out of the noise.
    """
    xp = namespace(source)
    changes = xp.stack([warp(source, each, fill=math.nan) - target for each in motions])
    changes = to_numpy(halve(changes[..., None])[..., 0])
    changes = host_namespace.stack([each - _median(each) for each in changes])  # the exposure may change
    votes = host_namespace.zeros_like(changes, dtype=bool)
    for sigma in _VOTE_SIGMAS:
        errors = host_namespace.abs(blur_known(changes, sigma))
        votes |= errors[::-1] > 2 * errors + _CLEARLY * _median(errors.min(axis=0))
        changes[:, votes.any(axis=0)] = math.nan
    first, second = (_extent(host_namespace.argwhere(each)) for each in votes)
    return motions[second > first]


def _common_motions(before: Array, after: Array) -> list[Similarity]:
    """The commonest motion of host points, and the next if many are left."""
    fit = functools.partial(ransac, Similarity, threshold=_THRESHOLD, min_inliers=_MIN_POINTS)
    if not (best := fit(before, after)):
        return []
    others = ~best.inliers
    rival = fit(before[others], after[others]) if others.mean() > _MIN_RIVAL else None
    return [best.model, rival.model] if rival else [best.model]


def _standard_errors(
    starts: Array, ends: Array, motions: list[Similarity], chosen: Similarity
) -> tuple[float, float]:
    """Of a motion's turn and zoom, and of its shift. In noise, its inliers are a chance few of its tracks."""
    xp = host_namespace
    misses = xp.stack([xp.hypot(*(each(starts) - ends).T) for each in motions])
    own, least = misses[int(chosen is not motions[0])], misses.min(axis=0)
    inliers = starts[own < _THRESHOLD]
    error = _CORRELATED * _median(least[least < _NOISE_REACH]) * math.sqrt((own < _NOISE_REACH).sum())
    error /= inliers.shape[0]
    return error / math.sqrt(inliers.var(axis=0).sum()), error


def _track_all(source: _TrackedPlane, target: _TrackedPlane) -> tuple[Array, Array]:
    """The starts and ends, on the host, of the points that can be followed."""
    points, tracks = to_numpy((source.points, track(source.gray, target.gray, source.points)))
    ends, found = tracks.xy.copy(), tracks.found.copy()
    if (lost := ~found).mean() > _MIN_RIVAL:
        # On the coarse levels, a strong thing that moves drags the faint scene around it along.
        again = to_numpy(track(source.gray, target.gray, points[lost], levels=2))
        ends[lost], found[lost] = again.xy, again.found
    return points[found], ends[found]


@public
def _follow(source: _TrackedPlane, pose: _Pose, target: _TrackedPlane, center: complex) -> _Pose | None:
    """The pose of `target`, from that of `source`, or None if too few points agree on one."""
    if min(source.points.shape[0], target.points.shape[0]) < _MIN_POINTS:
        return None
    starts, ends = _track_all(source, target)
    if starts.shape[0] < max(_MIN_POINTS, source.points.shape[0] / 20):
        return None
    if not (motions := _common_motions(starts, ends)):
        return None
    motion = _wider(source.gray, target.gray, motions) if motions[1:] else motions[0]
    a, b = (complex(motion.matrix[0, column], motion.matrix[1, column]) for column in (0, 2))
    b = source.step * b + (a - 1) * center
    a_error, b_error = _standard_errors(starts, ends, motions, motion)
    return _Pose(a * pose.a, a * pose.b + b, a_error, source.step * b_error)


@public
def _moved(stack: Array, layout: Layout, transform: Similarity, border: Border, fill: ArrayLike) -> Array:
    moved = warp(stack, transform, border=border, fill=fill, channel_axis=-1, has_alpha=layout.has_alpha)
    return layout.restore(moved, layout.dtype)


def _with_poses(frames: Iterator[tuple[Array, Layout]], mask: ArrayLike | None) -> Iterator[_PosedFrame]:
    """A frame is tracked from the last good one, over any bad ones, or after a cut from the one before it."""
    pose, good, previous = _Pose(1, 0), None, None
    for stack, layout in frames:
        view, center = (
            _prepare(stack, layout.has_alpha, mask),
            complex(stack.shape[2] - 1, stack.shape[1] - 1) / 2,
        )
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


def _real_share(steps: list[complex], errors: list[float]) -> float:
    """The fraction of the steps' variance that their errors do not explain: Wiener's gain."""
    mean = sum(steps) / max(len(steps), 1)
    shake, noise = sum(abs(step - mean) ** 2 for step in steps), sum(error**2 for error in errors)
    return 1 - noise / shake if shake > noise else 0.0


def _correction(own: _Pose, nearby: list[tuple[int, _Pose]], sigma: float) -> tuple[complex, complex]:
    """From a frame to the smooth path: the value at its time of a line fitted to the poses around it.

    A line, where a mean would do in mid-clip, keeps a steady pan right to the clip's ends. Shake that the
    errors of tracking explain is left alone, since undoing it would shake a still view.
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
    pairs = list(itertools.pairwise(pose for _, pose in nearby))
    turns, shifts = [cmath.log(q.a / p.a) for p, q in pairs], [q.b - q.a / p.a * p.b for p, q in pairs]
    log_rotation *= _real_share(turns, [pose.a_error for _, pose in pairs])
    return cmath.exp(log_rotation), shift * _real_share(shifts, [pose.b_error for _, pose in pairs])


class Stabilized:
    """An iterator of stabilized frames.

    Attributes
    ----------
    bridged : list of int
        The frames read so far that could not be tracked.
    transforms : list of Similarity
        From each frame read so far to its stabilized one, on the host.
    """

    def __init__(
        self,
        frames: Iterator[_PosedFrame],
        sigma: float,
        zoom: float,
        border: Border,
        fill: ArrayLike,
    ) -> None:
        self.bridged: list[int] = []
        self.transforms: list[Similarity] = []
        self._frames = self._stabilize(frames, sigma, zoom, border, fill)

    def __iter__(self) -> "Stabilized":
        return self

    def __next__(self) -> Array:
        return next(self._frames)

    def _stabilize(
        self,
        frames: Iterator[_PosedFrame],
        sigma: float,
        zoom: float,
        border: Border,
        fill: ArrayLike,
    ) -> Iterator[Array]:
        radius = math.ceil(2.5 * sigma)
        ahead = collections.deque(itertools.islice(frames, radius + 1))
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
            a, b = (zoom * part for part in (_correction(pose, nearby, sigma) if tracked else (1, 0j)))
            b += (1 - a) * complex(stack.shape[2] - 1, stack.shape[1] - 1) / 2
            matrix = host_namespace.asarray([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag], [0, 0, 1]])
            self.transforms.append(trusted(Similarity, matrix=matrix))
            yield _moved(stack, layout, self.transforms[-1], border, fill)
            ahead.extend(itertools.islice(frames, 1))


@public
def stabilize(
    frames: ArrayLike | Iterable[ArrayLike],
    *,
    sigma: float = 12.0,
    zoom: float = 1.0,
    mask: ArrayLike | None = None,
    border: Border = "mirror",
    fill: ArrayLike = 0,
    has_alpha: HasAlpha = "auto",
) -> Stabilized:
    """Take the shake out of a clip and keep its pans.

    Corners from all over the frame are tracked, RANSAC fits the camera's shift, roll and zoom to them, and
    each frame is warped onto a smoothed path. Frames come lazily, and only 2.5 `sigma` of them are held.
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
    mask : bool array, shape (H, W), optional
        True where the frames show the scene to hold steady. All of each frame is still moved.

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
        _with_poses(as_frames(frames, has_alpha), mask),
        max(sigma, 0.1),
        zoom,
        choice(border, "border", BORDERS),
        fill,
    )
