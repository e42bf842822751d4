"""Writing clips, as video files or folders of images, one frame at a time."""

import contextlib
import itertools
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from xpcv._typing import ArrayLike, PathLike, ValueRange
from xpcv.backend.alpha import find_alpha
from xpcv.backend.arrays import to_numpy
from xpcv.backend.checks import number
from xpcv.backend.frames import as_frames
from xpcv.backend.storage import atomic_path
from xpcv.color._ranges import to_opaque_bytes
from xpcv.io._read_frames import Frames, frame_orientation, import_av, video_stream
from xpcv.io._write import DEEP_SUFFIXES, tiff_pixels, write

if TYPE_CHECKING:
    from av import Packet, VideoFrame
    from av.container import InputContainer, OutputContainer

_H264 = "libx264", {"crf": "17", "preset": "fast"}
_ENCODERS: dict[str, tuple[str, dict[str, str]]] = {
    ".mp4": _H264,
    ".mov": _H264,
    ".mkv": _H264,
    ".avi": _H264,
    ".webm": ("libvpx-vp9", {"crf": "20", "b": "0", "cpu-used": "4"}),
}


class _Timing(NamedTuple):
    """When each frame is shown and for how long, in units of `base` seconds, and the shape of a pixel."""

    base: Fraction
    durations: dict[int, int]
    aspect: Fraction | None


def _timing_of(path: Path) -> _Timing:
    with video_stream(path) as stream:
        packets = (
            packet for packet in stream.container.demux(stream) if packet.size and not packet.is_discard
        )
        stated = {
            packet.dts if packet.pts is None else packet.pts: packet.duration or 1 for packet in packets
        }
        times = sorted(time for time in stated if time is not None)
        # Codecs that reorder frames state durations in the order of decoding.
        durations = {a: b - a for a, b in itertools.pairwise(times)} | {
            time: stated[time] for time in times[-1:]
        }
    with video_stream(path) as stream:
        aspect = stream.sample_aspect_ratio or None
        if aspect and frame_orientation(next(stream.container.decode(stream))) > 4:
            aspect = 1 / aspect
        return _Timing(stream.time_base, durations, aspect)


def _sound_packets(source: "InputContainer", container: "OutputContainer") -> Iterator["Packet"]:
    """Add the source's sound to a container, as it is if that can hold it. Returns its packets, lazily."""
    tracks, copied = {}, set()
    for track in source.streams.audio:
        if track.codec_context.codec.canonical_name in container.supported_codecs:
            tracks[track.index] = container.add_stream_from_template(track)
            copied.add(track.index)
        else:
            tracks[track.index] = container.add_stream(
                container.default_audio_codec, 48000, layout=track.layout.name
            )

    def packets() -> Iterator["Packet"]:
        for packet in source.demux(*source.streams.audio) if tracks else ():
            track = tracks[packet.stream.index]
            if packet.stream.index not in copied:
                for sound in [*packet.decode(), *[None] * (not packet.size)]:
                    yield from track.encode(sound)
            elif packet.size:
                packet.stream = track
                yield packet

    return packets()


def _with_one_range(
    frames: Iterable[np.ndarray], value_range: ValueRange
) -> Iterator[tuple[np.ndarray, ValueRange]]:
    """For 8-bit formats. A range for each frame would flicker, and only the last shows one to be too wide."""
    brightest = None
    for frame in frames:
        levels = value_range
        if value_range is None and frame.dtype == np.uint16:
            levels, brightest = (0, 2**16 - 1), max(brightest or 0, frame.max())
        yield frame, levels
    if brightest and brightest < 2**14:
        raise ValueError(
            f"frames are uint16 with values up to {brightest}, and would show black; pass value_range"
        )


def _pixels(frames: Iterable[np.ndarray], value_range: ValueRange) -> Iterator[np.ndarray]:
    """RGB bytes."""
    for frame, levels in _with_one_range(frames, value_range):
        pixels = to_opaque_bytes(np.atleast_3d(frame), levels)
        yield np.ascontiguousarray(np.broadcast_to(pixels, (*frame.shape[:2], 3)))


