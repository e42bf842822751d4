from pathlib import Path
from typing import Annotated

import typer

import xpcv
from xpcv.cli import object_models
from xpcv.cli.images import alpha_of, displayable, read_image
from xpcv.cli.jobs import choose_backend, for_each_file, protect_inputs
from xpcv.cli.options import Backend, Count, Inputs, Json, Output, Overwrite
from xpcv.cli.reports import Report, rows


def run(
    inputs: Inputs,
    model: Annotated[Path, typer.Option(help="A detector from xpcv train.")],
    output: Output = None,
    threshold: Annotated[
        float | None, typer.Option(help="The least score: 0 is strict, -1 lenient, by default learned.")
    ] = None,
    min_size: Annotated[float | None, typer.Option(min=1, help="The smallest object's longer side.")] = None,
    count: Count = None,
    parts: Annotated[bool, typer.Option(help="Also draw where the parts landed.")] = True,
    overwrite: Overwrite = False,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Find objects with a detector that you trained, and draw their boxes over the photo."""
    device, detector = choose_backend(backend), object_models.load(model)
    protect_inputs([model], [output])

    def work(source: Path, target: Path | None) -> Report:
        image = read_image(source, device)
        alpha = alpha_of((source, image))
        found = detector.predict(image, threshold=threshold, min_size=min_size, has_alpha=alpha)[:count]
        if target is not None:
            xpcv.io.write(target, xpcv.draw.boxes(displayable(image, alpha), found, parts=parts))
        return {"detections": rows(box=found.boxes, score=found.scores, parts=found.parts)}

    for_each_file(work, inputs, output, as_json, overwrite)
