"""Writing the vertices of PLY files, for `xpcv.io` and for results that save themselves."""

from collections.abc import Mapping
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}


def write_ply(file: BinaryIO, columns: Mapping[str, NDArray]) -> None:
    kinds = {code: kind for kind, code in TYPES.items()}
    codes = {name: x.dtype.str[1:] if x.dtype.str[1:] in kinds else "f8" for name, x in columns.items()}
    vertices = np.rec.fromarrays(list(columns.values()), [(name, f"<{code}") for name, code in codes.items()])
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += [f"property {kinds[code]} {'_'.join(name.split())}" for name, code in codes.items()]
    file.write("\n".join([*header, "end_header\n"]).encode() + vertices.tobytes())
