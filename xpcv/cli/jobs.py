"""What every command does with its inputs, outputs and failures."""

import collections
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Literal

import typer

import xpcv
from xpcv._typing import BackendName
from xpcv.backend.progress import track
from xpcv.cli.images import EXACT_SUFFIXES
from xpcv.cli.reports import Report, complain, report
from xpcv.cli.tables import is_table, write_table

_UNREAD_PHOTOS = (".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2")


def _why_cupy_cannot_compile() -> str | None:
    """A GPU answers with the driver alone, but every operation also needs NVRTC and CUDA's headers."""
    try:
        (xpcv.backend.asarray([0], "cupy") + 1).tolist()
    except Exception as error:  # CuPy and its loader have many error types
        return f"CuPy cannot compile kernels ({error}); install the cuda12 or cuda13 extra"
    return None


def choose_backend(backend: Literal["auto"] | BackendName) -> BackendName:
    """The back end to use. It is refused here, once, if it does not work."""
    name = xpcv.backend.available()[-1] if backend == "auto" else backend
    xpcv.backend.asarray(0, name)
    if name == "cupy" and (problem := _why_cupy_cannot_compile()):
        if backend == "cupy":
            raise ValueError(problem)
        complain(f"using the CPU, since {problem}")
        return "numpy"
    return name


def _is_folder(path: Path) -> bool:
    """A Zarr array is a folder on disk, but one image."""
    return path.is_dir() and path.suffix.lower() != ".zarr"


def _files_under(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Links are followed, once. A folder that cannot be read raises, where `rglob` would pass over it."""
    visited.add(folder.resolve())
    for path in sorted(
        (path for path in folder.iterdir() if not path.name.startswith(".")), key=Path.is_symlink
    ):
        if not path.suffix and not path.exists():  # it may be a folder on a drive that is not mounted
            raise FileNotFoundError(f"{path} is a link to {path.readlink()}, which does not exist")
        if not path.is_dir():
            yield path
        elif path.resolve() not in visited:
            yield from _files_under(path, visited)


def list_files(inputs: Sequence[Path], suffixes: Collection[str] | None = None) -> dict[Path, Path]:
    """Each file named, and each image (or file of `suffixes`) under a folder named, with its name there."""
    from xpcv.io._read import SUFFIXES
    from xpcv.io._read_frames import in_natural_order

    files: dict[Path, Path] = {}
    for given in inputs:
        if not _is_folder(given):
            files[given] = Path(given.name)
            continue
        names = in_natural_order(path.relative_to(given) for path in _files_under(given, set()))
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


def _protect_neighbors(
    inputs: Sequence[Path], files: Collection[Path], targets: Collection[Path | None]
) -> None:
    """Refuse to replace a file among the inputs whose name nobody typed: it may be another original."""
    beside, within = (
        {path.resolve().parent for path in files} | {path.absolute().parent.resolve() for path in files},
        {path.resolve() for path in inputs if _is_folder(path)},
    )
    for target in (target for target in targets if target is not None and target.exists()):
        place = target.resolve()
        if place.parent in beside or within.intersection(place.parents):
            raise ValueError(f"{target} exists among the inputs; choose another folder, or pass --overwrite")


def output_names(files: dict[Path, Path], suffix: str | None) -> list[Path]:
    """The inputs' names with `suffix`. Those that collide keep their own suffix too, or get a number.

    With no `suffix`, each gets one that holds its input's values exactly.
    """
    uses = collections.Counter(str(name.with_suffix("")).casefold() for name in files.values())
    taken: set[str] = set()
    names = []
    for name in files.values():
        stem = name.with_suffix("")
        ending = suffix or (name.suffix if name.suffix.lower() in EXACT_SUFFIXES else ".png")
        if uses[str(stem).casefold()] > 1 and name.suffix != ending:
            stem = name
        candidate, number = f"{stem}{ending}", 1
        while candidate.casefold() in taken:
            number += 1
            candidate = f"{stem}-{number}{ending}"
        taken.add(candidate.casefold())
        names.append(Path(candidate))
    return names


def for_each_file(
    work: Callable[[Path, Path | None], Report],
    inputs: Sequence[Path],
    output: Path | None,
    as_json: bool,
    overwrite: bool,
    *,
    suffix: str | None = ".png",
    suffixes: Collection[str] | None = None,
    table: tuple[str, Sequence[str]] | None = None,
    sheet: Path | None = None,
) -> None:
    """Run `work(source, target)` on every file and report what it returns: a dict, or a list for several.

    With several inputs `output` is a folder, and a bad file is reported without stopping the rest.
    `table` names the list in each report, and its columns, that go into one CSV file: `sheet`, or an
    `output` that ends in .csv.
    """
    from xpcv.io._read import SUFFIXES

    files = list_files(inputs, suffixes)
    several = len(inputs) > 1 or _is_folder(inputs[0])
    if table and sheet is None and is_table(output):
        sheet, output = output, None
    targets: list[Path | None] = [output] * len(files)
    in_folder = output is not None and (several or _is_folder(output) or not output.suffix)
    if output is not None and in_folder:
        if output.is_file() or (output.suffix.lower() in (*SUFFIXES, ".csv") and not output.exists()):
            raise ValueError(f"{output} is a file, but several inputs need a folder")
        # Outputs from an earlier run into a subfolder of the input are not inputs.
        folder = output.resolve()
        if any(given.resolve() in folder.parents for given in inputs):
            files = {path: name for path, name in files.items() if folder not in path.resolve().parents}
        if not files:
            raise ValueError(f"all the inputs are in the output folder {output}; choose another")
        targets = [output / name for name in output_names(files, suffix)]
    protect_inputs(files, [*targets, sheet])
    if in_folder and not overwrite:
        _protect_neighbors(inputs, files, targets)

    results: list[Report] = []
    failures = []
    for source, target in track(
        list(zip(files, targets, strict=True)), "Files", several and sys.stderr.isatty()
    ):
        try:
            if target is not None and in_folder:
                target.parent.mkdir(parents=True, exist_ok=True)
            results.append({"input": source, "output": sheet or target, **work(source, target)})
        except (ValueError, TypeError, OSError, MemoryError) as error:
            if not several:
                raise
            failures.append(error if str(source) in str(error) else f"{source}: {error}")
    if table and sheet is not None and results:
        found = [
            ({"file": str(each["input"])} if several else {}) | row
            for each in results
            for row in each[table[0]]
        ]
        write_table(sheet, found, ["file"] * several + list(table[1]))
    report(results if several else results[0], as_json)
    for failure in failures:
        complain(failure)
    if failures:
        raise typer.Exit(1)
