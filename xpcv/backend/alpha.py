"""The rule for what is alpha, and the ops that apply it without making the host wait for a device.

The evidence is a survey of each row, so rows and tiles merge by being put together.
"""

from typing import TypeVar

from xpcv._typing import Array, DType, HasAlpha
from xpcv.backend.arrays import is_host, like, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, is_float, working_dtype

# Of the pixels that show at all, one in this many at least is fully opaque.
_ONE_IN = 5
_INF = float("inf")
Planes = TypeVar("Planes", Array, None)


class KnownAlpha:
    """What a tile is told in place of `has_alpha`: the whole image has alpha, with this greatest value."""

    def __init__(self, opaque: float) -> None:
        self.opaque = opaque


def may_be_alpha(channels: int, dtype: DType, has_alpha: HasAlpha) -> bool:
    """All that can be told without looking. Two float channels are flow, or complex numbers."""
    if channels not in (2, 4):
        return False
    return channels == 4 or not is_float(dtype) if has_alpha == "auto" else bool(has_alpha)


def strictness(has_alpha: HasAlpha) -> int:
    """The ops' `one_in`, which is 0 if the caller says that there is alpha."""
    return _ONE_IN if has_alpha == "auto" else 0


@op("alpha")
def survey_rows(stack: Array) -> Array:
    """(B, H, 5) float64, of the finite values in each row.

    They are the last channel's least and greatest value, how many of its values are that greatest and how
    many are not zero, and the greatest value of the other channels.
    """
    xp = namespace(stack)
    values = xp.astype(stack, working_dtype(stack), copy=False)
    known = xp.isfinite(values)
    last, lowered = values[..., -1], xp.where(known, values, -_INF)
    least, top = xp.min(xp.where(known[..., -1], last, _INF), axis=2), xp.max(lowered[..., -1], axis=2)
    counts = (xp.count_nonzero(each & known[..., -1], axis=2) for each in (last == top[..., None], last != 0))
    columns = least, top, *counts, xp.max(lowered[..., :-1], axis=(2, 3))
    return xp.stack([xp.astype(column, xp.float64) for column in columns], axis=2)


def merge_rows(survey: Array) -> Array:
    """The (B, 1, 5) survey of each image, as if it were one row."""
    xp = namespace(survey)
    least, tops, held, nonzero, others = xp.unstack(survey, axis=2)
    top = xp.max(tops, axis=1)
    held = xp.sum(xp.where(tops == top[:, None], held, 0.0), axis=1)
    columns = xp.min(least, axis=1), top, held, xp.sum(nonzero, axis=1), xp.max(others, axis=1)
    return xp.stack(columns, axis=1)[:, None, :]


def judge(survey: Array, one_in: int) -> tuple[Array, Array]:
    """For each image, whether its last channel is alpha, and that channel's greatest value."""
    xp = namespace(survey)
    least, top, held, nonzero, others = xp.unstack(merge_rows(survey)[:, 0, :], axis=1)
    if not one_in:
        return xp.ones_like(top, dtype=xp.bool), top
    return (least >= 0) & (top > 0) & (others <= top) & (one_in * held >= nonzero), top


def survey_of(stack: Array, has_alpha: HasAlpha) -> Array:
    """`survey_rows`, or for a tile as much of the whole image's as is still needed."""
    if isinstance(has_alpha, KnownAlpha):
        return like([[[0.0, has_alpha.opaque, 1.0, 1.0, 0.0]]], stack, "float64")
    return survey_rows(stack)


def find_alpha(stack: Array, has_alpha: HasAlpha) -> bool:
    """Whether every image has alpha. It may wait for the device: it is for what shapes a result or a file."""
    if not may_be_alpha(stack.shape[3], stack.dtype, has_alpha):
        return False
    return has_alpha != "auto" or bool(namespace(stack).all(judge(survey_rows(stack), _ONE_IN)[0]))


def alpha_flags(stack: Array, has_alpha: HasAlpha) -> Array:
    """(B, 1, 1, 1) bool: which images have alpha, of a stack that `may_be_alpha`."""
    return judge(survey_of(stack, has_alpha), strictness(has_alpha))[0][:, None, None, None]


