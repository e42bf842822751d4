"""The kernel for resizing and pyramids.

Sums along a row cost most, so they are taken after those down the columns, unless the image grows taller.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import DType
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import fetch_lanes, store_rounded
from xpcv.backend.cpu.common.gathers import gather
from xpcv.backend.cpu.common.jit import Compiled, flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import copy_row, round_up, to_cache_line, with_slack
from xpcv.backend.cpu.common.shuffles import WIDTH, pick
from xpcv.backend.cpu.transform import enlarging, gray_halving, halving
from xpcv.backend.threads import run_bands

_RUN = 64  # elements summed down the columns at once
_MAX_PLANS = 256
_MAX_PICKED = 2 * WIDTH if WIDTH > 8 else WIDTH  # beyond this reach, colours are quicker by pixel


class RowPlan(NamedTuple):
    """How to sum along a row.

    If it is `picked`, then for each WIDTH elements of the result and each tap, `bases` is the least place
    that they read, `offsets` how far beyond it each does, up to `last`, and `weights` their weights.
    Otherwise it goes by pixel, from `columns` and `across`.
    """

    picked: bool
    last: int
    columns: NDArray
    across: NDArray
    bases: NDArray
    offsets: NDArray
    weights: NDArray


def _make_plan(columns: NDArray, across: NDArray, channels: int) -> RowPlan:
    wanted, picked, last = len(columns), False, 0
    bases = offsets = weights = np.empty(0)
    if channels == 1 or np.ptp(columns) < 2 * wanted:
        elements = np.minimum(np.arange(-(-wanted * channels // WIDTH) * WIDTH), wanted * channels - 1)
        x, channel = np.divmod(elements.reshape(-1, WIDTH), channels)
        places = (columns[x] * channels + channel[..., None]).mT
        if np.max(np.ptp(places, axis=2)) < (2**15 if channels == 1 else _MAX_PICKED):
            picked, bases, weights = True, places.min(axis=2), across[x].mT
            offsets = places - bases[..., None]
            last = int(offsets.max())
    tables = flat(bases, np.uint32), flat(offsets, np.int16), flat(weights, across.dtype)
    return RowPlan(picked, last, frozen(columns * channels, np.uint32), frozen(across), *tables)


@helper
def _pick_across(
    line: NDArray, start: int, plan: RowPlan, taps: int, loads: int, done: NDArray, to: int
) -> None:
    bases, offsets, weights = plan.bases, plan.offsets, plan.weights
    for first in range(0, len(bases), taps):
        total = simd.splat(line.dtype.type(0), WIDTH)
        for i in range(first, first + taps):
            base, order = start + bases[np.uint64(i)], simd.load(offsets, WIDTH * i, WIDTH)
            if loads > 2:
                values = gather(line, base, offsets, WIDTH * i, WIDTH, line.dtype)
            else:
                values = pick(simd.load(line, base, WIDTH), order)
            if loads == 2:
                values = simd.where(order < WIDTH, values, pick(simd.load(line, base + WIDTH, WIDTH), order))
            total += values * simd.load(weights, WIDTH * i, WIDTH)
        simd.store(done, to, total)
        to += WIDTH


@helper
def _pixels_across(
    line: NDArray, start: int, plan: RowPlan, taps: int, channels: int, done: NDArray, to: int
) -> None:
    """Stores run from left to right, so each overwrites the spare lanes of the one before."""
    columns, across = plan.columns, plan.across
    for x in range(np.uint64(len(columns))):
        for channel in range(0, channels, 4):
            pixel = simd.splat(line.dtype.type(0), 4)
            for tap in range(taps):
                pixel += simd.load(line, start + columns[x, tap] + channel, 4) * across[x, tap]
            simd.store(done, to + np.int64(x) * channels + channel, pixel)


@helper
def _sum_across(line: NDArray, start: int, plan: RowPlan, channels: int, done: NDArray, to: int) -> None:
    """The few taps of enlarging are constants, since a loop over them would cost as much as they do."""
    taps = plan.columns.shape[1]
    if not plan.picked:
        if taps == 2 and channels == 3:
            _pixels_across(line, start, plan, 2, 3, done, to)
        elif taps == 4 and channels == 3:
            _pixels_across(line, start, plan, 4, 3, done, to)
        else:
            _pixels_across(line, start, plan, taps, channels, done, to)
    elif plan.last < WIDTH and taps == 2:
        _pick_across(line, start, plan, 2, 1, done, to)
    elif plan.last < WIDTH:
        _pick_across(line, start, plan, taps, 1, done, to)
    elif plan.last < 2 * WIDTH:
        _pick_across(line, start, plan, taps, 2, done, to)
    else:
        _pick_across(line, start, plan, taps, WIDTH, done, to)


@helper
def _sum_down(values: NDArray, starts: NDArray, weights: NDArray, at: int) -> simd.Vector:
    total = simd.convert(simd.load(values, starts[0] + at, _RUN), weights.dtype) * weights[0]
    for tap in range(1, len(starts)):
        row = starts[np.uint64(tap)]
        total += simd.convert(simd.load(values, row + at, _RUN), weights.dtype) * weights[np.uint64(tap)]
    return total


@kernel
def _resample_rows(
    source: NDArray,
    shape: tuple[int, ...],
    rows: NDArray,
    down: NDArray,
    plan: RowPlan,
    kept: int,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """With `kept`, a power of two, rows are summed across first, and that many of them are remembered."""
    _, height, width, channels = shape
    span, wanted = width * channels, len(plan.columns) * channels
    pitch, starts, held = round_up(wanted + _RUN), np.empty(rows.shape[1], np.int64), np.full(kept, -1)
    line, done = np.zeros(span + 3 * _RUN, down.dtype), np.zeros(max(kept, 1) * pitch + _RUN, down.dtype)
    left, first = to_cache_line(line), to_cache_line(done)
    weights = np.empty(rows.shape[1], down.dtype)
    for row in range(start, stop):
        image, y = row // len(rows), row % len(rows)
        for tap in range(len(starts)):
            given, weights[tap] = image * height + rows[y, tap], down[y, tap]
            slot = given & (kept - 1)
            starts[tap] = first + slot * pitch if kept else given * span
            if kept and held[slot] != given:
                held[slot] = given
                copy_row(line, left, source, given * span, span)
                _sum_across(line, left, plan, channels, done, starts[tap])
        if not kept:
            ahead = starts[len(starts) - 1] + span
            for x in range(0, span, _RUN):
                at = max(min(x, span - _RUN), 0)
                fetch_lanes(source, ahead + x, _RUN)
                fetch_lanes(source, ahead + span + x, _RUN)
                simd.store(line, left + at, _sum_down(source, starts, weights, at))
            _sum_across(line, left, plan, channels, done, first)
        for x in range(0, wanted, _RUN):
            at = max(min(x, wanted - _RUN), 0)
            values = _sum_down(done, starts, weights, at) if kept else simd.load(done, first + at, _RUN)
            fetch_lanes(out, (row + 1) * wanted + at, _RUN)
            store_rounded(out, row * wanted + at, values, wanted)


_Table = tuple[NDArray, NDArray]
_Route = tuple[Compiled, tuple[object, ...]]


def plan_both(rows: _Table, columns: _Table, stack: NDArray) -> _Route:
    """A kernel, and its arguments between the shape and the result."""
    _, _, width, channels = stack.shape
    may_halve = channels in (1, 3, 4) and width * channels >= halving.LANES
    if may_halve and (axes := halving.plan_halving((rows, columns), stack.dtype)):
        if arguments := gray_halving.plan_gray_halving(axes[0], axes[1], stack):
            return gray_halving.halve_gray_rows, arguments
        return halving.halve_rows, tuple(axes)
    if arguments := enlarging.plan_enlarging(rows, columns, stack):
        return enlarging.enlarge_rows, arguments
    reach = int(np.ptp(rows[0], axis=1).max())
    kept = 1 << reach.bit_length() if len(rows[0]) > np.ptp(rows[0]) + 1 and reach < 16 else 0
    return _resample_rows, (frozen(rows[0]), frozen(rows[1]), _make_plan(*columns, channels), kept)


def run_plan(stack: NDArray, rows: _Table, columns: _Table, how: _Route, dtype: DType) -> NDArray:
    (count, _, width, channels), (height, taps) = stack.shape, rows[0].shape
    out = np.empty((count, height, len(columns[0]), channels), dtype)
    source = with_slack(stack) if width * channels < _RUN else flat(stack)
    cost = (width * taps + columns[0].size) * channels / 16
    run_bands(how[0], count * height, source, stack.shape, *how[1], out.ravel(), cost=cost)
    return out


# Tables are constants that callers keep. An entry holds its tables, so that their ids stay theirs.
_plans: dict[tuple[object, ...], tuple[_Table, _Table, _Route]] = {}


def resample(stack: NDArray, rows: _Table, columns: _Table, dtype: DType) -> NDArray:
    if stack.shape[2] * stack.shape[3] >= 2**31:
        return NotImplemented
    if (entry := _plans.get(key := (id(rows), id(columns), stack.shape[2:], stack.dtype))) is None:
        if len(_plans) >= _MAX_PLANS:
            _plans.clear()
        entry = _plans[key] = rows, columns, plan_both(rows, columns, stack)
    return run_plan(stack, *entry, dtype)
