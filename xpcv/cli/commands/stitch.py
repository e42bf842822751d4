import collections
import sys
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal

import typer

import xpcv
from xpcv._typing import Array
from xpcv.backend.arrays import to_numpy
from xpcv.cli.images import alpha_of, names_tiff, read_image, write_image
from xpcv.cli.jobs import choose_backend, list_files, protect_inputs
from xpcv.cli.options import Backend, Inputs, Json, TransformName
from xpcv.cli.reports import complain, report, rows


def _positions_of(files: list[Path], table: Path) -> Array:
    """Each file's x and y: from the row that names it if the table has names, or else in order."""
    from xpcv.io._points import read_cloud
    from xpcv.io._read import SUFFIXES

    points, columns, _ = read_cloud(table)
    texts = {heading: [PureWindowsPath(str(cell)) for cell in cells] for heading, cells in columns.items()}
    named = (
        cells
        for heading, cells in texts.items()
        if heading.startswith("file")
        or any(cell.suffix.lower() in SUFFIXES for cell in cells)
        or {file.stem for file in files} <= {cell.name for cell in cells if not cell.name.isdecimal()}
    )
    if (names := next(named, None)) is None:
        return points[:, :2]
    by_name = collections.defaultdict(list)
    for row, name in enumerate(names):
        by_name[name.name.casefold()].append(row)
    chosen = []
    for file in files:
        found = by_name[file.name.casefold()] or by_name[file.stem.casefold()]
        if len(found) > 1:  # their folders may tell them apart
            found = [row for row in found if PureWindowsPath(file.absolute()).match(str(names[row]))] or found
        if len(found) != 1:
            raise ValueError(f"{table} has {len(found) or 'no'} rows for {file}, which needs one")
        chosen += found
    return points[chosen, :2]


def _write(output: Path, panorama: "xpcv.register.Panorama", files: list[Path]) -> None:
    """A flat TIFF keeps the pixel size that all the tiles state."""
    if names_tiff(output) and panorama.projection == "plane":
        from xpcv.io._hyperstacks import read_calibration, write_calibrated
        from xpcv.io._tiff import microscope_metadata

        stated = [each for each in map(read_calibration, files) if each and not each.axes]
        if len(stated) == len(files) and len({microscope_metadata(file) for file in files}) == 1:
            image = to_numpy(panorama.image)
            return write_calibrated(output, image, image.shape, image.dtype, stated[0])
    write_image(output, panorama.image, False)


def run(
    inputs: Inputs,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The panorama to write.")] = None,
    model: TransformName = "homography",
    projection: Annotated[
        Literal["auto", "plane", "cylinder", "sphere"],
        typer.Option(help="auto follows the width of the view."),
    ] = "auto",
    positions: Annotated[
        Path | None,
        typer.Option(help="A table of the tiles' rough x and y in pixels, by a file column or in order."),
    ] = None,
    strays: Annotated[
        Literal["refuse", "drop"], typer.Option(help="What to do with photos that overlap no other.")
    ] = "refuse",
    crop: Annotated[bool, typer.Option(help="Trim the ragged border, which is otherwise black.")] = False,
    exposure: Annotated[bool, typer.Option(help="Even out the photos' brightness.")] = True,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Stitch overlapping photos, in any order, into a panorama."""
    device, files = choose_backend(backend), list(list_files(inputs))
    protect_inputs([*files, positions] if positions else files, [output])
    stage = _positions_of(files, positions) if positions else None
    photos, kind = [read_image(path, device) for path in files], getattr(xpcv.geometry, model.capitalize())
    alpha = alpha_of(*zip(files, photos, strict=True))
    try:
        panorama = xpcv.register.stitch(
            photos,
            model=kind,
            projection=projection,
            positions=stage,
            strays=strays,
            exposure=exposure,
            progress=sys.stderr.isatty(),
            has_alpha=alpha,
        )
    except xpcv.register.NoOverlap as error:
        names = ", ".join(str(files[index]) for index in error.photos)
        raise ValueError(f"no overlap with the other photos was found for {names}{error.hint}") from error
    left_out = [str(files[index]) for index in panorama.left_out]
    if left_out:
        complain(f"left out, since they overlap no other photo: {', '.join(left_out)}")
    if crop:
        panorama = panorama.cropped()
    if output is not None:
        _write(output, panorama, [file for file in files if str(file) not in left_out])
    height, width = panorama.mask.shape
    if panorama.rotations is None:
        poses: dict[str, object] = {"matrix": [each.matrix for each in panorama.transforms]}
    else:
        poses = {"rotation": panorama.rotations}
    placed = rows(input=[file for file in files if str(file) not in left_out], **poses, gain=panorama.gains)
    view = {"projection": panorama.projection, "focal": panorama.focal, "left_out": left_out}
    report({"output": output, "width": width, "height": height, **view, "photos": placed}, as_json)
