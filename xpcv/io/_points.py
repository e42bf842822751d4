"""Point files: tables of text, PLY and .npy."""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from xpcv._typing import Array, ArrayLike, BackendName, PathLike
from xpcv.backend.arrays import as_array, asarray, field_or_self, to_numpy
from xpcv.backend.storage import atomic_path

if TYPE_CHECKING:
    from xpcv.features import Keypoints

POINT_SUFFIXES = (".csv", ".tsv", ".txt", ".xyz", ".ply", ".npy")
_PLY_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
}
# A spreadsheet's errors, such as #DIV/0! and #N/A, are cells and not comments.
_COMMENT = re.compile(r"\s*(sep=|#(?!(N/A|NV|[A-Z/0]+[!?]|#{2,})[,;\t]))")
_SURVEY_AXES = {"easting": "x", "east": "x", "northing": "y", "north": "y", "elevation": "z"}
_ROW_LABELS = ("", "id", "index", "point", "name")  # pandas and R leave their index unnamed
_PLY_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}


def _number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None


def _cells(line: str, delimiter: str | None) -> list[str]:
    """Where commas do not part the cells, they are decimal marks."""
    cells = (
        line.split()
        if delimiter is None
        else next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    )
    while cells and not cells[-1].strip():
        cells.pop()
    return cells if delimiter == "," else [cell.replace(",", ".") for cell in cells]


def _delimiter(line: str) -> str | None:
    if ";" in line:
        return ";"
    return "," if "," in line and not re.search(r"[^,\s]\s+[^,\s]", re.sub(r'"[^"]*"', "0", line)) else None


def _rows(
    lines: Iterable[tuple[int, str]], delimiter: str | None, width: int, columns: Sequence[int]
) -> Iterator[list[float]]:
    for number, line in lines:
        cells = _cells(line, delimiter)
        if delimiter is not None and len(cells) > max(columns):  # columns that are not read may be empty
            cells += [""] * (width - len(cells))
        if len(cells) != width:
            raise ValueError(f"line {number} has {len(cells)} values, where {width} are expected")
        row = [_number(cells[column]) for column in columns]
        for column, value in zip(columns, row, strict=True):
            if value is None or not math.isfinite(value):
                raise ValueError(f"line {number} holds {cells[column][:30]!r}, which is no finite number")
        yield row  # type: ignore[misc]


def _read_table(content: bytes) -> np.ndarray:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    lines = [
        (number, line.strip("\n"))
        for number, line in enumerate(io.StringIO(text, newline=None), 1)
        if line.strip(" \t\n,;") and not _COMMENT.match(line)
    ]
    if not lines:
        raise ValueError("it holds no points")
    delimiter = _delimiter(lines[min(1, len(lines) - 1)][1])
    names = [re.sub(r"^\W+|\s*[(\[].*|\W+$", "", cell).lower() for cell in _cells(lines[0][1], delimiter)]
    surveyed = [_SURVEY_AXES.get(name, name) for name in names]
    names = surveyed if all(surveyed.count(axis) == 1 for axis in "xyz") else names
    if all(_number(cell) is None for cell in _cells(lines[0][1], delimiter)):
        lines = lines[1:]
    if not lines:
        raise ValueError("it holds no points")
    width = len(_cells(lines[0][1], delimiter))
    columns: Sequence[int] = range(width)
    named = names.count("x") == names.count("y") == 1
    if named and (delimiter is not None or set(names) <= set("xyz")):
        width = len(names)  # rows that disagree with the header have lost a value, or have decimal commas
    if delimiter != "," and any(re.search(r"(?<![^\s;])-?\d+\.\d+(?![^\s;])", line) for _, line in lines):
        for number, line in lines:
            if found := re.search(r"(?<![^\s;\"])-?\d{1,3},\d{3}(?![^\s;\"])", line):
                raise ValueError(
                    f"line {number} holds {found[0]!r} among decimal points; remove the thousands separators"
                )
    if len(names) == width and named:
        columns = [names.index(axis) for axis in "xyz" if axis in names]
    elif len(names) == width and names[0] in _ROW_LABELS:
        columns = range(1, width)
    return np.fromiter(_rows(lines, delimiter, width, columns), (np.float64, (len(columns),)), len(lines))


