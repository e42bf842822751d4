"""The kernels for the guided filter's steps between its means. The last run overlaps the one before."""

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import DType
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import store_rounded
from xpcv.backend.cpu.common.jit import flat, kernel
from xpcv.backend.threads import run_bands


@kernel
def _fit_runs(
    moments: tuple[NDArray, ...], floor: float, slopes: NDArray, intercepts: NDArray, start: int, stop: int
) -> None:
    for run in range(start, stop):
        at = min(16 * run, len(slopes) - 16)
        lead, values = simd.load(moments[0], at, 16), simd.load(moments[2], at, 16)
        variance = simd.load(moments[1], at, 16) - lead * lead
        slope = simd.where(
            variance <= 0, 0, (simd.load(moments[3], at, 16) - lead * values) / (variance + floor)
        )
        simd.store(slopes, at, slope)
        simd.store(intercepts, at, values - slope * lead)


def fit_lines(
    lead: NDArray, squares: NDArray, values: NDArray, products: NDArray, floor: NDArray
) -> tuple[NDArray, NDArray]:
    if lead.shape != values.shape or lead.size < 16:
        return NotImplemented
    moments, out = tuple(map(flat, (lead, squares, values, products))), np.empty((2, lead.size), lead.dtype)
    run_bands(_fit_runs, -(-lead.size // 16), moments, float(floor[0]), *out, cost=16)
    return out[0].reshape(lead.shape), out[1].reshape(lead.shape)


@kernel
def _apply_runs(
    slope: NDArray, intercept: NDArray, lead: NDArray, out: NDArray, start: int, stop: int
) -> None:
    for run in range(start, stop):
        at = min(16 * run, len(out) - 16)
        values = simd.convert(simd.load(lead, at, 16), slope.dtype)
        store_rounded(out, at, simd.load(slope, at, 16) * values + simd.load(intercept, at, 16), 16)


def apply_lines(slope: NDArray, intercept: NDArray, lead: NDArray, dtype: DType) -> NDArray:
    if lead.shape != slope.shape or lead.size < 16 or dtype not in (np.uint8, np.uint16, slope.dtype):
        return NotImplemented
    out = np.empty(slope.shape, dtype)
    run_bands(
        _apply_runs, -(-out.size // 16), flat(slope), flat(intercept), flat(lead), out.reshape(-1), cost=16
    )
    return out
