"""Reading the vertices of PLY files."""

from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.ply import TYPES
from xpcv.io._point_tables import numbers_in
from xpcv.io._tables import parse_rows

_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}


def read_ply(file: BinaryIO) -> tuple[dict[str, NDArray], list[str]]:
    """Each property of the vertices, and the names of the other elements, such as faces."""
    elements: list[tuple[str, int, list[list[str]]]] = []
    order, number = None, 1
    if file.readline(8).strip() != b"ply":
        raise ValueError("it does not start with 'ply'")
    while (words := file.readline().decode("latin-1").split() or [""]) != ["end_header"]:
        number += 1
        if words[0] == "format":
            order = _ORDERS[words[1]]
        elif words[0] == "element":
            elements.append((words[1], int(words[2]), []))
        elif words[0] == "property":
            elements[-1][2].append(words[1:])
        elif words[0] not in ("comment", "obj_info"):
            raise ValueError(f"line {number} is no line of a PLY header")
    if order is None or not elements or elements[0][0] != "vertex":
        raise ValueError("its header must give the format and then the vertices")
    (_, count, properties), content = elements[0], file.read()
    record = np.dtype([(name, order + np.dtype(TYPES.get(kind, kind)).str[1:]) for kind, name in properties])
    if order:
        vertices = np.frombuffer(content, record, min(count, len(content) // record.itemsize))
        columns = {name: vertices[name] for _, name in properties}
    else:
        lines = [
            each for each in enumerate(content.decode("latin-1").splitlines(), number + 2) if each[1].strip()
        ]
        rows, names = parse_rows(lines[:count], " "), [name for _, name in properties]
        axes = [names.index(axis) for axis in "xyz" if axis in names]
        columns = dict(zip((names[i] for i in axes), numbers_in(rows, " ", len(names), axes).T, strict=True))
        for i in (i for i in range(len(names)) if i not in axes):
            columns[names[i]] = np.array([row.cells[i] for row in rows], float).astype(record[i])
    if len(columns["x"]) != count:
        raise ValueError(f"it ends after {len(columns['x'])} of {count} vertices")
    return columns, [name for name, size, _ in elements[1:] if size]
