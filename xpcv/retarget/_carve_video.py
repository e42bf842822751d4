"""Seam carving of clips, streamed."""

import collections
import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import is_array, namespace
from xpcv.backend.checks import image_shape, integer, number
from xpcv.backend.entry import public
from xpcv.backend.frames import as_frames
from xpcv.color._contrast import measure_contrast
from xpcv.retarget._seams import brightness, find_seams, insert_seams, pixel_costs, remove_seams


@public
def _activity(stack: Array, previous: Array | None) -> tuple[Array, Array]:
    """A frame's brightness, and its gradient plus its change from the `previous` brightness."""
    gray = brightness(stack)
    change = 0.0 if previous is None else namespace(gray).abs(gray - previous)
    return gray, pixel_costs(gray, "backward")[0] + change


def _with_activity(stacks: Iterable[Array], reach: int) -> Iterator[tuple[Array, Array, Array]]:
    """Each frame, its brightness, and the most activity at each pixel over the next `reach` frames."""
    waiting: collections.deque[tuple[Array, Array, Array]] = collections.deque()

    def oldest() -> tuple[Array, Array, Array]:
        activity = functools.reduce(namespace(waiting[0][0]).maximum, (each[2] for each in waiting))
        return *waiting.popleft()[:2], activity

    gray = None
    for stack in stacks:
        gray, activity = _activity(stack, gray)
        waiting.append((stack, gray, activity))
        if len(waiting) > reach:
            yield oldest()
    while waiting:
        yield oldest()


@public
def _carve_frame(
    stack: Array, gray: Array, activity: Array, change: int, guides: Array | None, coherence: float
) -> tuple[Array, Array | None]:
    """The frame, `change` wider, and its seams, which guide the next frame's."""
    xp = namespace(stack)
    if gray.shape[2] == 1:
        return xp.concat([stack, stack], axis=2), None
    # A blank frame has no contrast, and any pull keeps its seams in place.
    strength = (float(measure_contrast(xp.astype(gray, xp.float32)).span[0]) or 1.0) * coherence / 32
    pull = 2.0 ** round(math.log2(strength)) if strength else 0.0
    seams, left = find_seams(gray, "forward", abs(change), activity, guides, pull)
    return (remove_seams if change < 0 else insert_seams)([stack], left)[0], seams


def _change_width(stacks: Iterable[Array], change: int, coherence: float, reach: int) -> Iterator[Array]:
    seams = None
    for frame in _with_activity(stacks, reach):
        carved, seams = _carve_frame(*frame, change, seams, coherence)
        yield carved


def _to_width(
    stacks: Iterator[Array], current: int, width: int, coherence: float, reach: int
) -> Iterator[Array]:
    while current != width:
        change = min(width - current, max(1, current // 2))
        stacks, current = _change_width(stacks, change, coherence, reach), current + change
    return stacks


def _transposed(stacks: Iterable[Array]) -> Iterator[Array]:
    return (namespace(stack).moveaxis(stack, 1, 2) for stack in stacks)


def _carved(
    frames: Iterator[tuple[Array, Any]], shape: tuple[int, int], coherence: float, reach: int
) -> Iterator[Array]:
    for first, layout in frames:  # the first frame only: the stages below draw the rest
        stacks = itertools.chain([first], (stack for stack, _ in frames))
        narrowed = _to_width(stacks, first.shape[2], shape[1], coherence, reach)
        for stack in _transposed(
            _to_width(_transposed(narrowed), first.shape[1], shape[0], coherence, reach)
        ):
            yield layout.restore(namespace(stack).asarray(stack, copy=True), layout.dtype)


@public
def carve_video(frames: Any, shape: Any, *, coherence: float = 1.0, look_ahead: int = 15) -> Any:
    """Carve every frame of a clip to `shape`, with seams that stay where they were unless they have to move.

    A seam pays for its forward energy, for the edges and motion that come its way in the next `look_ahead`
    frames, and, in proportion to `coherence`, for its distance from the same seam in the frame before.

    An array or a list of frames gives one array. Any other iterable, such as `io.read_frames` returns, gives
    frames lazily, in memory that does not grow with the clip.

    >>> import numpy
    >>> carve_video(numpy.zeros((3, 8, 10), "uint8"), (9, 6)).shape
    (3, 9, 6)
    """
    options = (
        image_shape(shape),
        number(coherence, "coherence", least=0, most=1e6),
        integer(look_ahead, "look_ahead"),
    )
    carved = _carved(as_frames(frames), *options)
    if not is_array(frames) and not isinstance(frames, Sequence):
        return carved
    results = list(carved)
    if not results:
        raise ValueError("frames must not be empty")
    return namespace(results[0]).stack(results)
