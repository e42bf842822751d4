"""Results as CSV."""

import csv
import itertools
from collections.abc import Sequence
from pathlib import Path

from xpcv.backend.storage import atomic_path
from xpcv.cli.reports import Report
from xpcv.io._tables import as_text


def is_table(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".csv" and not path.is_dir()


def _cells(record: Report) -> Report:
    """Points become two columns."""
    cells: Report = {}
    for name, value in record.items():
        if isinstance(value, list):
            cells[f"{name}_x"], cells[f"{name}_y"] = value
        else:
            cells[name] = as_text(value) if isinstance(value, str) else value
    return cells


def write_table(path: Path, records: list[Report], columns: Sequence[str] = ()) -> None:
    """The header has `columns`, even with no record, and then whatever else the records have."""
    cells = [_cells(each) for each in records]
    with (
        atomic_path(path) as temporary,
        temporary.open("w", newline="", encoding="utf-8", errors="replace") as file,
    ):
        writer = csv.DictWriter(file, list(dict.fromkeys(itertools.chain(columns, *cells))))
        writer.writeheader()
        writer.writerows(cells)
