"""Seam carving of clips, streamed."""

import collections
import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from xpcv.backend.arrays import Array, is_array, namespace
from xpcv.backend.checks import image_shape, integer, number
from xpcv.backend.entry import public
from xpcv.backend.frames import as_frames
from xpcv.color.contrast import measure_contrast
from xpcv.retarget.seams import brightness, find_seams, insert_seams, pixel_costs, remove_seams


def _with_activity(stacks: Iterable[Array], reach: int) -> Iterator[tuple[Array, Array, Array]]:
    """Each frame, its brightness, and the most gradient and change at each pixel within `reach` frames."""
    waiting: collections.deque[tuple[Array, Array, Array]] = collections.deque()

    def oldest() -> tuple[Array, Array, Array]:
        activity = functools.reduce(namespace(waiting[0][0]).maximum, (each[2] for each in waiting))
        return *waiting.popleft()[:2], activity

    previous = None
    for stack in stacks:
        xp, gray = namespace(stack), brightness(stack)
        change = 0.0 if previous is None else xp.abs(gray - previous)
        waiting.append((stack, gray, pixel_costs(gray, "backward")[0] + change))
        previous = gray
        if len(waiting) > reach:
            yield oldest()
    while waiting:
        yield oldest()


def _change_width(stacks: Iterable[Array], change: int, coherence: float, reach: int) -> Iterator[Array]:
    seams, span = None, 0.0
    for stack, gray, activity in _with_activity(stacks, reach):
        xp = namespace(stack)
        if gray.shape[2] == 1:
            yield xp.concat([stack, stack], axis=2)
            continue
        span = max(span, float(measure_contrast(xp.astype(gray, xp.float32)).span[0]))
        pull = 2.0 ** round(math.log2(coherence * span / 32)) if coherence * span else 0.0
        seams, left = find_seams(gray, "forward", abs(change), activity, seams, pull)
        yield (remove_seams if change < 0 else insert_seams)([stack], left)[0]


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
