import re
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import xpcv
from xpcv._typing import Array, BackendName
from xpcv.backend.arrays import to_numpy
from xpcv.backend.camera_files import TEXT_SUFFIXES, is_text, write_camera
from xpcv.backend.progress import track
from xpcv.cli.images import alpha_of, read_image
from xpcv.cli.jobs import choose_backend, list_files, protect_inputs
from xpcv.cli.options import Backend, Inputs, Json
from xpcv.cli.reports import Report, complain, report, rows

_SUFFIXES = (".npz", *TEXT_SUFFIXES)
_COUNTED_PHOTOS = 5  # in which a board of another size is sought
_POOR_FIT = 1.0  # in pixels, for photos up to 1,000 across


def _find_boards(
    files: list[Path], corners: tuple[int, int], device: BackendName
) -> tuple[dict[Path, Array], tuple[int, ...]]:
    """The corners in each photo that shows them all, and the photos' shape."""
    from xpcv.camera._chessboard import count_corners

    views: dict[Path, Array] = {}
    skipped, shape, other = {}, None, None
    for path in track(files, "Photos", sys.stderr.isatty()):
        try:
            image = read_image(path, device)
        except (ValueError, OSError) as error:
            skipped[path] = str(error)
            continue
        if len(pixels := xpcv.camera.find_chessboard(image, corners, has_alpha=alpha_of((path, image)))) == 0:
            skipped[path] = f"{path} shows no whole board of {corners[0]}x{corners[1]} inner corners"
            if shape is None and not other and len(skipped) <= _COUNTED_PHOTOS:
                other = count_corners(image, alpha_of((path, image)))
        elif image.shape[:2] != (shape := shape or image.shape[:2]):
            raise ValueError(
                f"{path} has shape {image.shape[:2]} but others {shape}; hold the camera one way"
            )
        else:
            views[path] = to_numpy(pixels)
    if shape is None:
        hint = (
            f"; there is one of {other[0]}x{other[1]}, so try --board {other[0]}x{other[1]}" if other else ""
        )
        raise ValueError(f"no photo can be used: {skipped[files[0]]}{hint}")
    # Before fitting, since the photos that are missing may be why it fails.
    for reason in skipped.values():
        complain(f"skipped: {reason}")
    return views, shape


def _save(camera: "xpcv.camera.Camera", rms: float, output: Path | None) -> Report:
    if rms > max(_POOR_FIT, _POOR_FIT * max(camera.shape or (0,)) / 1000):
        complain(
            f"the {camera.lens} lens fits poorly, at {rms:.2g} px; leave out blurred photos, keep the board "
            "flat, or try another --lens or --distortion"
        )
    if output is not None and is_text(output):
        write_camera(output, {**vars(camera), "rms": rms})
    elif output is not None:
        camera.save(output)
    fields = {name: getattr(camera, name) for name in ("lens", "K", "distortion", "shape")}
    return {"output": output, **fields, "rms": rms}


def run(
    inputs: Inputs,
    board: Annotated[str, typer.Option(help="The board's inner corners, across and down, such as 9x6.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .npz, .json, or .yml for OpenCV.")
    ] = None,
    lens: Annotated[Literal["auto", "pinhole", "fisheye"], typer.Option(help="The lens model.")] = "auto",
    distortion: Annotated[
        str | None, typer.Option(help="Which of k1 to k6, p1 and p2 to fit; for a pinhole, k1,k2 by default.")
    ] = None,
    square: Annotated[float, typer.Option(help="A square's side, in the unit of a rig's baseline.")] = 1.0,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Calibrate a camera from photos of a chessboard at different tilts, or a stereo rig from two folders."""
    if (size := re.fullmatch(r"(\d+) *[x×,] *(\d+)", board.lower())) is None:
        raise ValueError(f"--board must count the inner corners, such as 9x6; got {board!r}")
    if output is not None and output.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"{output} must end in one of {', '.join(_SUFFIXES)}")
    corners, device, files = (int(size[1]), int(size[2])), choose_backend(backend), list(list_files(inputs))
    points = xpcv.camera.chessboard_points(corners, square=square)
    protect_inputs(files, [output])

    if len(inputs) == 2 and all(each.is_dir() for each in inputs):
        sides = [list(list_files([each])) for each in inputs]
        if len(sides[0]) != len(sides[1]) or distortion is not None:
            raise ValueError(
                "two folders are a stereo rig, which needs equally many photos in each and takes no "
                "--distortion; for one camera, name the photos themselves"
            )
        views, shape = _find_boards(files, corners, device)
        pairs = [pair for pair in zip(*sides, strict=True) if all(each in views for each in pair)]
        if not pairs:
            raise ValueError("no pair of photos shows the whole board in both")
        left, right = ([views[pair[side]] for pair in pairs] for side in range(2))
        rig = xpcv.camera.calibrate_stereo(points, left, right, shape, lens=lens)
        result = {
            name: _save(camera, rig.rms, output and output.with_stem(f"{output.stem}-{name}"))
            for name, camera in (("left", rig.left), ("right", rig.right))
        }
        baseline = float((rig.right.t @ rig.right.t) ** 0.5)
        report({"rms": rig.rms, "baseline": baseline, "pairs": len(pairs), **result}, as_json)
        return

    views, shape = _find_boards(files, corners, device)
    chosen = None if distortion is None else re.findall(r"\w+", distortion)
    found = xpcv.camera.calibrate(points, list(views.values()), shape, lens=lens, distortion=chosen)
    details = {
        "uncertainty": {name: float(f"{value:.3g}") for name, value in found.uncertainty.items()},
        "views": rows(input=list(views), rms=found.errors),
        "skipped": [path for path in files if path not in views],
    }
    report({**_save(found.camera, found.rms, output), **details}, as_json)
