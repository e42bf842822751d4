"""Seam carving of clips, streamed."""

import collections
import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import overload

from xpcv._typing import Array, ArrayLike, HasAlpha, Shape
from xpcv.backend.arrays import is_array, namespace, on_device
from xpcv.backend.checks import image_shape, integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.frames import as_frames
from xpcv.backend.images import Layout
from xpcv.color._contrast import measure_contrast
from xpcv.retarget._seams import brightness, change_width, find_seams, mark_opaque, pixel_costs


@op("carve_video")
def frame_activity(gray: Array, previous: Array) -> Array:
    """The gradient of a frame's brightness, plus its change from the `previous` frame's."""
    return pixel_costs(gray, "backward")[0] + namespace(gray, previous).abs(gray - previous)


def _with_activity(
    stacks: Iterable[Array], look_ahead: int, marked: bool
) -> Iterator[tuple[Array, Array, Array]]:
    """Each frame, its brightness, and the most activity at each pixel over the next `look_ahead` frames."""
    waiting: collections.deque[tuple[Array, Array, Array]] = collections.deque()

    def oldest() -> tuple[Array, Array, Array]:
        with on_device(waiting[0][0]):  # a generator runs outside the public call
            activity = functools.reduce(namespace(waiting[0][0]).maximum, (each[2] for each in waiting))
        return *waiting.popleft()[:2], activity

    previous = None
    for stack in stacks:
        with on_device(stack):
            gray = brightness(stack, marked)
            waiting.append((stack, gray, frame_activity(gray, gray if previous is None else previous)))
        previous = gray
        if len(waiting) > look_ahead:
            yield oldest()
    while waiting:
        yield oldest()


@public
def _carve_frame(
    stack: Array,
    gray: Array,
    activity: Array,
    change: int,
    guides: Array | None,
    coherence: float,
    marked: bool,
) -> tuple[Array, Array | None]:
    """The frame, `change` wider, and its seams, which guide the next frame's."""
    xp = namespace(stack)
    if gray.shape[2] == 1:
        return xp.concat([stack, stack], axis=2), None
    # A blank frame has no contrast, and any pull keeps its seams in place.
    strength = (
        (float(measure_contrast(xp.astype(gray, xp.float32, copy=False)).span[0]) or 1.0) * coherence / 32
    )
    pull = 2.0 ** round(math.log2(strength)) if strength else 0.0
    seams, left = find_seams(gray, "forward", abs(change), activity, guides, pull)
    return change_width(stack, left, gray.shape[2] + change, marked=marked), seams


def _change_width(
    stacks: Iterable[Array], change: int, coherence: float, look_ahead: int, marked: bool
) -> Iterator[Array]:
    seams = None
    for frame in _with_activity(stacks, look_ahead, marked):
        carved, seams = _carve_frame(*frame, change, seams, coherence, marked)
        yield carved


def _to_width(
    stacks: Iterator[Array], current: int, width: int, coherence: float, look_ahead: int, marked: bool
) -> Iterator[Array]:
    while current != width:
        change = min(width - current, max(1, current // 2))
        stacks, current = _change_width(stacks, change, coherence, look_ahead, marked), current + change
    return stacks


def _transposed(stacks: Iterable[Array]) -> Iterator[Array]:
    return (namespace(stack).moveaxis(stack, 1, 2) for stack in stacks)


@public
def _marked(stack: Array, has_alpha: HasAlpha) -> Array:
    return mark_opaque(stack, has_alpha)


def _carved(
    frames: Iterator[tuple[Array, Layout]], shape: tuple[int, int], coherence: float, look_ahead: int
) -> Iterator[Array]:
    for first, layout in frames:  # the first frame only: the stages below draw the rest
        given = itertools.chain([first], (stack for stack, _ in frames))
        stacks = map(_marked, given, itertools.repeat(layout.has_alpha))
        (_, height, width, channels), options = first.shape, (coherence, look_ahead, first.shape[3] in (2, 4))
        narrowed = _to_width(stacks, width, shape[1], *options)
        for stack in _transposed(_to_width(_transposed(narrowed), height, shape[0], *options)):
            with on_device(stack):
                frame = layout.restore(
                    namespace(stack).asarray(stack[..., :channels], copy=True), layout.dtype
                )
            yield frame


@overload
def carve_video(  # type: ignore[overload-overlap]
    frames: Array | Sequence[ArrayLike],
    shape: Shape,
    *,
    coherence: float = ...,
    look_ahead: int = ...,
    has_alpha: HasAlpha = ...,
) -> Array: ...
@overload
def carve_video(
    frames: Iterable[ArrayLike],
    shape: Shape,
    *,
    coherence: float = ...,
    look_ahead: int = ...,
    has_alpha: HasAlpha = ...,
) -> Iterator[Array]: ...
@public
def carve_video(
    frames: Array | Iterable[ArrayLike],
    shape: Shape,
    *,
    coherence: float = 1.0,
    look_ahead: int = 15,
    has_alpha: HasAlpha = "auto",
) -> Array | Iterator[Array]:
    """Carve every frame of a clip, with seams that stay where they were unless they have to move.

    Parameters
    ----------
    frames : array, list or iterable of images
        The clip.
    shape : (int, int)
        The height and width to reach.
    coherence : float
        How much a seam pays for its distance from the same seam in the frame before.
    look_ahead : int
        A seam also pays for the edges and motion that come its way in this many frames.

    Returns
    -------
    carved : array, or iterator of images
        An array or a list gives one array. Any other iterable, such as `io.read_frames` returns, gives frames
        lazily, in memory that does not grow with the clip.

    Examples
    --------
    >>> import numpy
    >>> carve_video(numpy.zeros((3, 8, 10), "uint8"), (9, 6)).shape
    (3, 9, 6)
    """
    options = (
        image_shape(shape),
        number(coherence, "coherence", least=0, most=1e6),
        integer(look_ahead, "look_ahead"),
    )
    carved = _carved(as_frames(frames, has_alpha), *options)
    if not is_array(frames) and not isinstance(frames, Sequence):
        return carved
    results = list(carved)
    if not results:
        raise ValueError("frames must not be empty")
    return namespace(results[0]).stack(results)
