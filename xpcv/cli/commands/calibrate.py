import json
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

import xpcv
from xpcv.backend.arrays import to_numpy
from xpcv.backend.progress import track
from xpcv.backend.storage import atomic_path
from xpcv.cli.images import alpha_of, read_image
from xpcv.cli.jobs import choose_backend, list_files, protect_inputs
from xpcv.cli.options import Backend, Inputs, Json
from xpcv.cli.reports import Report, complain, report, rows

_SUFFIXES = (".npz", ".json", ".yml", ".yaml")


def _opencv_yaml(result: Report) -> str:
    """As OpenCV's own calibration sample names things, for `cv2.FileStorage`."""
    lines = ["%YAML:1.0", "---", f"image_width: {result['shape'][1]}", f"image_height: {result['shape'][0]}"]
    for name, matrix in (("camera_matrix", result["K"]), ("distortion_coefficients", [result["distortion"]])):
        lines += [f"{name}: !!opencv-matrix", f"   rows: {len(matrix)}", f"   cols: {len(matrix[0])}"]
        lines += ["   dt: d", f"   data: [ {', '.join(f'{value:.16e}' for row in matrix for value in row)} ]"]
    return "\n".join([*lines, f"avg_reprojection_error: {result['rms']:.6e}", ""])


def run(
    inputs: Inputs,
    board: Annotated[str, typer.Option(help="The board's inner corners, across and down, such as 9x6.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .npz for Camera.load, .yml for OpenCV, or .json.")
    ] = None,
    distortion: Annotated[str, typer.Option(help="Which of k1, k2, p1, p2 and k3 to fit.")] = "k1,k2",
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Calibrate a camera from photos of a chessboard at different tilts."""
    if (size := re.fullmatch(r"(\d+) *[x×,] *(\d+)", board.lower())) is None:
        raise ValueError(f"--board must count the inner corners, such as 9x6; got {board!r}")
    if output is not None and output.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"{output} must end in one of {', '.join(_SUFFIXES)}")
    corners, device, files = (int(size[1]), int(size[2])), choose_backend(backend), list(list_files(inputs))
    points = xpcv.camera.chessboard_points(corners)
    protect_inputs(files, [output])

    views, skipped, shape = {}, {}, None
    for path in track(files, "Photos", sys.stderr.isatty()):
        try:
            image = read_image(path, device)
        except (ValueError, OSError) as error:
            skipped[path] = str(error)
            continue
        if len(pixels := xpcv.camera.find_chessboard(image, corners, has_alpha=alpha_of((path, image)))) == 0:
            skipped[path] = f"{path} shows no whole board of {board} inner corners"
        elif image.shape[:2] != (shape := shape or image.shape[:2]):
            raise ValueError(
                f"{path} has shape {image.shape[:2]} but others {shape}; hold the camera one way"
            )
        else:
            views[path] = to_numpy(pixels)
    if shape is None:
        raise ValueError(f"no photo can be used: {skipped[files[0]]}")
    # Before fitting, since the photos that are missing may be why it fails.
    for reason in skipped.values():
        complain(f"skipped: {reason}")
    found = xpcv.camera.calibrate(
        points, list(views.values()), shape, distortion=re.findall(r"\w+", distortion)
    )

    result = {
        "K": found.K.tolist(),
        "distortion": found.distortion.tolist(),
        "shape": shape,
        "rms": found.rms,
    }
    if output is not None and output.suffix.lower() == ".npz":
        found.camera.save(output)
    elif output is not None:
        with atomic_path(output) as temporary:
            temporary.write_text(
                json.dumps(result) if output.suffix.lower() == ".json" else _opencv_yaml(result)
            )
    doubts = {name: float(f"{value:.3g}") for name, value in found.uncertainty.items()}
    details = {
        "uncertainty": doubts,
        "views": rows(input=list(views), rms=found.errors),
        "skipped": list(skipped),
    }
    report({"output": output, **result, **details}, as_json)
