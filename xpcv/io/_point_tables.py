"""Which rows and columns of a table are points."""

import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from xpcv.io._tables import Row, as_number, without_totals

_AXES = {
    **dict.fromkeys(("easting", "east", "longitude", "lon", "lng"), "x"),
    **dict.fromkeys(("northing", "north", "latitude", "lat"), "y"),
    **dict.fromkeys(("elevation", "altitude", "alt"), "z"),
}
_AXIS_WORD = re.compile(r"(?<![a-z])[xyz](?![a-z])")  # as in x_px, POINT_X and x1
# pandas and R leave their index unnamed.
_ROW_LABEL = re.compile(
    r"^$|^(point|pt|row|station|label|name|number|no|nr)$|\b(id|index|name|number|no)$|^(point|pt|f|object)_?id$"
)


def numbers_in(
    rows: Sequence[Row], delimiter: str, width: int, columns: Sequence[int]
) -> NDArray[np.float64]:
    """Those columns of rows that must have `width` cells. Columns that are not read may be empty."""
    values = np.empty((len(rows), len(columns)))
    for index, (line, cells) in enumerate(rows):
        if len(cells) > width or len(cells) <= max(columns) or (delimiter == " " and len(cells) != width):
            raise ValueError(f"line {line} has {len(cells)} values, where {width} are expected")
        row = [as_number(cells[column], delimiter) for column in columns]
        for column, value in zip(columns, row, strict=True):
            if value is None or not math.isfinite(value):
                raise ValueError(f"line {line} holds {cells[column][:30]!r}, which is no finite number")
        values[index] = row
    return values


def _names(row: Row) -> list[str]:
    """Headings without their units, and with a surveyor's or an image's axes as x, y and z."""
    names = [re.sub(r"^\W+|\s*[(\[].*|\W+$", "", cell).lower() for cell in row.cells]
    for column, row_name in (("col", "row"), ("column", "row"), ("c", "r")):
        if column in names and row_name in names and "x" not in names:  # alone, "row" numbers the points
            return [
                {column: "x", row_name: "y", "slice": "z", "plane": "z"}.get(name, name) for name in names
            ]
    if "x" in names:
        return names
    named = [_AXES.get(name, name) for name in names]
    worded = ["".join(_AXIS_WORD.findall(name)) or name for name in names]
    return worded if _names_axes(worded) and not _names_axes(named) else named


def _names_axes(names: list[str]) -> bool:
    return names.count("x") == names.count("y") == 1


def _is_pandas_header(rows: list[Row]) -> bool:
    """pandas heads unnamed columns 0, 1, 2, which could also be a point."""
    cells = rows[0].cells
    counted = cells[cells[0] == "" :]
    if len(counted) < 2 or counted != [str(i) for i in range(len(counted))]:
        return False
    if cells[0] == "" or (rows[1:] and all("." in cell for row in rows[1:] for cell in row.cells)):
        return True
    raise ValueError(
        f"line {rows[0].line} may be a point or the header that pandas writes; put a header such as x,y first"
    )


def _split_header(rows: list[Row], delimiter: str) -> tuple[list[str], list[Row]]:
    """The columns' names, if any, and the points' rows. Titles, units, a count and totals are neither."""

    def has_number(row: Row) -> bool:
        return any(as_number(cell, delimiter) is not None for cell in row.cells)

    named = next(
        (i for i, row in enumerate(rows[:50]) if _names_axes(_names(row)) and not has_number(row)), 0
    )
    start = next((i for i in range(named, len(rows)) if has_number(rows[i])), len(rows))
    above, body = rows[named:start], without_totals(rows[start:])
    if len(body) > 1 and body[0].cells == [str(len(body) - 1)] and len(body[1].cells) > 1:
        body = body[1:]
    if not body:
        raise ValueError("it holds no points")
    if not above and _is_pandas_header(body):
        return body[0].cells, body[1:]
    headers = (_names(row) for row in above)
    return next(
        (names for names in headers if _names_axes(names) or len(names) == len(body[0].cells)), []
    ), body


def _refuse_thousands_separators(rows: list[Row]) -> None:
    cells = [(row.line, cell) for row in rows for cell in row.cells if "," in cell]
    if cells and any(re.fullmatch(r"-?\d+\.\d+", cell) for row in rows for cell in row.cells):
        for line, cell in cells:
            if re.fullmatch(r"-?\d{1,3},\d{3}", cell):
                raise ValueError(
                    f"line {line} holds {cell!r} among decimal points; remove the thousands separators"
                )


def table_points(rows: list[Row], delimiter: str) -> tuple[NDArray[np.float64], dict[str, list[str]]]:
    """The points, and the other columns by name."""
    names, body = _split_header(rows, delimiter)
    if delimiter != ",":
        _refuse_thousands_separators(body)
    width = len(body[0].cells)
    # Rows that disagree with such a header have lost a value, or have decimal commas.
    if _names_axes(names) and (delimiter != " " or set(names) <= set("xyz")):
        width = len(names)
    if _names_axes(names) and len(names) != width:
        raise ValueError(
            f"its header has {len(names)} words over {width} columns; part them by commas or tabs"
        )
    if _names_axes(names):
        columns = [names.index(axis) for axis in "xyz" if axis in names]
    else:
        used = [i for i in range(width) if any(row.cells[i : i + 1] != [""] for row in body)]
        columns = used[1:] if names and len(used) > 1 and _ROW_LABEL.search(names[used[0]]) else used
    if len(columns) < 2:
        raise ValueError("it has one column; part each point's values by commas, semicolons, tabs or spaces")
    others = {
        name: ["".join(row.cells[i : i + 1]) for row in body]
        for i, name in enumerate(names)
        if i not in columns and name
    }
    return numbers_in(body, delimiter, width, columns), others
