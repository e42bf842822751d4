import re
from pathlib import Path
from typing import Annotated, Literal

import typer

import xpcv
from xpcv._typing import Array, BackendName, HasAlpha
from xpcv.backend.alpha import find_alpha
from xpcv.cli.images import alpha_of, read_image, write_image
from xpcv.cli.jobs import choose_backend, for_each_file, protect_inputs
from xpcv.cli.options import Backend, Inputs, Json, Overwrite
from xpcv.cli.reports import Report

Side = Annotated[str | None, typer.Option(help="In pixels, or a fraction such as 75%.", show_default=False)]


def _side(text: str | None, size: int, name: str) -> int:
    if text is None:
        return size
    if not re.fullmatch(r"\d+|\d+(\.\d+)?%", text):
        raise ValueError(f"--{name} must be pixels or a fraction, such as 480 or 75%; got {text}")
    return round(size * float(text[:-1]) / 100) if text.endswith("%") else int(text)


def _read_mask(path: Path | None, backend: BackendName) -> Array | None:
    """What is painted white or in colour on black, or painted at all on a clear layer."""
    if path is None:
        return None
    image = xpcv.backend.to_numpy(read_image(path, backend))
    image = image.reshape(*image.shape[:2], -1)
    if find_alpha(image[None], alpha_of((path, image))):
        image = image[..., -1:] if image[..., -1].min() == 0 else image[..., :-1]
    return xpcv.backend.asarray(image.max(axis=2) > image.max() / 2, backend)


def run(
    inputs: Inputs,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The file to write, or a folder for several.")
    ],
    width: Side = None,
    height: Side = None,
    energy: Annotated[Literal["forward", "backward"], typer.Option(help="What a seam pays for.")] = "forward",
    protect: Annotated[Path | None, typer.Option(help="A mask, white where seams must not go.")] = None,
    remove: Annotated[Path | None, typer.Option(help="A mask, white on what is to be removed.")] = None,
    overwrite: Overwrite = False,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Resize by seam carving, or remove an object and keep the size."""
    if width is None and height is None and remove is None:
        raise ValueError("give --width, --height or --remove")
    device, masks = choose_backend(backend), [path for path in (protect, remove) if path is not None]
    guarded, marked = _read_mask(protect, device), _read_mask(remove, device)

    def carved(image: Array, alpha: HasAlpha) -> Array:
        if marked is not None and width is None and height is None:
            return xpcv.retarget.remove_object(image, marked, energy=energy, protect=guarded, has_alpha=alpha)
        shape = _side(height, image.shape[0], "height"), _side(width, image.shape[1], "width")
        return xpcv.retarget.carve(
            image, shape, energy=energy, protect=guarded, remove=marked, has_alpha=alpha
        )

    def work(source: Path, target: Path | None) -> Report:
        protect_inputs(masks, [target])
        image = read_image(source, device)
        result = carved(image, alpha := alpha_of((source, image)))
        write_image(target or output, result, alpha)
        return {"shape": result.shape}

    for_each_file(work, inputs, output, as_json, overwrite, suffix=None)
