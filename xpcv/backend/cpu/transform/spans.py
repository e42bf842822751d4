"""Locating a row of a warp by a matrix.

The row is a line in the source, so the pixels that lie inside are one span. It is cut once, by half-planes,
and no pixel is tested.
"""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import helper, routine
from xpcv.backend.cpu.transform.blocks import STEPS, STRIP

_RUN = 64  # pixels located in float32 from one float64 anchor
_SLACK = 1 / 256  # of a pixel, which is well above the errors of that
_POINT = 9  # bits of the fraction in the upper half of a position in fixed point
ROOM = 256  # for scratch, after the STRIP of `places` and the two of `parts`

# Of a row's pixels up to the last number, those from the first to the fourth may lie on the source, and those
# from the second to the third are located. These are none, or eight or more.
Spans = tuple[int, int, int, int, int]


@routine
def half_planes(shape: tuple[int, ...], order: int) -> NDArray:
    """(3, 16) factors of x, y and 1. The first eight bound what blocks may read, and the rest the source."""
    _, height, width, channels = shape
    planes = np.zeros((3, 16))
    for first in (0, 8):
        margin = -0.5 - _SLACK if first else (order - 1) / 2 + _SLACK
        for axis in range(2):
            at, side = first + 2 * axis, height if axis else width
            planes[axis, at], planes[2, at] = 1, -margin
            planes[axis, at + 1], planes[2, at + 1] = -1, side - 1 - margin
    # The last pixels are left out, so that reading 16 items never passes the image's end.
    corner = (order - 1) / 2 - _SLACK
    planes[0, 4], planes[1, 4] = -1, -width
    planes[2, 4] = (height - order + corner) * width + corner - 16 / channels
    return planes


@helper
def _cut(
    planes: NDArray, first: int, m: NDArray, origin: tuple[float, ...], sign: float, ends: tuple[int, int]
) -> tuple[int, int]:
    """Which pixels between two `ends` lie in eight of the half-planes."""
    a, b, c = simd.load(planes, first, 8), simd.load(planes, 16 + first, 8), simd.load(planes, 32 + first, 8)
    slope = (a * m[0] + b * m[3] + c * m[6]) * sign
    offset = (a * origin[0] + b * origin[1] + c * origin[2]) * sign
    bound = simd.where(slope == 0, simd.where(offset >= 0, simd.splat(-np.inf, 8), np.inf), -offset / slope)
    low = simd.greatest(simd.maximum(simd.where(slope >= 0, bound, 0), ends[0]))
    high = simd.least(simd.minimum(simd.where(slope < 0, bound, STRIP), ends[1] - 1))
    return (math.ceil(low), math.floor(high) + 1) if low <= high else (ends[0], ends[0])


@helper
def cut_row(
    planes: NDArray, m: NDArray, y: int, first: int, start: int, count: int
) -> tuple[Spans, tuple[float, ...]]:
    """The spans from pixel `start` of a strip up to its end or the horizon, and where its pixel 0 lies."""
    origin = (
        m[0] * first + (m[1] * y + m[2]),
        m[3] * first + (m[4] * y + m[5]),
        m[6] * first + (m[7] * y + m[8]),
    )
    if m[6] != 0 and start <= -origin[2] / m[6] < count - 1:
        count = int(-origin[2] / m[6]) + 1
    sign = 1.0 if m[6] * ((start + count - 1) / 2) + origin[2] >= 0 else -1.0
    near, far = _cut(planes, 8, m, origin, sign, (start, count))
    enter, leave = _cut(planes, 0, m, origin, sign, (start, count))
    if leave - enter < 8:
        enter = leave = near
    return (near, enter, leave, far, count), origin


