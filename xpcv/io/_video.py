"""Clips, as video files or folders of images, one frame at a time."""

import contextlib
import itertools
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from xpcv._typing import Array, ArrayLike, BackendName, PathLike, ValueRange
from xpcv.backend.arrays import asarray, to_numpy
from xpcv.backend.checks import number, within_limit
from xpcv.backend.frames import as_frames
from xpcv.backend.storage import atomic_path
from xpcv.color._ranges import to_opaque_bytes
from xpcv.io._read import SUFFIXES, read
from xpcv.io._write import write

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream

_H264 = "libx264", {"crf": "17", "preset": "fast"}
_ENCODERS: dict[str, tuple[str, dict[str, str]]] = {
    ".mp4": _H264,
    ".mov": _H264,
    ".mkv": _H264,
    ".avi": _H264,
    ".webm": ("libvpx-vp9", {"crf": "20", "b": "0", "cpu-used": "4"}),
}
_STACKS = (".tif", ".tiff", ".npy")


def _import_av() -> ModuleType:
    try:
        import av
    except ImportError as error:
        raise ImportError("video files need PyAV: install xpcv[video], or use a folder of frames") from error
    return av


@contextlib.contextmanager
def _video_stream(path: Path) -> Iterator["VideoStream"]:
    av = _import_av()
    try:
        # Neither a name nor a playlist may make FFmpeg reach for the network.
        with av.open(str(path.resolve(strict=True)), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise ValueError(f"cannot read {path}: it holds no video")
            yield container.streams.video[0]
    except av.FFmpegError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error


def _stated_seconds(stream: "VideoStream") -> float:
    """The length that the header states, or 0 for formats in which FFmpeg only estimates it."""
    container = stream.container
    if container.format.name == "avi":
        return float(stream.frames * stream.time_base)
    return (container.duration or 0) / 1e6 if container.format.name.startswith(("matroska", "mov")) else 0


def _all_frames(stream: "VideoStream", path: Path) -> Iterator["VideoFrame"]:
    """FFmpeg takes the end of a file that was cut short for the end of the clip."""
    stated, reached = _stated_seconds(stream), 0.0
    for packet in stream.container.demux():  # every stream, since the sound may outlast the image
        if (start := packet.dts if packet.pts is None else packet.pts) is not None:
            reached = max(reached, float((start + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index == stream.index:
            yield from packet.decode()
    if stated - reached > max(0.2, 2 / float(stream.average_rate or 1)):
        raise ValueError(f"cannot read {path}: it is cut short, after {reached:.1f} of {stated:.1f} seconds")


def _decode(path: Path) -> Iterator[np.ndarray]:
    with _video_stream(path) as stream:
        for frame in _all_frames(stream, path):
            deep = frame.format.components[0].bits > 8
            gray = frame.format.name.startswith("gray")
            pixels = frame.to_ndarray(format=(("rgb24", "rgb48le"), ("gray", "gray16le"))[gray][deep])
            yield np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


def _in_natural_order(path: Path) -> list[int | str]:
    """frame2 comes before frame10."""
    return [
        int(part) if index % 2 else part.casefold()
        for index, part in enumerate(re.split(r"(\d+)", path.name))
    ]


class Frames:
    """A clip that is read anew, frame by frame, each time it is iterated over.

    Attributes
    ----------
    fps : float or None
        A video's frame rate.
    files : list of paths, or None
        A folder's images.
    count : int or None
        The number of frames, if the clip states it.
    """

    def __init__(self, path: PathLike, backend: BackendName) -> None:
        self.path, self._backend = Path(path), backend
        self.fps: float | None = None
        self.files: list[Path] | None = None
        self.count: int | None = None
        if self.path.is_dir():
            images = (
                file for file in self.path.iterdir() if file.suffix.lower() in SUFFIXES and file.is_file()
            )
            self.files = sorted(sorted(file for file in images if file.name[0] != "."), key=_in_natural_order)
            self.count = len(self.files)
            if not self.files:
                raise ValueError(f"{path} holds no images")
        elif self.path.suffix.lower() in _STACKS:
            self.path.stat()
        else:
            with _video_stream(self.path) as stream:
                within_limit("XPCV_MAX_PIXELS", stream.width * stream.height, f"the frame size of {path}")
                rate = stream.average_rate or stream.guessed_rate
                self.fps, self.count = float(rate) if rate else None, stream.frames or None

    def __iter__(self) -> Iterator[Array]:
        if self.files is not None:
            return (read(file, backend=self._backend) for file in self.files)
        if self.path.suffix.lower() not in _STACKS:
            return (asarray(frame, self._backend) for frame in _decode(self.path))
        stack = read(self.path)
        single = stack.ndim == 2 or (stack.ndim == 3 and stack.shape[2] <= 4)
        return (asarray(frame, self._backend) for frame in ([stack] if single else stack))


def read_frames(path: PathLike, *, backend: BackendName = "numpy") -> Frames:
    """Read the upright frames of a clip, lazily.

    Parameters
    ----------
    path : str or path
        A video file, which needs the `video` extra, or a folder of images, which come in the order of their
        names, with numbers compared as numbers. A TIFF or .npy stack works too, but is read whole.
    backend : {"numpy", "cupy"}
        The array library of the result.

    Returns
    -------
    frames : Frames
        An iterable of images. A video that was cut short raises ValueError after its last frame.
    """
    asarray(0, backend)
    return Frames(path, backend)


def _write_video(
    path: Path, frames: Iterable[np.ndarray], first: np.ndarray, fps: float, value_range: ValueRange
) -> None:
    av, (codec, options), (height, width) = _import_av(), _ENCODERS[path.suffix.lower()], first.shape[:2]
    try:
        with atomic_path(path) as temporary, av.open(str(temporary), "w") as container:
            stream = container.add_stream(codec, Fraction(fps).limit_denominator(1001), options)
            stream.width, stream.height = width, height
            stream.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"  # which needs even sides
            stream.codec_context.colorspace = 6  # BT.601, as converted; players would guess BT.709 for HD
            for frame in frames:
                pixels = np.broadcast_to(
                    to_opaque_bytes(np.atleast_3d(frame), value_range), (height, width, 3)
                )
                container.mux(
                    stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24"))
                )
            container.mux(stream.encode())
    except av.FFmpegError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from error


def _write_folder(
    path: Path, frames: Iterable[np.ndarray], names: Iterable[str], value_range: ValueRange
) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise ValueError(f"cannot write frames to {path}: it must be a new or empty folder")
    if not path.resolve().parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    draft = (path if path.exists() else path.parent) / f".xpcv-{secrets.token_hex(6)}"
    draft.mkdir()
    try:
        names = iter(names)
        for frame in frames:
            name = next(names, None)
            if name is None or Path(name).name != name or (draft / name).exists():
                raise ValueError(f"names must hold a different file name for each frame, got {name!r}")
            write(draft / name, frame, value_range=value_range)
        path.mkdir(exist_ok=True)
        for file in list(draft.iterdir()):
            file.replace(path / file.name)
    finally:
        shutil.rmtree(draft)


def write_frames(
    path: PathLike,
    frames: ArrayLike | Iterable[ArrayLike],
    *,
    fps: float = 30,
    names: Sequence[str] | None = None,
    value_range: ValueRange = None,
) -> None:
    """Write frames as they come. Nothing appears until every frame is written.

    Parameters
    ----------
    path : str or path
        A .mp4 .mov .mkv .avi or .webm video, which is 8-bit, lossy and silent, and needs the `video` extra. A
        path with no suffix is a folder, which must be new or empty.
    frames : array or iterable of images
        All of one shape and dtype.
    fps : float
        Frames per second, for a video.
    names : list of str, optional
        The file names in a folder. By default 000000.png and so on.
    value_range : (float, float), optional
        The values of black and white, for formats that need them. By default the range of an integer dtype,
        or 0 and 1 for floats.
    """
    target, fps = Path(path), number(fps, "fps", least=0.01, most=10000)
    is_folder = target.is_dir() or not target.suffix
    if not is_folder and target.suffix.lower() not in _ENCODERS:
        raise ValueError(
            f"cannot write {path}: the suffix must be one of {' '.join(_ENCODERS)}, or none for a folder"
        )
    images = (to_numpy(layout.restore(stack)) for stack, layout in as_frames(frames))
    if (first := next(images, None)) is None:
        raise ValueError(f"cannot write {path}: frames must not be empty")
    if first.ndim == 3 and first.shape[2] > 4:
        raise ValueError(f"cannot write {path}: a frame must be (H, W) or (H, W, 1 to 4), got {first.shape}")
    if is_folder:
        numbered = (f"{index:06}.png" for index in itertools.count())
        _write_folder(
            target, itertools.chain([first], images), numbered if names is None else names, value_range
        )
    else:
        _write_video(target, itertools.chain([first], images), first, fps, value_range)
