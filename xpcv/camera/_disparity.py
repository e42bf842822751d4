"""Dense disparity by semi-global matching (Hirschmüller 2008) of census codes (Zabih and Woodfill 1994).

Between the ops, a disparity is a uint16 count of sixteenths of a pixel.
"""

import functools
import operator

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.arrays import device, is_host, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import integer
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.records import record
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.filters import box, median
from xpcv.filters._separable import filter_planes

UNKNOWN = 2**16 - 1
# In differing bits of 24: the penalty of a step of one level, of a larger jump, of a jump at an edge of the
# image, and of a match beyond the image. Four paths of a cost and a jump must add up within a byte.
_PENALTIES = (14, 39, 18, 9)
# As fractions of the contrast: the least difference that a code notes, and the least that is an edge.
_TIE, _EDGE = 2e-4, 0.04
# Pixel noise flips the bits of a code, so a noisy pair is blurred, with σ = 0.6. That blunts the outlines of
# objects, so a clean pair is not. Noise of 2% of the contrast puts half of the samples beyond this level;
# the blur fades in between these fractions of them.
_BLUR, _NOISE = (3 / 16, 10 / 16, 3 / 16), (0.0135, 1 / 2, 9 / 16)
# A match stands if this many of 24 pixels around it, this far apart, agree with it within this much.
_SUPPORT = (9, 3, 24)
# Paths make a smooth surface of chance matches too, where the true one is out of range. Unrelated codes share
# 12 bits, so a match is valid only if those in a window around it share more on average. In tenths of a bit.
_EVIDENCE_WINDOW, _CHANCE, _ENOUGH = 25, 120, 155
_MAX_LEVELS = 1024


@record
class Disparity:
    """The result of stereo matching. Each array has the shape (..., H, W).

    Attributes
    ----------
    values : float32 array
        Pixel (x, y) of the left image shows what (x − value, y) of the right does. Missing pixels give NaN.
    valid : bool array
        Where it is false there was no sure match, and the value is a guess: mostly the background's.
    confidence : float32 array
        From 0 to 1: how much better than chance the surroundings match. `valid` is where it is above ½.
    """

    values: Array
    valid: Array
    confidence: Array


@op("disparity")
def census(planes: Array, tie: Array, edge: Array) -> Array:
    """A uint32 for each pixel of float32 planes, with one `tie` and `edge` for each image.

    Bits 0 to 23 say which others of its 5×5 window are brighter. Bits 24 and 25 mark an edge toward the
    pixel on its left and the one above, and bit 26 a value that is not finite.
    """
    xp, padded = namespace(planes), extend(planes, (2, 2), (2, 2), "nearest")
    level = planes + tie[:, None, None]
    bits = [shifted(padded, 2, y, x) > level for y in range(-2, 3) for x in range(-2, 3) if x or y]
    bits += [xp.abs(shifted(padded, 2, *step) - planes) > edge[:, None, None] for step in ((0, -1), (-1, 0))]
    bits.append(~xp.isfinite(planes))
    return functools.reduce(operator.or_, (xp.astype(bit, xp.uint32) << i for i, bit in enumerate(bits)))


