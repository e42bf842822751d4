"""Reading clips from video files, animations or folders of images, one frame at a time."""

import contextlib
import re
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from xpcv._typing import Array, BackendName, PathLike
from xpcv.backend.arrays import asarray
from xpcv.backend.checks import within_limit
from xpcv.io._orientation import ORIENTATION_TAG, upright
from xpcv.io._read import SUFFIXES, open_with_pillow, read

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from PIL import ImageFile
_STACKS = (".tif", ".tiff", ".npy")
_ANIMATIONS = (".gif", ".webp", ".png", ".apng", ".avif")
_TS_PACKETS = (188, 192, 204)  # bytes; a transport stream states no length, but is whole packets


def import_av() -> ModuleType:
    try:
        import av
    except ImportError as error:
        raise ImportError("video files need PyAV: install xpcv[video], or use a folder of frames") from error
    return av


@contextlib.contextmanager
def video_stream(path: Path) -> Iterator["VideoStream"]:
    av = import_av()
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
    stated, reached, damaged = _stated_seconds(stream), 0.0, False
    for packet in stream.container.demux():  # every stream, since the sound may outlast the image
        if (start := packet.dts if packet.pts is None else packet.pts) is not None:
            reached = max(reached, float((start + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index == stream.index:
            for frame in packet.decode():
                damaged = frame.is_corrupt
                yield frame
    if stream.container.format.name == "mpegts" and (
        damaged or all(path.stat().st_size % size for size in _TS_PACKETS)
    ):
        raise ValueError(f"cannot read {path}: it is cut short, within its last frame")
    if stated - reached > max(0.2, 2 / float(stream.average_rate or 1)):
        raise ValueError(f"cannot read {path}: it is cut short, after {reached:.1f} of {stated:.1f} seconds")


def frame_orientation(frame: "VideoFrame") -> int:
    """The display matrix, which may turn and mirror, as one of EXIF's orientations."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32, 5).tolist()
    return (1, 2, 4, 3)[(a < 0) + 2 * (d < 0)] if abs(a) >= abs(b) else (5, 6, 8, 7)[(c < 0) + 2 * (b < 0)]


def _decode(path: Path) -> Iterator[np.ndarray]:
    with video_stream(path) as stream:
        for frame in _all_frames(stream, path):
            deep = frame.format.components[0].bits > 8
            gray = frame.format.name.startswith("gray")
            alpha = not frame.format.has_palette and any(part.is_alpha for part in frame.format.components)
            layouts = (
                ("rgba", "rgba64le") if alpha else ("gray", "gray16le") if gray else ("rgb24", "rgb48le")
            )
            pixels = frame.to_ndarray(format=layouts[deep])
            yield np.ascontiguousarray(upright(pixels, frame_orientation(frame)))


@contextlib.contextmanager
def _animation(path: Path) -> Iterator["ImageFile.ImageFile"]:
    try:
        with path.open("rb") as stream, open_with_pillow(stream) as file:
            within_limit("XPCV_MAX_PIXELS", file.width * file.height, "its frame size")
            yield file
    except FileNotFoundError:
        raise
    except (OSError, ValueError, IndexError, struct.error) as error:
        raise ValueError(f"cannot read {path}: it is cut short or damaged ({error})") from error


def _animation_frames(path: Path) -> Iterator[np.ndarray]:
    from PIL import ImageSequence

    with _animation(path) as file:
        mode = "RGBA" if file.has_transparency_data else "RGB"
        orientation = file.getexif().get(ORIENTATION_TAG)
        for frame in ImageSequence.Iterator(file):
            pixels = np.array(frame if frame.mode == "I;16" else frame.convert(mode))  # converting would clip
            yield np.ascontiguousarray(upright(pixels, orientation))
        if file.format == "GIF" and not path.read_bytes().rstrip(b"\0\r\n").endswith(b"\0;"):
            raise ValueError("its end mark is missing")


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """frame2 comes before frame10, in the names of folders too."""

    def words(name: str) -> list[int | str]:
        return [int(x) if index % 2 else x.casefold() for index, x in enumerate(re.split(r"(\d+)", name))]

    return sorted(paths, key=lambda path: [(words(part), part) for part in path.parts])


def _stack_frames(path: Path) -> Iterator[Array]:
    from xpcv.io._hyperstacks import hyperstack_frames, read_calibration
    from xpcv.io._tiff import tiff_pages

    if (calibration := read_calibration(path)) and len(calibration.axes) > 1:
        yield from map(np.ascontiguousarray, hyperstack_frames(path, calibration))
        return
    page = None
    try:
        for page in tiff_pages(path) if path.suffix.lower() != ".npy" else ():
            yield page
    except Exception as error:  # each decoder has error types of its own
        raise ValueError(f"cannot read {path}: {error}") from error
    if page is None:
        stack = read(path)
        yield from [stack] if stack.ndim == 2 or (stack.ndim == 3 and stack.shape[2] <= 4) else stack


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
                file for file in self.path.iterdir() if file.suffix.lower() in SUFFIXES and not file.is_dir()
            )
            self.files = in_natural_order(file for file in images if file.name[0] != ".")
            self.count = len(self.files)
            if not self.files:
                raise ValueError(f"{path} holds no images")
        elif self.path.suffix.lower() in _STACKS:
            self.path.stat()
        elif self.path.suffix.lower() in _ANIMATIONS:
            with _animation(self.path) as file:
                file.load()
                self.fps = 1000 / (file.info.get("duration") or 100)
        else:
            with video_stream(self.path) as stream:
                within_limit("XPCV_MAX_PIXELS", stream.width * stream.height, f"the frame size of {path}")
                rate = stream.average_rate or stream.guessed_rate
                self.fps, self.count = float(rate) if rate else None, stream.frames or None

    @property
    def is_video(self) -> bool:
        """Whether the clip is a video file, which has times for its frames and may have sound."""
        return self.files is None and self.path.suffix.lower() not in (*_STACKS, *_ANIMATIONS)

    def __iter__(self) -> Iterator[Array]:
        if self.files is not None:
            return (read(file, backend=self._backend) for file in self.files)
        if self.path.suffix.lower() not in _STACKS:
            decode = _animation_frames if self.path.suffix.lower() in _ANIMATIONS else _decode
            return (asarray(frame, self._backend) for frame in decode(self.path))
        return (asarray(frame, self._backend) for frame in _stack_frames(self.path))


def read_frames(path: PathLike, *, backend: BackendName = "numpy") -> Frames:
    """Read the upright frames of a clip, lazily.

    Parameters
    ----------
    path : str or path
        A video file, which needs the `video` extra, an animation, a TIFF or .npy stack, or a folder of
        images, which come in the order of their names, with numbers compared as numbers. A hyperstack's
        channels come last; one with both times and slices is refused.
    backend : {"numpy", "cupy"}
        The array library of the result.

    Returns
    -------
    frames : Frames
        An iterable of images. A video that was cut short raises ValueError after its last frame.
    """
    asarray(0, backend)
    return Frames(path, backend)
