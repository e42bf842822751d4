import collections
import contextlib
import csv
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from numpy.typing import NDArray

import xpcv
from xpcv._typing import Array, HasAlpha
from xpcv.backend.arrays import to_numpy
from xpcv.backend.progress import track
from xpcv.backend.storage import atomic_path
from xpcv.cli.images import displayable
from xpcv.cli.jobs import choose_backend, protect_inputs
from xpcv.cli.options import Backend, Json
from xpcv.cli.reports import complain, report

_CORNERS = "x0", "y0", "x1", "y1"
_COLUMNS = "frame", "id", *_CORNERS
_TRAIL = 30  # frames
# A frame, its (N, 4) boxes and their ids.
Step = tuple[Array, NDArray, NDArray]


def _follow_box(frames: Iterable[Array], text: str, alpha: HasAlpha) -> Iterator[Step]:
    try:
        box = np.array(text.split(","), float).reshape(1, 4)
    except ValueError:
        raise ValueError(f"--box must be x0,y0,x1,y1, got {text!r}") from None
    tracker = None
    for frame in frames:
        if tracker is None:
            tracker = xpcv.track.BoxTracker(frame, box[0], has_alpha=alpha)
        else:
            tracked = tracker.update(frame)
            box = to_numpy(tracked.box)[None][: tracked.found]
        yield frame, box, np.zeros(len(box), np.int64)


def _follow_motion(
    frames: Iterable[Array], min_area: float | None, max_distance: float | None, max_gap: int, alpha: HasAlpha
) -> Iterator[Step]:
    from xpcv.backend.host.track.link import Linker

    background, linker = xpcv.segment.Background(has_alpha=alpha), None
    for frame in frames:
        side = max(frame.shape[:2])
        linker = linker or Linker(max_distance or side / 16, max_gap)
        # A thing that matches the road in places would otherwise fall apart.
        moving = xpcv.regions.closing(background.apply(frame), side / 120)
        table = to_numpy(xpcv.regions.measure(xpcv.regions.label(moving)))
        is_large = table["area"] >= ((side / 100) ** 2 + 9 if min_area is None else min_area)
        boxes = np.column_stack([table[name] for name in _CORNERS])[is_large].astype(float)
        yield frame, boxes, linker.add(boxes)


def _lasting(steps: Iterable[Step], min_frames: int, max_gap: int) -> Iterator[Step]:
    """Only the tracks that are seen `min_frames` times, numbered anew. Frames wait until that is known."""
    seen: collections.Counter[int] = collections.Counter()
    numbers: dict[int, int] = {}
    waiting: collections.deque[Step] = collections.deque()
    for step in itertools.chain(steps, [None]):
        if step is not None:
            seen.update(step[2].tolist())
            waiting.append(step)
        while len(waiting) > (0 if step is None else (min_frames - 1) * (max_gap + 1)):
            frame, boxes, ids = waiting.popleft()
            kept = [row for row, name in enumerate(ids) if seen[name] >= min_frames]
            yield (
                frame,
                boxes[kept],
                np.array([numbers.setdefault(name, len(numbers)) for name in ids[kept]], np.int64),
            )


def _drawn(steps: Iterable[Step], alpha: HasAlpha) -> Iterator[Array]:
    recent: collections.deque[tuple[NDArray, NDArray]] = collections.deque(maxlen=_TRAIL)
    for frame, boxes, ids in steps:
        recent.append((boxes, ids))
        live = [(earlier[np.isin(names, ids)], names[np.isin(names, ids)]) for earlier, names in recent]
        yield xpcv.draw.tracks(displayable(frame, alpha), *zip(*live, strict=True))


def run(
    clip: Annotated[
        Path, typer.Argument(help="A video, a stack, or a folder of frames.", show_default=False)
    ],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A .csv file.")] = None,
    box: Annotated[str | None, typer.Option(help="x0,y0,x1,y1 of one object in the first frame.")] = None,
    overlay: Annotated[
        Path | None, typer.Option(help="Also draw the tracks, as a video or a folder.")
    ] = None,
    min_area: Annotated[float | None, typer.Option(min=0, help="Ignore motion of fewer pixels.")] = None,
    max_distance: Annotated[
        float | None, typer.Option(min=0.01, help="The longest move in one frame, in pixels.")
    ] = None,
    max_gap: Annotated[int, typer.Option(min=0, help="How many frames an object may be missed.")] = 5,
    min_frames: Annotated[int, typer.Option(min=1, help="Ignore motion that is seen in fewer frames.")] = 4,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Follow one box through a clip, or all that moves before a fixed camera."""
    from xpcv.io._read import declared_alpha

    if output is not None and output.suffix.lower() != ".csv":
        raise ValueError(f"the table's name must end in .csv, got {output}; --overlay writes a video")
    protect_inputs([clip], [output, overlay])
    frames = xpcv.io.read_frames(clip, backend=choose_backend(backend))
    alpha = declared_alpha(frames.files[0] if frames.files else clip)
    shown = track(frames, "Frames", sys.stderr.isatty(), frames.count)
    steps = (
        _lasting(_follow_motion(shown, min_area, max_distance, max_gap, alpha), min_frames, max_gap)
        if box is None
        else _follow_box(shown, box, alpha)
    )
    totals = {"frames": 0, "tracks": 0, "boxes": 0}

    def recorded(write: Callable[[list[list[float]]], object]) -> Iterator[Step]:
        for index, (frame, boxes, ids) in enumerate(steps):
            write(
                [[index, name, *row] for name, row in zip(ids.tolist(), boxes.round(2).tolist(), strict=True)]
            )
            tracks = max(totals["tracks"], int(ids.max(initial=-1)) + 1)
            totals.update(frames=index + 1, tracks=tracks, boxes=totals["boxes"] + len(ids))
            yield frame, boxes, ids

    printed: list[list[float]] = []
    with contextlib.ExitStack() as stack:
        rows = recorded(printed.extend)
        if output is not None:
            temporary = stack.enter_context(atomic_path(output))
            writer = csv.writer(stack.enter_context(temporary.open("w", newline="", encoding="utf-8")))
            writer.writerow(_COLUMNS)
            rows = recorded(writer.writerows)
        if overlay is None:
            collections.deque(rows, maxlen=0)
        else:
            xpcv.io.write_frames(overlay, _drawn(rows, alpha), like=frames)
        if totals["frames"] < 2:
            raise ValueError(f"{clip} has one frame; tracking needs a clip")
    if box is not None and totals["boxes"] < totals["frames"]:
        complain(
            f"the target was not seen in {totals['frames'] - totals['boxes']} of {totals['frames']} frames"
        )
    listed = {} if output else {"boxes": [dict(zip(_COLUMNS, row, strict=True)) for row in printed]}
    report({"input": clip, "output": output, **totals, **listed}, as_json)
