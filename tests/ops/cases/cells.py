import numpy as np

from tests.ops.registry import case
from xpcv.features.cells import TIE, cell_histograms, normalize_blocks


@case(cell_histograms, tolerance=2e-5)
def histograms(make):
    cell = make.each(8, 4, 5, 1, 2)
    stack = make.values((*make.shape(cell), make.choice(1, 3)), make.each(np.uint8, np.float32), holes=True)
    return stack, cell, make.choice(2, 9, 18), make.choice(False, True), TIE


@case(normalize_blocks, examples=6)
def blocks(make):
    block = make.each(2, 1, 3)
    cells = make.values((2, make.choice(3, 5), make.choice(3, 9), make.choice(4, 9))) ** 3
    cells[0, :3] = 0
    return cells, block, 0.2
