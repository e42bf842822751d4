"""The launcher that reads the direction of each edge pixel from its neighbours."""

from xpcv._typing import Array
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def look_up_runs(edges: Array, touch_table: tuple[int, ...], code_table: bytes) -> Array:
    out = empty(edges.shape, "uint8", edges)
    tables = table(touch_table, "uint16", edges), table(code_table, "uint8", edges)
    count, height, width = edges.shape
    tiles = count * blocks(height, 8) * blocks(width, 32)
    launch("hough.directions.look_up_pixels", tiles, (32, 8), edges, out, height, width, *tables)
    return out
