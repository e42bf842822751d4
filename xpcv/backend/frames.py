"""Clips: an array whose first axis is time, or any iterable of images."""

import os
from collections.abc import Iterable, Iterator

from xpcv._typing import Array, ArrayLike, HasAlpha
from xpcv.backend.arrays import as_array, is_array, namespace, on_device
from xpcv.backend.images import Layout, as_stack


def as_frame(given: object, name: str, first: Array | None = None) -> Array:
    """One image of a clip, which must be like the `first`."""
    frame = as_array(given, name)
    if frame.ndim not in (2, 3):
        raise ValueError(f"{name} must have shape (H, W) or (H, W, C), got {frame.shape}")
    namespace(frame, first)
    if first is not None and (frame.shape, frame.dtype) != (first.shape, first.dtype):
        raise ValueError(
            f"{name} must be {first.dtype} of shape {first.shape} like the first, "
            f"got {frame.dtype} of shape {frame.shape}"
        )
    return frame


def as_frames(
    frames: ArrayLike | Iterable[ArrayLike], has_alpha: HasAlpha = "auto"
) -> Iterator[tuple[Array, Layout]]:
    """A caller's clip as (1, H, W, C) stacks, lazily. Every frame must be like the first."""
    if is_array(frames):
        clip = as_array(frames, "frames")
        if clip.ndim < 3 or (clip.ndim == 3 and clip.shape[2] <= 4):
            raise ValueError(f"frames must have shape (T, H, W) or (T, H, W, C), got {clip.shape}")
        frames = (clip[index, ...] for index in range(clip.shape[0]))
    elif isinstance(frames, str | bytes | os.PathLike) or not isinstance(frames, Iterable):
        raise TypeError(f"frames must be images, such as io.read_frames gives; got {type(frames).__name__}")
    return _checked(frames, has_alpha)


def _checked(frames: Iterable[object], has_alpha: HasAlpha) -> Iterator[tuple[Array, Layout]]:
    first = None
    for index, given in enumerate(frames):
        frame = as_frame(given, f"frame {index}", first)
        first, xp = frame if first is None else first, namespace(frame)
        # A copy, since cameras and decoders may refill one buffer while earlier frames are still held.
        with on_device(frame):
            copied = as_stack(
                xp.asarray(frame, copy=True), -1 if frame.ndim == 3 else None, has_alpha, f"frame {index}"
            )
        yield copied
