"""Tables of boxes."""

import math
import unicodedata
from typing import NamedTuple

import numpy as np

from xpcv._typing import PathLike
from xpcv.io._tables import as_number, read_table, without_totals

_CORNERS = ("x0", "y0", "x1", "y1")
_ALIASES = {
    "filename": "image",
    "file": "image",
    "xmin": "x0",
    "ymin": "y0",
    "xmax": "x1",
    "ymax": "y1",
}
# Headings of the class, best first. Pascal VOC's is "name".
_CLASSES = [word + end for end in ("", "_name", "name", "_id") for word in ("label", "class", "category")] + [
    "name"
]
_FLAGS = {"": False, "0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}


class Labels(NamedTuple):
    """One image's (N, 4) `boxes`, and those to `ignore`."""

    boxes: np.ndarray
    ignore: np.ndarray


def _parse(row: dict[str, str], delimiter: str) -> tuple[list[float], bool] | None:
    """A row's box and whether it is difficult, or None if it only names an image."""
    cells, flag = (
        [row.get(name, "") for name in _CORNERS],
        row.get("difficult", "").lower().removesuffix(".0"),
    )
    if not row.get("image"):
        raise ValueError("it names no image")
    if "\ufffd" in row["image"] + row["label"]:
        raise ValueError("it is not UTF-8 text; save it as CSV UTF-8")
    if not any(cells):
        return None
    box = [value for cell in cells if (value := as_number(cell, delimiter)) is not None]
    if len(box) != 4:
        raise ValueError(f"the box {cells} must be four numbers")
    x0, y0, x1, y1 = box
    if not (math.isfinite(sum(box)) and x0 < x1 and y0 < y1):
        raise ValueError(f"the box {box} must have x0 < x1 and y0 < y1")
    if flag not in _FLAGS:
        raise ValueError(f"difficult must be 0 or 1, got {flag!r}")
    return box, _FLAGS[flag]


def read_boxes(path: PathLike, *, label: str | None = None) -> dict[str, Labels]:
    """Read a table of boxes.

    Parameters
    ----------
    path : str or path
        A UTF-8 CSV with the columns image, x0, y0, x1, y1 and optionally difficult. Commas, semicolons or
        tabs part the cells. A row with only a name stands for an image without the object.
    label : str, optional
        The class to read, from a column such as label, class, category_id or name. A table of several is
        refused without it. Images with only other classes count as having no object.

    Returns
    -------
    labels : dict
        For each image's name, its (N, 4) `.boxes`, and in `.ignore` the difficult ones.
    """
    found: dict[str, tuple[list[list[float]], list[list[float]]]] = {}
    classes, place = set(), ""
    label = None if label is None else unicodedata.normalize("NFC", str(label))
    try:
        rows, delimiter = read_table(path, heading=r"(?i)\b(x0|xmin)\b")
        header = [_ALIASES.get(name.lower(), name.lower()) for row in rows[:1] for name in row.cells]
        if header != ["image"] and any(header.count(name) != 1 for name in ("image", *_CORNERS)):
            raise ValueError(f"the header must be image,x0,y0,x1,y1, got {','.join(header)!r}")
        kind = next((name for name in _CLASSES if name in header), "label")
        for line, cells in without_totals(rows[1:]):
            place = f", line {line}"
            if len(cells) > len(header):
                raise ValueError(f"it has {len(cells)} cells under {len(header)} headings")
            row = dict(zip(header, cells, strict=False))
            row["label"] = unicodedata.normalize("NFC", row.get(kind, ""))
            parsed, lists = (
                _parse(row, delimiter),
                found.setdefault(row["image"].replace("\\", "/"), ([], [])),
            )
            if parsed is not None:
                classes.add(row["label"])
                if label is None or row["label"] == label:
                    lists[parsed[1]].append(parsed[0])
    except ValueError as error:
        raise ValueError(f"cannot read {path}{place}: {error}") from error
    named = sorted(classes - {""})
    if len(named) > 1 if label is None else label not in named:
        wanted = "pick one with label" if label is None else f"none is {label!r}"
        raise ValueError(
            f"{path} has boxes of the classes {', '.join(map(repr, named[:20])) or 'none'}; {wanted}"
        )
    return {name: Labels(*(np.reshape(each, (-1, 4)) for each in lists)) for name, lists in found.items()}
