"""What every command does with its inputs, outputs, failures and reports."""

import collections
import json
import math
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import typer

import xpcv
from xpcv.backend.arrays import Array, dtype_name, is_array, namespace, to_numpy
from xpcv.backend.progress import track

_EXACT = (".tif", ".tiff", ".npy", ".zarr")
_UNREAD_PHOTOS = (".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2")


def complain(problem: object) -> None:
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}"
    text = " ".join((str(problem) or type(problem).__name__).splitlines())
    print("xpcv:", _printable(text), file=sys.stderr)


def _printable(text: str) -> str:
    """File names must not reach the terminal as control codes."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def choose_backend(backend: str) -> str:
    """The back end to use. It is refused here, once, if it is not available."""
    name = xpcv.backend.available()[-1] if backend == "auto" else backend
    xpcv.backend.asarray(0, name)
    return str(name)


def read_image(path: Path, backend: str, chunks: int | None = None) -> Array:
    """One picture. A file that holds a stack of them is refused."""
    image = xpcv.io.read(path, backend=backend, chunks=chunks)
    if image.ndim != 2 and (image.ndim != 3 or image.shape[2] > 4):
        raise ValueError(
            f"{path} has shape {image.shape}, which is not one picture; use the Python API for stacks"
        )
    return image


def display_range(image: Array) -> tuple[float, float] | None:
    """The black and white that make a 12-bit or float file visible, despite a hot pixel or a pedestal."""
    from xpcv.color.contrast import measure_contrast
    from xpcv.color.ranges import finite_extremes

    if dtype_name(image.dtype) in ("uint8", "bool"):
        return None
    xp, colors = namespace(image), image[..., :-1] if image.shape[2:] in ((2,), (4,)) else image
    planes = xp.moveaxis(xp.reshape(colors, (*image.shape[:2], -1)), -1, 0)
    contrast = measure_contrast(xp.astype(planes, xp.float32))
    low, high = float(xp.min(contrast.low)), float(xp.max(contrast.high))
    least, greatest = map(float, finite_extremes(colors))
    black = least if low - least <= high - low else low
    white = greatest if greatest - high <= high - low else high
    if 0 < black <= white / 2:
        black = 0.0
    return (black, white) if white > black else (0.0, max(abs(white), 1.0))


def displayable(image: Array) -> Array:
    """The picture in 8 bits, to draw on."""
    from xpcv.color.ranges import picture_to_depth

    return picture_to_depth(image, namespace(image).uint8, display_range(image))


def output_range(images: Iterable[Array], target: Path) -> tuple[float, float] | None:
    """A `value_range` for pictures that the format of `target` would refuse, or show nearly black."""
    suffix, ranges, top = target.suffix.lower(), [], 1.0
    for image in images:
        dtype = dtype_name(image.dtype)
        if suffix in _EXACT or dtype in ("uint8", "bool") or (dtype, suffix) == ("uint16", ".png"):
            return None
        top = 65535.0 if dtype == "uint16" else 1.0 if dtype.startswith("float") else 0.0
        ranges.append(display_range(image) or (0.0, 1.0))
    black, white = min(each[0] for each in ranges), max(each[1] for each in ranges)
    # Floats may overshoot a little, as cubic warps make them.
    return None if black >= -top / 4 and top / 4 < white <= 1.25 * top else (black, white)


def write_image(target: Path, image: Array) -> None:
    """Write a picture in its own values where the format holds them, and visibly where it does not."""
    xpcv.io.write(target, image, value_range=output_range([image], target))


def _is_folder(path: Path) -> bool:
    """A Zarr array is a folder on disk, but one image."""
    return path.is_dir() and path.suffix.lower() != ".zarr"


def list_files(inputs: Sequence[Path], suffixes: Collection[str] | None = None) -> dict[Path, Path]:
    """Each file named, and each image (or file of `suffixes`) under a folder named, with its name there."""
    from xpcv.io.reading import SUFFIXES

    files: dict[Path, Path] = {}
    for given in inputs:
        if not _is_folder(given):
            files[given] = Path(given.name)
            continue
        names = sorted(path.relative_to(given) for path in given.rglob("*") if path.is_file())
        names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
        if not suffixes and (unread := [name for name in names if name.suffix.lower() in _UNREAD_PHOTOS]):
            complain(
                f"skipping {len(unread)} HEIC or raw photos, such as {given / unread[0]}; export them first"
            )
        names = [name for name in names if name.suffix.lower() in (suffixes or SUFFIXES)]
        if not names:
            raise ValueError(f"{given} holds no {'file to read' if suffixes else 'images'}")
        files.update({given / name: name for name in names})
    return files


def protect_inputs(inputs: Collection[Path], outputs: Collection[Path | None]) -> None:
    """Refuse an output that is one of the inputs, under any name."""

    def identity(path: Path) -> tuple[int, int]:
        return path.stat().st_dev, path.stat().st_ino

    sources = {identity(path) for path in inputs if path.exists()}
    for output in outputs:
        if output is not None and output.exists() and identity(output) in sources:
            raise ValueError(f"{output} is an input and would be overwritten; choose another output")


def output_names(files: dict[Path, Path], suffix: str | None) -> list[Path]:
    """The inputs' names with `suffix`. Those that collide keep their own suffix too, or get a number.

    With no `suffix`, each gets one that holds its input's values exactly.
    """
    uses = collections.Counter(str(name.with_suffix("")).casefold() for name in files.values())
    taken: set[str] = set()
    names = []
    for name in files.values():
        stem = name.with_suffix("")
        ending = suffix or (name.suffix if name.suffix.lower() in _EXACT else ".png")
        if uses[str(stem).casefold()] > 1 and name.suffix != ending:
            stem = name
        candidate, number = f"{stem}{ending}", 1
        while candidate.casefold() in taken:
            number += 1
            candidate = f"{stem}-{number}{ending}"
        taken.add(candidate.casefold())
        names.append(Path(candidate))
    return names


def _plain(value: Any) -> Any:
    """JSON's own types. NaN and infinity, which it lacks, become null."""
    if is_array(value) or hasattr(value, "tolist"):
        value = to_numpy(value).tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def rows(**columns: Any) -> list[dict[str, Any]]:
    """Arrays with one row for each finding, as one record for each finding."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*map(_plain, columns.values()), strict=True)]


def report(result: Any, as_json: bool) -> None:
    """Print a dict, or a list of them, as JSON or as one line each. Lists of findings are then counted."""
    result = _plain(result)
    if as_json:
        print(json.dumps(result))
        return
    for record in result if isinstance(result, list) else [result]:
        parts = []
        for key, value in record.items():
            if isinstance(value, list) and (not value or len(value) > 8 or isinstance(value[0], dict)):
                value = len(value)
            if value is not None:
                parts.append(f"{key}: {value:.6g}" if isinstance(value, float) else f"{key}: {value}")
        print(_printable(", ".join(parts)))


def for_each_file(
    work: Callable[[Path, Path | None], dict[str, Any]],
    inputs: Sequence[Path],
    output: Path | None,
    as_json: bool,
    *,
    suffix: str | None = ".png",
    suffixes: Collection[str] | None = None,
) -> None:
    """Run `work(source, target)` on every file and report what it returns: a dict, or a list for several.

    With several inputs `output` is a folder, and a bad file is reported without stopping the rest.
    """
    from xpcv.io.reading import SUFFIXES

    files = list_files(inputs, suffixes)
    several = len(inputs) > 1 or _is_folder(inputs[0])
    targets: list[Path | None] = [output] * len(files)
    in_folder = output is not None and (several or _is_folder(output) or not output.suffix)
    if output is not None and in_folder:
        if output.is_file() or (output.suffix.lower() in (*SUFFIXES, ".csv") and not output.exists()):
            raise ValueError(f"{output} is a file, but several inputs need a folder")
        # Outputs from an earlier run into a subfolder of the input are not inputs.
        folder = output.resolve()
        if any(given.resolve() in folder.parents for given in inputs):
            files = {path: name for path, name in files.items() if folder not in path.resolve().parents}
        targets = [output / name for name in output_names(files, suffix)]
    protect_inputs(files, targets)

    results, failures = [], []
    for source, target in track(
        list(zip(files, targets, strict=True)), "Files", several and sys.stderr.isatty()
    ):
        try:
            if target is not None and in_folder:
                target.parent.mkdir(parents=True, exist_ok=True)
            results.append({"input": source, "output": target, **work(source, target)})
        except (ValueError, TypeError, OSError, MemoryError) as error:
            if not several:
                raise
            failures.append(error if str(source) in str(error) else f"{source}: {error}")
    report(results if several else results[0], as_json)
    for failure in failures:
        complain(failure)
    if failures:
        raise typer.Exit(1)