@op("alpha")
def shown_pixels(
    stack: Array, survey: Array | None, one_in: int, mask: Array | None, planes: Planes
) -> tuple[Array, Planes]:
    """The (B, H, W) pixels of `mask` that no alpha hides, and float32 `planes` with NaN at the rest."""
    xp = namespace(stack)
    shown = stack[..., -1] if stack.dtype == xp.bool else stack[..., -1] > 0
    if survey is not None:
        shown = shown | ~judge(survey, one_in)[0][:, None, None]
    shown = shown if mask is None else shown & mask
    return shown, planes if planes is None else xp.where(shown, planes, xp.nan)


def hide_transparent(
    stack: Array, has_alpha: HasAlpha, mask: Array | None, planes: Planes
) -> tuple[Array | None, Planes]:
    """`shown_pixels` for any stack. The pixels are None if all are known to count."""
    xp = namespace(stack)
    if may_be_alpha(stack.shape[3], stack.dtype, has_alpha):
        survey = survey_rows(stack) if has_alpha == "auto" else None
        if survey is None or not is_host(stack) or _hides_any(survey, is_float(stack.dtype)):
            return shown_pixels(stack, survey, _ONE_IN, mask, planes)
    return mask, planes if mask is None or planes is None else xp.where(mask, planes, xp.nan)


def _hides_any(survey: Array, may_be_missing: bool) -> bool:
    xp = namespace(survey)
    return bool(xp.any(judge(survey, _ONE_IN)[0] & (may_be_missing | (xp.min(survey[..., 0], axis=1) == 0))))


def opaque_pixels(stack: Array, has_alpha: HasAlpha, mask: Array | None = None) -> Array | None:
    """The (B, H, W) pixels of `mask` that are not transparent, or None if all are known to count."""
    return hide_transparent(stack, has_alpha, mask, None)[0]


@op("alpha")
def weigh_colors(stack: Array, keep: bool) -> Array:
    """Floats: the colours times the last channel, and that channel. `keep` puts the plain colours first."""
    xp = namespace(stack)
    values = xp.astype(stack, working_dtype(stack), copy=False)
    colors, alpha = values[..., :-1], values[..., -1:]
    return xp.concat([colors] * keep + [xp.where(alpha <= 0, 0.0, colors * alpha), alpha], axis=3)


@op("alpha")
def weigh_and_survey(stack: Array, keep: bool) -> tuple[Array, Array]:
    return weigh_colors(stack, keep), survey_rows(stack)


@op("alpha")
def unweigh_colors(
    weighted: Array,
    survey: Array,
    one_in: int,
    gain: float | Array,
    blank: tuple[float, ...],
    nearly: float,
    dtype: DType,
) -> Array:
    """An image from a filtered result of `weigh_colors`. Those without alpha take the plain colours.

    `gain` is the sum of the filter's weights if it averages: the colours are then divided by the filtered
    alpha, and are `blank` where there is none. If it is 0, they are divided by the opaque alpha.
    An average that is `nearly` opaque, or overshoots, becomes exactly so, and still looks like alpha.
    """
    xp, count = namespace(weighted), len(blank)
    present, top = (each[:, None, None, None] for each in judge(survey, one_in))
    colors, alpha = weighted[..., -1 - count : -1], weighted[..., -1:]
    averages = like(gain, weighted, weighted.dtype) > 0
    empty, top = averages & (alpha <= 0), xp.astype(xp.where(top > 0, top, 1.0), weighted.dtype)
    colors = xp.where(averages, colors / alpha * gain, colors / top)
    opaque = top * like(gain, weighted, weighted.dtype)
    opacity = xp.where(empty, 0.0, xp.where(averages & (alpha >= nearly * opaque), opaque, alpha))
    image = xp.concat([xp.where(empty, like(blank, weighted, weighted.dtype), colors), opacity], axis=3)
    if weighted.shape[3] > count + 1:
        image = xp.where(present, image, xp.concat([weighted[..., :count], alpha], axis=3))
    return cast(image, dtype)
