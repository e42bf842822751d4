"""Point files: tables of text, PLY and .npy."""

import csv
import io
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Array, ArrayLike, BackendName, PathLike
from xpcv.backend.arrays import as_array, asarray, field_or_self, to_numpy
from xpcv.backend.checks import as_rows
from xpcv.backend.ply import write_ply
from xpcv.backend.storage import atomic_path
from xpcv.color._ranges import to_depth
from xpcv.io._ply import read_ply
from xpcv.io._point_tables import table_points
from xpcv.io._tables import as_text, read_table

if TYPE_CHECKING:
    from xpcv.features import Keypoints

POINT_SUFFIXES = (".csv", ".tsv", ".txt", ".xyz", ".ply", ".npy")
COLORS, NORMALS = ("red", "green", "blue"), ("nx", "ny", "nz")


class PointTable(NamedTuple):
    """All that a file holds: (N, D) `points`, their other `columns` by name, and what else was `skipped`."""

    points: NDArray[np.float64]
    columns: dict[str, NDArray]
    skipped: list[str]


def _suffix(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in POINT_SUFFIXES:
        raise ValueError(f"{path} must end in one of {', '.join(POINT_SUFFIXES)}")
    return suffix


def _typed(cells: list[str]) -> NDArray:
    """Bytes, as colours are, or other numbers, or else text."""
    try:
        values = np.array(cells, float)
    except ValueError:
        return np.array(cells)
    return values.astype(np.uint8) if all(map(str.isdecimal, cells)) and values.max() < 256 else values


def read_cloud(path: PathLike) -> PointTable:
    suffix = _suffix(path)
    with open(path, "rb") as file:
        try:
            if suffix == ".ply":
                columns, skipped = read_ply(file)
                axes = "xyz" if "z" in columns else "xy"
                return PointTable(
                    np.stack([columns.pop(axis) for axis in axes], axis=1, dtype=np.float64), columns, skipped
                )
            if suffix != ".npy":
                points, others = table_points(*read_table(path))
                return PointTable(points, {name: _typed(cells) for name, cells in others.items()}, [])
            array = as_array(np.load(path, mmap_mode="r", allow_pickle=False), "its array")
            if array.ndim != 2:
                raise ValueError(f"it must hold an (N, D) array, not one of shape {array.shape}")
            return PointTable(np.array(array, np.float64), {}, [])
        except (KeyError, IndexError, EOFError, ZeroDivisionError) as error:
            raise ValueError(f"cannot read {path}: it is damaged ({error})") from error
        except (ValueError, TypeError) as error:
            raise ValueError(f"cannot read {path}: {error}") from error


def write_cloud(path: PathLike, points: NDArray, columns: dict[str, NDArray]) -> list[str]:
    """Returns the names of the columns that the format cannot hold."""
    suffix = _suffix(path)
    lost = [
        name
        for name, values in columns.items()
        if values.dtype.kind == "U" and suffix not in (".csv", ".tsv")
    ]
    table = dict(zip("xyz", points.T, strict=False)) | {
        name: x for name, x in columns.items() if name not in lost
    }
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        if suffix == ".npy":
            np.save(file, np.stack(list(table.values()), axis=1))
        elif suffix == ".ply":
            write_ply(file, table)
        else:
            with io.TextIOWrapper(file, "utf-8", newline="") as text:
                writer = csv.writer(
                    text, delimiter={".csv": ",", ".tsv": "\t"}.get(suffix, " "), lineterminator="\n"
                )
                writer.writerows(
                    [map(as_text, table)] * (suffix == ".csv" or (suffix == ".tsv" and bool(columns)))
                )
                cells = (
                    map(as_text, x.tolist()) if x.dtype.kind == "U" else x.tolist() for x in table.values()
                )
                writer.writerows(zip(*cells, strict=True))
    return lost


def read_points(path: PathLike, *, backend: BackendName = "numpy") -> Array:
    """Read points from a .csv, .tsv, .txt, .xyz, .ply or .npy file.

    Text may have commas, semicolons, tabs or spaces between values, and comments after #. A title, units, a
    count of the points and a last row of totals are passed over. If a header names columns x, y and perhaps
    z, those are read; so are such names as x_px, easting and longitude. Otherwise all are, but for a first
    one headed as an index, id or name. A row that is no point is refused, with its line.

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
    return asarray(read_cloud(path).points, backend)


def write_points(
    path: PathLike,
    points: "ArrayLike | Keypoints",
    *,
    colors: ArrayLike | None = None,
    normals: ArrayLike | None = None,
) -> None:
    """Write points, without loss, in any format that `read_points` reads.

    Parameters
    ----------
    path : str or path
        The file. Its suffix names the format.
    points : array of shape (N, 2) or (N, 3), or Keypoints
        The points.
    colors : array, shape (N, 3), optional
        Red, green and blue, as bytes or as floats in 0–1.
    normals : array, shape (N, 3), optional
        The direction of the surface at each point.
    """
    values = to_numpy(as_rows(as_array(field_or_self(points, "xy"), "points"))).astype(np.float64)
    if values.ndim != 2 or values.shape[1] not in (2, 3):
        raise ValueError(f"points must have shape (N, 2) or (N, 3), got {values.shape}")
    columns: dict[str, np.ndarray] = {}
    for name, given, headings in (("colors", colors, COLORS), ("normals", normals, NORMALS)):
        if given is not None:
            array = to_numpy(as_array(given, name))
            if array.shape != (len(values), 3):
                raise ValueError(f"{name} must have shape {(len(values), 3)}, got {array.shape}")
            array = np.asarray(to_depth(array, np.uint8)) if name == "colors" and len(array) else array
            columns |= dict(zip(headings, array.T, strict=True))
    write_cloud(path, values, columns)
