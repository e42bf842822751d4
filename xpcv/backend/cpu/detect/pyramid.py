"""The kernel that normalises a detector's HOG cells."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.threads import run_bands


@kernel
def _feature_rows(
    cells: NDArray, floor: float, clip: float, out: NDArray, pitch: int, start: int, stop: int
) -> None:
    rows, columns, _ = cells.shape
    energy, gains = (
        np.empty((stop - start + 2, columns + 2), np.float32),
        np.empty((2, columns + 1), np.float32),
    )
    lanes = simd.load(np.arange(8, dtype=np.float32), 0, 8)
    for y in range(len(energy)):
        row = min(max(start + y - 1, 0), rows - 1)
        for x in range(columns):
            at = (row * columns + x) * 18
            unsigned, last = (
                simd.load(cells, at, 8) + simd.load(cells, at + 9, 8),
                cells[row, x, 8] + cells[row, x, 17],
            )
            energy[y, x + 1] = simd.total(unsigned * unsigned) + last * last
        energy[y, 0], energy[y, columns + 1] = energy[y, 1], energy[y, columns]
    for row in range(start, stop):
        for side in range(2):
            y = row - start + side
            for x in range(columns + 1):
                block = energy[y, x] + energy[y, x + 1] + energy[y + 1, x] + energy[y + 1, x + 1]
                gains[side, x] = np.float32(1) / np.sqrt(block + np.float32(floor))
        for x in range(columns):
            at, target = (row * columns + x) * 18, (row * pitch + x) * 32
            # Two vectors hold signed bins 0 to 15, one unsigned bins 0 to 7, and the last the other three.
            signed, unsigned = simd.load(cells, at, 16), simd.load(cells, at, 8) + simd.load(cells, at + 9, 8)
            rest = simd.where(lanes == 0, cells[row, x, 16], simd.splat(cells[row, x, 17], 8))
            rest = simd.where(lanes < 2, rest, cells[row, x, 8] + cells[row, x, 17])
            signed_sum, unsigned_sum, rest_sum = signed * 0, unsigned * 0, rest * 0
            for corner in range(4):
                gain = gains[corner >> 1, x + (corner & 1)]
                most, few = simd.minimum(signed * gain, clip), simd.minimum(rest * gain, clip)
                signed_sum, rest_sum = signed_sum + most, rest_sum + few
                unsigned_sum += simd.minimum(unsigned * gain, clip)
                out[np.uint64(target + 27 + corner)] = (simd.total(most) + few[0] + few[1]) * np.float32(
                    18**-0.5
                )
            simd.store(out, target, signed_sum * 0.5)
            simd.store(out, target + 16, rest_sum * 0.5)
            simd.store(out, target + 18, unsigned_sum * 0.5)
            out[np.uint64(target + 26)], out[np.uint64(target + 31)] = rest_sum[2] * np.float32(0.5), 0


def place_features(
    faint: NDArray,
    cell: int,
    histograms: list[NDArray],
    corners: list[tuple[int, int]],
    shape: tuple[int, int],
    clip: float,
) -> NDArray:
    plane, floor = np.zeros((*shape, 32), np.float32), max(float(faint[0] * cell**2) ** 2, 1e-36)
    plane[..., -1] = 1
    for cells, (top, left) in zip(histograms, corners, strict=True):
        out = plane.reshape(-1)[(top * shape[1] + left) * 32 :]
        run_bands(
            _feature_rows, len(cells), frozen(cells), floor, clip, out, shape[1], cost=32 * cells.shape[1]
        )
    return plane
