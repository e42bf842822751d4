"""Writing a clip that was made from another, frame for frame."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import xpcv
from xpcv._typing import Array, HasAlpha
from xpcv.cli.images import output_range
from xpcv.cli.jobs import output_names

if TYPE_CHECKING:
    from xpcv.io._read_frames import Frames


def clip_alpha(path: Path, frames: "Frames") -> HasAlpha:
    from xpcv.io._read import declared_alpha

    return declared_alpha(frames.files[0] if frames.files else path)


def write_clip(
    output: Path, made: Iterable[Array], frames: "Frames", alpha: HasAlpha, fps: float | None = None
) -> None:
    files = {file: Path(file.name) for file in frames.files or []}
    suffix = ".tif" if any(file.suffix.lower() in (".tif", ".tiff", ".npy") for file in files) else ".png"
    names = [str(name) for name in output_names(files, suffix)] or None
    levels = None
    if frames.fps is None and output.suffix and not output.is_dir():  # deep images, going into 8-bit video
        levels = output_range(frames, output, alpha)
    xpcv.io.write_frames(output, made, fps=fps, like=frames, names=names, value_range=levels)
