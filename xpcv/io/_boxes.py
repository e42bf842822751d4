"""Tables of boxes."""

import csv
import io
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xpcv._typing import PathLike

_CORNERS = ("x0", "y0", "x1", "y1")
_ALIASES = {"filename": "image", "file": "image", "xmin": "x0", "ymin": "y0", "xmax": "x1", "ymax": "y1"}
_FLAGS = {"": False, "0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}


class Labels(NamedTuple):
    """One image's (N, 4) `boxes`, and those to `ignore`."""

    boxes: np.ndarray
    ignore: np.ndarray


def _parse(row: dict[str, str]) -> tuple[list[float], bool] | None:
    """A row's box and whether it is difficult, or None if it only names an image."""
    cells, flag = (
        [row.get(name, "") for name in _CORNERS],
        row.get("difficult", "").lower().removesuffix(".0"),
    )
    if not row.get("image"):
        raise ValueError("it names no image")
    if not any(cells):
        return None
    x0, y0, x1, y1 = box = [float(cell) for cell in cells]
    if not (math.isfinite(sum(box)) and x0 < x1 and y0 < y1):
        raise ValueError(f"the box {box} must have x0 < x1 and y0 < y1")
    if flag not in _FLAGS:
        raise ValueError(f"difficult must be 0 or 1, got {flag!r}")
    return box, _FLAGS[flag]


def read_boxes(path: PathLike) -> dict[str, Labels]:
    """Read a table of boxes.

    Parameters
    ----------
    path : str or path
        A UTF-8 CSV with the columns image, x0, y0, x1, y1 and optionally difficult. Commas, semicolons or
        tabs part the cells. A row with only a name stands for an image without the object.

    Returns
    -------
    labels : dict
        For each image's name, its (N, 4) `.boxes`, and in `.ignore` the difficult ones.
    """
    found: dict[str, tuple[list[list[float]], list[list[float]]]] = {}
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"cannot read {path}: it is not UTF-8 text; save it as CSV UTF-8") from error
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    with io.StringIO(text) as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            lines = ([cell.strip() for cell in line] for line in reader if "".join(line).strip())
            header = [_ALIASES.get(name.lower(), name.lower()) for name in next(lines, [])]
            if header != ["image"] and any(header.count(name) != 1 for name in ("image", *_CORNERS)):
                raise ValueError(f"the header must be image,x0,y0,x1,y1, got {','.join(header)!r}")
            for line in lines:
                if any(line[len(header) :]):
                    raise ValueError(f"it has {len(line)} cells under {len(header)} headings")
                row = dict(zip(header, line, strict=False))
                if delimiter == ";":  # where a spreadsheet writes semicolons, commas are decimal marks
                    row |= {name: row[name].replace(",", ".") for name in _CORNERS if name in row}
                parsed, lists = _parse(row), found.setdefault(row["image"].replace("\\", "/"), ([], []))
                if parsed is not None:
                    lists[parsed[1]].append(parsed[0])
        except (ValueError, csv.Error) as error:
            raise ValueError(f"cannot read {path}, line {reader.line_num}: {error}") from error
    return {name: Labels(*(np.reshape(each, (-1, 4)) for each in lists)) for name, lists in found.items()}
