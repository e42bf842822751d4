"""What commands print: results as text or JSON, and complaints."""

import json
import math
import sys
from pathlib import Path
from typing import TypeAlias

from xpcv._typing import Tree
from xpcv.backend.arrays import is_array, to_numpy

# What a command found, by name: numbers, text, arrays, and lists of further reports.
Report: TypeAlias = dict[str, Tree]


def _clear_line() -> None:
    """The name of a kernel that was compiled may stand there."""
    if sys.stderr.isatty():
        print("\x1b[K", end="", file=sys.stderr, flush=True)


def complain(problem: object) -> None:
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}"
    text = " ".join((str(problem) or type(problem).__name__).splitlines())
    _clear_line()
    print("xpcv:", _printable(text), file=sys.stderr)


def _printable(text: str) -> str:
    """File names must not reach the terminal as control codes."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def _plain(value: Tree) -> Tree:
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


def rows(**columns: object) -> list[Report]:
    """Arrays with one row for each detection, as one record for each detection."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*map(_plain, columns.values()), strict=True)]


def report(result: Report | list[Report], as_json: bool) -> None:
    """Print a dict, or a list of them, as JSON or as one line each. Lists of detections are then counted."""
    result = _plain(result)
    _clear_line()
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
