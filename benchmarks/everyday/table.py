"""Reading the rows, and timing them."""

import ast
import functools
import re
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import xpcv
from benchmarks import timing
from benchmarks.everyday import inputs, peers

SIZES = {"320×240": (240, 320), "1920×1080": (1080, 1920)}
POINTS = "200 points"


class Cell(NamedTuple):
    """A row on one input. `group` is the size."""

    ours: str
    peer: str
    group: str
    kind: str
    same: bool


def rows(name):
    for line in (Path(__file__).parent / name).read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            words, ours, peer = (part.strip() for part in line.split("|"))
            yield words.split(), ours, peer


def cells():
    for words, ours, peer in rows("images.txt"):
        kinds = [kind for kind in inputs.KINDS if kind in words or "all" in words]
        for size in list(SIZES)[: 1 if "small" in words else None]:
            yield from (Cell(ours, peer, size, kind, "same" in words) for kind in kinds)
    for words, ours, peer in rows("points.txt"):
        yield Cell(ours, peer, POINTS, "", "same" in words)


@functools.cache
def inputs_for(group, kind):
    return inputs.Points() if group == POINTS else inputs.Images(SIZES[group], kind)


def bind(call, given):
    """The call as a function without arguments. Its inputs are made now, so that they are not timed."""
    names = {node.id for node in ast.walk(ast.parse(call)) if isinstance(node, ast.Name)}
    scope = {
        name: getattr(source, name)
        for source in (xpcv, peers, given)
        for name in names.intersection(dir(source))
    }
    return eval(f"lambda: {call}", scope)


def check(cell, ours, theirs):
    """Loose enough for other units, rounding and borders, and tight enough to catch a different job."""
    ours, theirs = (np.asarray(result, float).ravel() for result in (ours, theirs))
    step = 1 + 6 * (len(ours) // 100_000)
    assert len(ours) == len(theirs) and np.corrcoef(ours[::step], theirs[::step])[0, 1] > 0.9, cell


def measure(cell, clock, seconds):
    given = inputs_for(cell.group, cell.kind)
    runs = {"xpcv": bind(cell.ours, given), "peer": bind(cell.peer, given)}
    results = [run() for run in runs.values()]
    if cell.same:
        check(cell, *results)
    del results
    return cell._asdict() | {"ms": timing.interleaved(runs, clock, seconds, least=1, most=50)}


def run(pattern="", threads=1, seconds=0.15, busy=False):
    """Yield the times of the cells whose call, size or kind the expression matches."""
    clock = timing.host_clock(time.process_time if busy else time.perf_counter)
    with timing.limited_to(threads):
        for cell in cells():
            if re.search(pattern, f"{cell.ours} {cell.group} {cell.kind}"):
                yield measure(cell, clock, seconds)