def _rough_samples(planes: Array, level: Array) -> Array:
    """At how many of 16 × 16 pixels Immerkær's (1996) noise mask, blind to edges, exceeds `level`."""
    xp, steps = namespace(planes), namespace(planes).arange(48, device=device(planes))
    for axis in (1, 2):
        size = planes.shape[axis]
        near = xp.take(
            planes, clamp((2 * (steps // 3) + 1) * size // 32 + steps % 3 - 1, 0, size - 1), axis=axis
        )
        first, middle, last = (near[:, i::3, :] if axis == 1 else near[:, :, i::3] for i in range(3))
        planes = first + last - 2 * middle
    return xp.astype(xp.count_nonzero(xp.abs(planes) > 6 * level[:, None, None], axis=(1, 2)), xp.float32)


@op("disparity")
def census_pair(
    left: Array,
    right: Array,
    spans: tuple[Array, Array],
    taps: tuple[float, ...],
    noise: tuple[float, ...],
    tie: float,
    edge: float,
) -> tuple[Array, Array]:
    """The `census` of both sides, each blended with its blur by three even `taps` as far as they are noisy.

    `noise` is a level, and the fractions of samples beyond it at which the blur begins and is complete.
    That level, `tie` and `edge` are fractions of the `spans`.
    """
    xp, (level, begins, complete) = namespace(left, right), noise
    rough = (_rough_samples(left, level * spans[0]) + _rough_samples(right, level * spans[1])) / 512
    weight = clamp((rough - begins) / (complete - begins), 0.0, 1.0)[:, None, None]

    def codes(planes: Array, span: Array) -> Array:
        if not is_host(weight) or xp.any(weight > 0):
            blurred = filter_planes(planes, taps, taps, "nearest")
            planes = xp.where(weight > 0, (blurred - planes) * weight + planes, planes)
        return census(planes, tie * span, edge * span)

    return codes(left, spans[0]), codes(right, spans[1])


def _differing_bits(first: Array, second: Array) -> Array:
    bits = (first ^ second) & 0xFFFFFF
    bits = bits - ((bits >> 1) & 0x555555)
    bits = (bits & 0x333333) + ((bits >> 2) & 0x333333)
    bits = (bits + (bits >> 4)) & 0x0F0F0F
    return namespace(bits).astype((bits + (bits >> 8) + (bits >> 16)) & 31, namespace(bits).uint8)


def _matching_costs(left: Array, right: Array, levels: int, beyond: int) -> Array:
    xp, width = namespace(left), left.shape[2]
    costs = xp.full((levels, *left.shape), beyond, dtype=xp.uint8, device=device(left))
    for level in range(min(levels, width)):
        costs[level, :, :, level:] = _differing_bits(left[..., level:], right[..., : width - level])
    return xp.moveaxis(costs, 0, -1)


def _both_directions(costs: Array, jumps: Array, step: int) -> Array:
    """The summed costs of the cheapest paths along axis 1 of (B, N, M, D) costs, from both of its ends.

    `jumps` is the (B, N, M) penalty of a jump between each pixel and the one before it.
    """
    xp, length = namespace(costs), costs.shape[1]
    total = xp.zeros(costs.shape, dtype=xp.uint8, device=device(costs))
    for order in (range(length), range(length - 1, -1, -1)):
        path = xp.zeros_like(costs[:, 0, ...])
        for at in order:
            lower = xp.concat([path[..., :1], path[..., :-1]], axis=-1)
            higher = xp.concat([path[..., 1:], path[..., -1:]], axis=-1)
            least, jump = (
                xp.min(path, axis=-1, keepdims=True),
                jumps[:, min(at + (order.step < 0), length - 1), :, None],
            )
            path = costs[:, at, ...] + xp.minimum(
                xp.minimum(path, xp.minimum(lower, higher) + step) - least, jump
            )
            total[:, at, ...] = total[:, at, ...] + path
    return total


@op("disparity")
def match_codes(left: Array, right: Array, levels: int, penalties: tuple[int, int, int, int]) -> Array:
    """The left's disparities over four paths, or UNKNOWN where the right's differ from them by over one."""
    xp, width = namespace(left, right), left.shape[2]
    step, jump, at_edge, beyond = penalties
    costs = _matching_costs(left, right, levels, beyond)
    across, down = (xp.astype(jump - (left >> bit & 1) * (jump - at_edge), xp.uint8) for bit in (24, 25))
    total = _both_directions(costs, down, step)
    total += xp.moveaxis(_both_directions(xp.moveaxis(costs, 2, 1), across.mT, step), 1, 2)

    best = xp.argmin(total, axis=-1)
    keys = xp.full(left.shape, 2**30, dtype=xp.int32, device=device(left))
    for level in range(min(levels, width)):
        rivals = xp.astype(total[..., level:, level], xp.int32) * _MAX_LEVELS + level
        keys[..., : width - level] = xp.minimum(keys[..., : width - level], rivals)
    landed = xp.arange(width, device=device(left)) - best
    back = xp.take_along_axis(keys, xp.maximum(landed, 0), axis=2) % _MAX_LEVELS
    agreed = (landed >= 0) & (xp.abs(back - best) <= 1) & (left >> 26 == 0)

    around = clamp(best[..., None] + xp.arange(-1, 2, device=device(left)), 0, levels - 1)
    before, here, after = xp.unstack(xp.astype(xp.take_along_axis(total, around, axis=-1), xp.int64), axis=-1)
    # The vertex of a V through the three costs. Most paths paid a step for the two beside the best.
    rise = xp.maximum(xp.maximum(before, after) - here - 3 * step, xp.maximum(xp.abs(before - after), 8))
    part = (16 * (before - after) + 17 * rise) // (2 * rise) - 8
    part = xp.where((best > 0) & (best < levels - 1), part, 0)
    return xp.astype(xp.where(agreed, 16 * best + part, UNKNOWN), xp.uint16)


@op("disparity")
def drop_speckles(values: Array, min_agreeing: int, spacing: int, tolerance: int) -> Array:
    """UNKNOWN for the disparities that too few of a sparse 5×5 window agree with."""
    xp, margin = namespace(values), 2 * spacing
    padded = extend(xp.astype(values, xp.int32), (margin, margin), (margin, margin), "nearest")
    own = shifted(padded, margin, 0, 0)
    steps = range(-margin, margin + 1, spacing)
    agreeing = sum(
        xp.astype(xp.abs(shifted(padded, margin, y, x) - own) <= tolerance, xp.uint8)
        for y in steps
        for x in steps
    )
    return xp.where(agreeing > min_agreeing, values, UNKNOWN)


@op("disparity")
def shared_bits(left: Array, right: Array, values: Array, highest: int) -> Array:
    """Ten times the bits of 24 that each code shares with its match, as uint8; chance, 120, without one.

    The `highest` level is no match unless the one beyond it is worse.
    """
    xp = namespace(left, right, values)
    level = (xp.astype(values, xp.int64) + 8) // 16
    landed = xp.arange(left.shape[2], device=device(left)) - level
    here, beyond = (
        _differing_bits(left, xp.take_along_axis(right, xp.maximum(landed - step, 0), axis=2))
        for step in (0, 1)
    )
    return xp.where((values != UNKNOWN) & ((level < highest) | (here < beyond)), 240 - 10 * here, 120)


@op("disparity")
def fill_from_background(values: Array) -> Array:
    """UNKNOWN becomes the lesser of the nearest disparities on either side in its row, or 0 with none."""
    xp, width = namespace(values), values.shape[2]
    before, after, distance = values, values, 1
    while distance < width:
        nothing = xp.full_like(values[..., :distance], UNKNOWN)
        before = xp.where(before == UNKNOWN, xp.concat([nothing, before[..., :-distance]], axis=2), before)
        after = xp.where(after == UNKNOWN, xp.concat([after[..., distance:], nothing], axis=2), after)
        distance *= 2
    filled = xp.minimum(before, after)
    return xp.where(filled == UNKNOWN, 0, filled)


@op("disparity")
def clean_matches(
    left: Array, right: Array, matches: Array, highest: int, support: tuple[int, int, int]
) -> tuple[Array, Array, Array]:
    """The matches that are no speckles, the same with their gaps filled, and their `shared_bits`."""
    kept = drop_speckles(matches, *support)
    return kept, fill_from_background(kept), shared_bits(left, right, kept, highest)


@op("disparity")
def grade_evidence(
    planes: Array, span: Array, smoothed: Array, kept: Array, evidence: Array, chance: int, enough: int
) -> tuple[Array, Array, Array]:
    """The fields of `Disparity`. Confidence rises with the `evidence`, from `chance` to ½ at `enough`."""
    xp = namespace(planes)
    values = xp.astype(smoothed, xp.float32)
    values *= 1 / 16
    matched = (kept != UNKNOWN) & (span > 0)[:, None, None]  # a blank image matches anything
    evidence = xp.where(matched, evidence, chance)
    confidence = xp.astype(clamp(evidence, chance, 2 * enough - chance) - chance, xp.float32)
    confidence *= 0.5 / (enough - chance)
    return xp.where(xp.isfinite(planes), values, xp.nan), evidence > enough, confidence


@op("disparity")
def rate_matches(
    planes: Array,
    span: Array,
    smoothed: Array,
    kept: Array,
    shared: Array,
    window: int,
    chance: int,
    enough: int,
) -> tuple[Array, Array, Array]:
    """`grade_evidence` by the mean of `shared` in a window."""
    return grade_evidence(
        planes, span, smoothed, kept, box(shared, window, channel_axis=None), chance, enough
    )


@public
def disparity(
    left: ArrayLike,
    right: ArrayLike,
    *,
    max_disparity: int | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Disparity:
    """Match every pixel of a rectified stereo pair, to a sixteenth of a pixel, by semi-global matching.

    Parameters
    ----------
    left, right : array, shape (..., H, W) or (..., H, W, C)
        The pair, with corresponding points in the same row. Their brightness need not agree.
    max_disparity : int, optional
        The largest to try, at most 1023. By default a fifth of the width or a little more, up to 255. Things
        nearer than that are not `valid`.

    Returns
    -------
    found : Disparity
        The disparities of the left image, and how sure they are.

    Examples
    --------
    >>> import numpy
    >>> scene = numpy.random.default_rng(0).random((20, 60))
    >>> float(numpy.median(disparity(scene[:, :50], scene[:, 4:54]).values))
    4.0
    """
    first, layout, _ = gray_planes(left, channel_axis, has_alpha, name="left", centered=True)
    second, other, _ = gray_planes(right, channel_axis, has_alpha, name="right", centered=True)
    namespace(first, second)  # refuses mixed devices
    width = first.shape[2]
    sizes = (*layout.batch, *first.shape[1:]), (*other.batch, *second.shape[1:])
    if sizes[0] != sizes[1]:
        raise ValueError(f"left and right must have one size, got {sizes[0]} and {sizes[1]}")
    if max_disparity is None:
        max_disparity = min(32 * (width // 160) + 31, 255)
    levels = min(integer(max_disparity, "max_disparity", least=1, most=_MAX_LEVELS - 1) + 1, width)

    spans = measure_contrast(first).span, measure_contrast(second).span
    codes = census_pair(first, second, spans, _BLUR, _NOISE, _TIE, _EDGE)
    matches = match_codes(*codes, levels, _PENALTIES)
    kept, filled, shared = clean_matches(*codes, matches, levels - 1, _SUPPORT)
    smoothed = median(filled, 5, channel_axis=None)
    fields = rate_matches(first, spans[1], smoothed, kept, shared, _EVIDENCE_WINDOW, _CHANCE, _ENOUGH)
    return Disparity(*map(layout.unbatch, fields))