@helper
def locate_row(
    planes: NDArray,
    m: NDArray,
    y: int,
    first: int,
    start: int,
    count: int,
    shape: tuple[int, ...],
    order: int,
    max_step: int,
    places: NDArray,
    parts: NDArray,
) -> Spans:
    """Longer steps than `max_step` are left to float64, since float32 would place them less well."""
    (near, enter, leave, far, count), origin = cut_row(planes, m, y, first, start, count)
    channels, span, anchors = shape[3], shape[2] * shape[3], 2 * STRIP
    for group in range(enter & -_RUN, leave, 8 * _RUN):
        middles = simd.convert(simd.load(STEPS, 0, 8), np.float64) * _RUN + (group + _RUN // 2)
        scale = 1 / (middles * m[6] + origin[2])
        u, v = (middles * m[0] + origin[0]) * scale, (middles * m[3] + origin[1]) * scale
        du, dv, dw = (m[0] - u * m[6]) * scale, (m[3] - v * m[6]) * scale, scale * m[6]
        usable = simd.bits((abs(u) + abs(v) < 2**23) & (abs(dw) < 1 / _RUN) & (abs(du) + abs(dv) < max_step))
        left, top = simd.floor(u), simd.floor(v)
        corners = simd.convert(top - (order >> 1), np.int32) * span
        simd.store(places, STRIP, corners + simd.convert(left - (order >> 1), np.int32) * channels)
        for index, each in enumerate((u - left, v - top, du, dv, dw)):
            simd.store(parts, anchors + 8 * index, each)
        for run in range(group, min(group + 8 * _RUN, leave), _RUN):
            i = (run - group) // _RUN & 7
            if not usable >> i & 1:  # steps grow toward one end of a row
                enter, leave = (run + _RUN, leave) if run <= enter else (enter, min(run, leave))
                continue
            x0, y0, corner = parts[anchors + i], parts[anchors + 8 + i], places[STRIP + i]
            dx, dy, bend = parts[anchors + 16 + i], parts[anchors + 24 + i], parts[anchors + 32 + i]
            for at in range(run, run + _RUN, 32):
                along = simd.load(STEPS, at - run, 32) - _RUN // 2
                if bend != 0:
                    along /= along * bend + 1
                x, down = along * dx + x0, along * dy + y0
                column, row = simd.floor(x), simd.floor(down)
                simd.store(parts, at, x - column)
                simd.store(parts, STRIP + at, down - row)
                place = simd.convert(row, np.int32) * span + simd.convert(column, np.int32) * channels
                simd.store(places, at, place + corner)
    return (near, enter, leave, far, count) if leave - enter >= 8 else (near, near, near, far, count)


@helper
def _whole(positions: simd.Vector) -> simd.Vector:
    return simd.strided(simd.reinterpret(positions, np.int32), 1, 2) >> _POINT


@helper
def locate_nearest_row(
    planes: NDArray,
    m: NDArray,
    y: int,
    first: int,
    start: int,
    count: int,
    shape: tuple[int, ...],
    snap: float,
    places: NDArray,
) -> Spans:
    """In 64 bits, since a rounding error would pick another pixel. Without perspective, in fixed point."""
    spans, (u0, v0, w0) = cut_row(planes, m, y, first, start, count)
    (_, height, width, channels), enter, leave = shape, spans[1], spans[2]
    x, span, lead = simd.convert(simd.load(STEPS, 0, 16), np.float64) + enter, width * channels, 0.5 + snap
    if m[6] == 0:
        scale, one = 1 / w0, 2.0 ** (32 + _POINT)
        column = simd.convert(((x * m[0] + u0) * scale + lead) * one, np.int64)
        row = simd.convert(((x * m[3] + v0) * scale + lead) * one, np.int64)
        right, down = int(m[0] * scale * 16 * one), int(m[3] * scale * 16 * one)
        for at in range(enter, leave, 16):
            simd.store(places, at, _whole(row) * span + _whole(column) * channels)
            column, row = column + right, row + down
        return spans
    for at in range(enter, leave, 16):
        scales = 1 / (x * m[6] + w0)
        u, v = (x * m[0] + u0) * scales + lead, (x * m[3] + v0) * scales + lead
        place = simd.convert(
            simd.convert(v, np.int32) * span + simd.convert(u, np.int32) * channels, np.uint32
        )
        simd.store(places, at, simd.minimum(place, height * span - 4))  # digits are lost beside a horizon
        x += 16
    return spans
