"""The kernel that correlates each window with its own rotation of a template."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.cpu.common.rows import with_slack
from xpcv.backend.threads import run_bands


@kernel
def _rotated_rows(
    padded: NDArray[np.float32],
    choices: NDArray[np.int32],
    bank: NDArray[np.float32],
    sizes: NDArray[np.float32],
    out: NDArray[np.float32],
    start: int,
    stop: int,
) -> None:
    """The bank's rows are padded with zeros to whole vectors."""
    _, height, width = choices.shape
    _, side, _, room = bank.shape
    pitch = width + side - 1
    for row in range(start, stop):
        image, y = row // height, row % height
        for x in range(width):
            choice = choices[image, y, x]
            if choice < 0:
                continue
            corner = (image * (height + side - 1) + y) * pitch + x
            middle = padded[corner + side // 2 * (pitch + 1)]
            forward = backward = total = squares = simd.splat(np.float32(0), 16)
            for down in range(side):
                at = (choice * side + down) * 3 * room
                for right in range(0, room, 16):
                    counts = simd.load(bank, at + 2 * room + right, 16) > 0
                    value = simd.where(
                        counts, simd.load(padded, corner + down * pitch + right, 16) - middle, 0
                    )
                    forward += value * simd.load(bank, at + right, 16)
                    backward += value * simd.load(bank, at + room + right, 16)
                    total, squares = total + value, squares + value * value
            spread = simd.total(squares) - simd.total(total) * simd.total(total) / sizes[choice]
            if spread > 0:
                out[image, y, x, 0] = simd.total(forward) / np.sqrt(spread)
                out[image, y, x, 1] = simd.total(backward) / np.sqrt(spread)


def correlate_rotated(
    padded: NDArray[np.float32], choices: NDArray[np.int32], bank: NDArray[np.float32]
) -> NDArray[np.float32]:
    out = np.zeros((*choices.shape, 2), np.float32)
    rows = np.pad(bank.transpose(0, 2, 1, 3), [(0, 0)] * 3 + [(0, -bank.shape[3] % 16)])
    arguments = with_slack(padded), frozen(choices), frozen(rows), frozen(bank[:, 2].sum(axis=(1, 2))), out
    run_bands(_rotated_rows, len(out) * out.shape[1], *arguments, cost=out.shape[2] * bank[0].size / 16)
    return out