def _read_ply(file: BinaryIO) -> np.ndarray:
    elements: list[tuple[str, int, list[list[str]]]] = []
    order, number = None, 1
    if file.readline(8).strip() != b"ply":
        raise ValueError("it does not start with 'ply'")
    while (words := file.readline().decode("latin-1").split() or [""]) != ["end_header"]:
        number += 1
        if words[0] == "format":
            order = _PLY_ORDERS[words[1]]
        elif words[0] == "element":
            elements.append((words[1], int(words[2]), []))
        elif words[0] == "property":
            elements[-1][2].append(words[1:])
        elif words[0] not in ("comment", "obj_info"):
            raise ValueError(f"line {number} is no line of a PLY header")
    if order is None or not elements or elements[0][0] != "vertex":
        raise ValueError("its header must give the format and then the vertices")
    _, count, properties = elements[0]
    names, content = [each[-1] for each in properties], file.read()
    axes = ["x", "y", "z"][: 2 + ("z" in names)]
    if not order:
        lines = [
            (at, line)
            for at, line in enumerate(content.decode("latin-1").splitlines(), number + 2)
            if line.strip()
        ]
        points = np.array(list(_rows(lines[:count], None, len(names), [names.index(axis) for axis in axes])))
    else:
        record = np.dtype(
            [(name, order + np.dtype(_PLY_TYPES.get(kind, kind)).str[1:]) for kind, name in properties]
        )
        vertices = np.frombuffer(content, record, min(count, len(content) // record.itemsize))
        points = np.stack([vertices[axis] for axis in axes], axis=1)
    if len(points) != count:
        raise ValueError(f"it ends after {len(points)} of {count} vertices")
    return points.reshape(count, len(axes))


def _suffix(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in POINT_SUFFIXES:
        raise ValueError(f"{path} must end in one of {', '.join(POINT_SUFFIXES)}")
    return suffix


def read_points(path: PathLike, *, backend: BackendName = "numpy") -> Array:
    """Read points from a .csv, .tsv, .txt, .xyz, .ply or .npy file.

    Text may have a header, comments after #, blank lines, and commas, semicolons or spaces between values. If
    a header names columns x, y and perhaps z, those are read; so are easting, northing and elevation.
    Otherwise all are, but for a first one headed as an index, id, point or name.

    Parameters
    ----------
    path : str or path
        The file.
    backend : {"numpy", "cupy"}
        The array library of the result.

    Returns
    -------
    points : float64 array, shape (N, D)
        One row for each point.
    """
    suffix = _suffix(path)
    with open(path, "rb") as file:
        try:
            if suffix == ".npy":
                points = as_array(np.load(path, mmap_mode="r", allow_pickle=False), "its array")
            else:
                points = _read_ply(file) if suffix == ".ply" else _read_table(file.read())
            if points.ndim != 2:
                raise ValueError(f"it must hold an (N, D) array, not one of shape {points.shape}")
        except (KeyError, IndexError, EOFError, ZeroDivisionError, csv.Error) as error:
            raise ValueError(f"cannot read {path}: it is damaged ({error})") from error
        except (ValueError, TypeError) as error:
            raise ValueError(f"cannot read {path}: {error}") from error
    return asarray(np.array(points, np.float64), backend)


def write_points(path: PathLike, points: "ArrayLike | Keypoints") -> None:
    """Write points, without loss, in any format that `read_points` reads.

    Parameters
    ----------
    path : str or path
        The file. Its suffix names the format.
    points : array of shape (N, 2) or (N, 3), or Keypoints
        The points.
    """
    suffix, points = _suffix(path), to_numpy(as_array(field_or_self(points, "xy"), "points")).astype("<f8")
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise ValueError(f"points must have shape (N, 2) or (N, 3), got {points.shape}")
    axes = "xyz"[: points.shape[1]]
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        if suffix == ".npy":
            np.save(file, points)
        elif suffix == ".ply":
            header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
            file.write(
                "\n".join([*header, *(f"property double {axis}" for axis in axes), "end_header\n"]).encode()
            )
            file.write(points.tobytes())
        else:
            delimiter = {".csv": ",", ".tsv": "\t"}.get(suffix, " ")
            np.savetxt(
                file, points, "%.17g", delimiter, header=",".join(axes) * (suffix == ".csv"), comments=""
            )