def _write_video(
    path: Path, frames: Iterable[np.ndarray], shape: tuple[int, ...], fps: float, like: Path | None
) -> None:
    av, (codec, options), (height, width) = import_av(), _ENCODERS[path.suffix.lower()], shape[:2]
    rate = Fraction(fps).limit_denominator(1001)
    base, durations, aspect = _Timing(1 / rate, {}, None) if like is None else _timing_of(like)
    times = itertools.chain(
        durations,
        itertools.count(max(durations, default=0) + (step := round(1 / rate / base)) * bool(durations), step),
    )
    try:
        with contextlib.ExitStack() as stack:
            container = stack.enter_context(av.open(str(stack.enter_context(atomic_path(path))), "w"))
            stream = container.add_stream(codec, rate, options)
            if aspect and codec != _H264[0]:  # VP9 has only square pixels, so encoding stretches the frames
                width, aspect = round(width * aspect), None
            stream.width, stream.height = width, height
            stream.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"  # which needs even sides
            stream.codec_context.colorspace = 6  # BT.601, as converted; players would guess BT.709 for HD
            stream.time_base = stream.codec_context.time_base = base
            if aspect:
                stream.codec_context.sample_aspect_ratio = aspect
            sound = (
                iter(())
                if like is None
                else _sound_packets(stack.enter_context(video_stream(like)).container, container)
            )

            def encode(frame: "VideoFrame | None") -> None:
                for packet in stream.encode(frame):
                    packet.duration = durations.get(packet.pts, step)
                    container.mux(packet)

            for pixels, time in zip(frames, times, strict=False):
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
                frame.pts, frame.time_base = time, base
                encode(frame)
                for packet in sound:  # as far as this frame, so that the file is interleaved
                    is_ahead = (packet.pts or 0) * packet.time_base > time * base
                    container.mux(packet)
                    if is_ahead:
                        break
            encode(None)
            container.mux(list(sound))
    except av.FFmpegError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from error


def _write_stack(path: Path, frames: Iterable[np.ndarray], value_range: ValueRange) -> None:
    import tifffile

    from xpcv.io._tiff import tiff_layout

    with atomic_path(path) as temporary, tifffile.TiffWriter(temporary, bigtiff=True) as file:
        layout = None
        for frame in frames:
            pixels = np.atleast_3d(frame)
            layout = layout or tiff_layout(pixels.shape[2], find_alpha(pixels[None], "auto")) | {
                "compression": None
            }
            file.write(tiff_pixels(frame, value_range), contiguous=True, **layout)


def _write_folder(
    path: Path, frames: Iterable[np.ndarray], given: Iterable[str] | None, value_range: ValueRange
) -> None:
    given = None if given is None else list(given)
    names = (f"{index:06}.png" for index in itertools.count()) if given is None else iter(given)
    is_deep = all(Path(name).suffix.lower() in DEEP_SUFFIXES for name in given or ())
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise ValueError(f"cannot write frames to {path}: it must be a new or empty folder")
    if not path.resolve().parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    draft = (path if path.exists() else path.parent) / f".xpcv-{secrets.token_hex(6)}"
    draft.mkdir()
    try:
        ranged = (
            ((frame, value_range) for frame in frames) if is_deep else _with_one_range(frames, value_range)
        )
        for frame, levels in ranged:
            name = next(names, None)
            if name is None or Path(name).name != name or (draft / name).exists():
                raise ValueError(f"names must hold a different file name for each frame, got {name!r}")
            write(draft / name, frame, value_range=levels)
        path.mkdir(exist_ok=True)
        for file in list(draft.iterdir()):
            file.replace(path / file.name)
    finally:
        shutil.rmtree(draft)


def write_frames(
    path: PathLike,
    frames: ArrayLike | Iterable[ArrayLike],
    *,
    fps: float | None = None,
    like: Frames | None = None,
    names: Sequence[str] | None = None,
    value_range: ValueRange = None,
) -> None:
    """Write frames as they come. Nothing appears until every frame is written.

    Parameters
    ----------
    path : str or path
        A .mp4 .mov .mkv .avi or .webm video, which is 8-bit and lossy, and needs the `video` extra. A
        .tif stack keeps the values exactly. A path with no suffix is a folder, which must be new or empty.
    frames : array or iterable of images
        All of one shape and dtype.
    fps : float, optional
        Frames per second, for a video. By default those of `like`, or 30.
    like : Frames, optional
        The clip that the frames were made from. A video keeps its sound, its frames' times and the shape
        of its pixels, unless `fps` is given.
    names : list of str, optional
        The file names in a folder. By default 000000.png and so on.
    value_range : (float, float), optional
        The values of black and white, for formats that need them. By default the range of an integer dtype,
        or 0 and 1 for floats.
    """
    source = like.path if like is not None and like.is_video and fps is None else None
    fps = (like and like.fps) or 30 if fps is None else fps
    target, fps = Path(path), number(fps, "fps", least=0.01, most=10000)
    is_folder = target.is_dir() or not target.suffix
    is_stack = target.suffix.lower() in (".tif", ".tiff")
    if not (is_folder or is_stack or target.suffix.lower() in _ENCODERS):
        raise ValueError(
            f"cannot write {path}: the suffix must be one of {' '.join(_ENCODERS)} .tif, or none for a folder"
        )
    images = (to_numpy(layout.restore(stack)) for stack, layout in as_frames(frames))
    if (first := next(images, None)) is None:
        raise ValueError(f"cannot write {path}: frames must not be empty")
    if first.ndim == 3 and first.shape[2] > 4:
        raise ValueError(f"cannot write {path}: a frame must be (H, W) or (H, W, 1 to 4), got {first.shape}")
    if is_folder:
        _write_folder(target, itertools.chain([first], images), names, value_range)
    elif is_stack:
        _write_stack(target, itertools.chain([first], images), value_range)
    else:
        _write_video(target, _pixels(itertools.chain([first], images), value_range), first.shape, fps, source)
