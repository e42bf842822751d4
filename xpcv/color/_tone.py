"""Tone curves: stretching, equalising, gamma, and matching another image's histogram."""

import functools
from collections.abc import Callable, Sequence
from typing import Literal, Self

from xpcv._typing import Array, ArrayLike, ChannelAxis, DType, HasAlpha, ValueRange
from xpcv.backend.alpha import alpha_flags, find_alpha, may_be_alpha, opaque_pixels
from xpcv.backend.arrays import device, dtype_name, is_host, like, namespace
from xpcv.backend.checks import number, pair
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, clamp, finite, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import Layout, as_stack
from xpcv.backend.primitives import gather, kth_greatest, true_positions
from xpcv.color._histogram import count_bins
from xpcv.color._ranges import absolute_range, to_unit

_TABLE_SIZES = {"uint8": 2**8, "uint16": 2**16}
_MAX_COUNTS = 2**20


@op("tone")
def look_up(pixels: Array, tables: Array) -> Array:
    """A uint8 or uint16 stack through (B or 1, values) tables: one for each image, or one for all."""
    xp, (count, size) = namespace(pixels, tables), tables.shape
    places = xp.astype(pixels, xp.int32)
    if count > 1:
        places += xp.arange(0, count * size, size, dtype=xp.int32, device=device(pixels))[:, None, None, None]
    return gather(xp.reshape(tables, (-1,)), places)


@op("tone")
def count_values(pixels: Array) -> Array:
    """The (B, values) int64 counts in each image of a uint8 or uint16 stack, over all its channels."""
    count, height, width, channels = pixels.shape
    rows = namespace(pixels).reshape(pixels, (count, height, width * channels, 1))
    return count_bins(rows, None, _TABLE_SIZES[dtype_name(pixels.dtype)], rows.shape[1:3])[:, 0, 0, 0, :]


@op("tone")
def equalizing_tables(counts: Array, black: float, white: float, dtype: DType) -> Array:
    """From `count_values`, the tables that spread them evenly. One value alone stays as it is."""
    xp = namespace(counts)
    running = xp.cumulative_sum(counts, axis=1)
    darkest = xp.min(xp.where(running > 0, running, running[:, -1:]), axis=1, keepdims=True)
    above = xp.astype(running - darkest, xp.float64)
    values = xp.arange(counts.shape[1], dtype=xp.float64, device=device(counts))
    return cast(xp.where(above[:, -1:] > 0, black + above * (white - black) / above[:, -1:], values), dtype)


@op("tone")
def stretching_tables(
    counts: Array, fractions: tuple[float, float], black: float, white: float, dtype: DType
) -> Array:
    """From `count_values`, the tables of `stretch`."""
    xp = namespace(counts)
    running = xp.cumulative_sum(xp.astype(counts, xp.float64), axis=1)
    ranks = xp.round(like([*fractions, 0, 1], running)[:, None, None] * (running[:, -1:] - 1))
    ends = xp.astype(xp.count_nonzero(running <= ranks, axis=2, keepdims=True), xp.float64)
    values = xp.arange(counts.shape[1], dtype=xp.float64, device=device(counts))
    return cast(stretch_values(values, ends, black, white), dtype)


@op("tone")
def stretch_values(values: Array, ends: Array, black: float, white: float) -> Array:
    """Floats, on the line through the first two of four `ends`, or the other two if those are equal.

    Those that are not finite stay as they are, as all do if the ends are all equal. Each end may be an array.
    """
    xp = namespace(values, ends)
    low, high = xp.unstack(
        xp.astype(xp.where(ends[1, ...] > ends[0, ...], ends[:2, ...], ends[2:, ...]), values.dtype)
    )
    line = black + (white - black) * clamp((values - low) / (high - low), 0.0, 1.0)
    return xp.where((high > low) & xp.isfinite(values), line, values)


@op("tone")
def search_table(table: Array, values: Array, side: Literal["left", "right"]) -> Array:
    """`searchsorted` of floats of any shape, in an ascending float64 table that may end in infinities."""
    xp = namespace(table, values)
    return xp.searchsorted(table, xp.astype(values, xp.float64, copy=False), side=side)


def _known_values(colors: Array, shown: Array | None) -> tuple[Array, Array]:
    """(1, H, W, C) colours as flat floats, and which of them count."""
    xp, values = namespace(colors), cast(colors, working_dtype(colors))
    known = xp.isfinite(values) if shown is None else xp.isfinite(values) & shown[..., None]
    return xp.reshape(values, (-1,)), xp.reshape(known, (-1,))


class _Distribution:
    """Ascending `values`, and how many pixels lie up to each."""

    def __init__(self, values: Array, running: Array) -> None:
        self.values, self.running, self.total = values, running, running[-1:]

    @classmethod
    def of_counts(cls, counts: Array, values: Array | None = None) -> Self:
        xp = namespace(counts)
        if values is None:
            values = xp.arange(counts.shape[0], dtype=xp.float64, device=device(counts))
        return cls(values, xp.cumulative_sum(xp.astype(counts, xp.float64), include_initial=True))

    @classmethod
    def of(cls, colors: Array, shown: Array | None) -> Self:
        """That of the known pixels of (1, H, W, C) colours."""
        if _is_counted(colors, shown):
            return cls.of_counts(count_values(colors)[0, :])
        xp, (values, known) = namespace(colors), _known_values(colors, shown)
        if is_host(values) and xp.any(known):  # where listing each value once costs no wait
            values = xp.sort(values if xp.all(known) else values[known], stable=False)
            running = true_positions(xp.concat([[True], values[1:] != values[:-1], [True]]))
            return cls(xp.astype(gather(values, running[:-1]), xp.float64), xp.astype(running, xp.float64))
        values = xp.sort(xp.where(known, values, xp.inf), stable=False)
        return cls.of_counts(xp.isfinite(values), xp.astype(values, xp.float64))

    def place(self, values: Array, side: Literal["left", "right"] = "right") -> Array:
        """How many of its own lie up to each value, or with "left" below it."""
        return search_table(self.values, values, side)

    def count(self, values: Array, side: Literal["left", "right"] = "right") -> Array:
        """As `place`, in pixels."""
        return gather(self.running, self.place(values, side))

    def value(self, ranks: Array) -> Array:
        """That of the pixel which so many others come before."""
        xp = namespace(ranks)
        ranks = clamp(finite(ranks), 0.0, self.total - 1)
        return gather(self.values, xp.maximum(search_table(self.running, ranks, "right") - 1, 0))

    def quantiles(self, fractions: Sequence[float]) -> Array:
        return self.value(namespace(self.values).round(like(fractions, self.values) * (self.total - 1)))


def _quantiles(colors: Array, shown: Array | None, fractions: Sequence[float]) -> Array:
    """A CPU selects a few values sooner than it sorts all."""
    xp = namespace(colors)
    if is_host(colors):
        values, known = _known_values(colors, shown)
        values = values if xp.all(known) else values[known]
        if size := values.shape[0]:
            extremes = {0: xp.min, 1: xp.max}
            return xp.stack(
                [
                    extremes[int(each)](values)
                    if each in extremes
                    else kth_greatest(values[None, :], size - 1 - round(each * (size - 1)))[0]
                    for each in fractions
                ]
            )
    return _Distribution.of(colors, shown).quantiles(fractions)


def _is_counted(colors: Array, shown: Array | None) -> bool:
    return shown is None and dtype_name(colors.dtype) in _TABLE_SIZES


def _apply(curve: Callable[[Array], Array], colors: Array) -> Array:
    """Few kinds of value go through a table. Those that are not finite stay as they are."""
    xp = namespace(colors)
    if size := _TABLE_SIZES.get(dtype_name(colors.dtype)):
        table = cast(curve(xp.arange(size, dtype=xp.float64, device=device(colors))), colors.dtype)
        return look_up(colors, table[None, :])
    values = xp.astype(colors, working_dtype(colors), copy=False)
    return cast(xp.where(xp.isfinite(values), curve(values), values), colors.dtype)


def _colors_and_shown(stack: Array, has_alpha: HasAlpha) -> tuple[Array, Array | None]:
    return (stack[..., :-1], opaque_pixels(stack, True)) if find_alpha(stack, has_alpha) else (stack, None)


def _tables_at_once(stack: Array) -> int:
    """How many images can be counted together. Those of other dtypes are sorted, one by one."""
    return _MAX_COUNTS // _TABLE_SIZES.get(dtype_name(stack.dtype), _MAX_COUNTS)


def retone(
    change: Callable[[Array, Array | None], Array],
    stack: Array,
    layout: Layout,
    *,
    wait: bool = False,
    batch: int = 1,
) -> Array:
    """`change(colors, shown)` on stacks of `batch` images, or of one if there may be alpha.

    Alpha stays, and says which pixels show. On a device nobody yet knows whether the last channel is
    alpha, so both results are made, unless `wait`.
    """
    xp, results = namespace(stack), []
    batch = 1 if may_be_alpha(stack.shape[3], stack.dtype, layout.has_alpha) else batch
    for index in range(0, stack.shape[0], batch):
        one = stack[index : min(index + batch, stack.shape[0]), ...]
        unknown = (
            not (wait or is_host(one))
            and layout.has_alpha == "auto"
            and may_be_alpha(one.shape[3], one.dtype, "auto")
        )
        colors, shown = _colors_and_shown(one, True if unknown else layout.has_alpha)
        changed = change(colors, shown)
        changed = changed if colors is one else xp.concat([changed, one[..., -1:]], axis=3)
        results.append(xp.where(alpha_flags(one, "auto"), changed, change(one, None)) if unknown else changed)
    return layout.restore(xp.concat(results) if len(results) > 1 else results[0], layout.dtype)


@public
def stretch(
    image: ArrayLike,
    *,
    percentiles: Sequence[float] = (1, 99),
    value_range: ValueRange = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Stretch values linearly, so that two percentiles become black and white. All channels share one line.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    percentiles : (float, float)
        From 0 to 100. If they are equal in the image, as for a speck on black, its extremes are used.

    Returns
    -------
    stretched : array
        Same shape and dtype as `image`.
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    dark, bright = pair(percentiles, "percentiles")
    dark = number(dark, "percentiles", least=0)
    bright = number(bright, "the second of percentiles", above=dark, most=100)

    def change(colors: Array, shown: Array | None) -> Array:
        fractions, ends = (dark / 100, bright / 100), absolute_range(colors, value_range)
        if _is_counted(colors, shown):
            return look_up(colors, stretching_tables(count_values(colors), fractions, *ends, colors.dtype))
        values = namespace(colors).astype(colors, working_dtype(colors), copy=False)
        return cast(
            stretch_values(values, _quantiles(colors, shown, [*fractions, 0, 1]), *ends), colors.dtype
        )

    return retone(change, stack, layout, batch=_tables_at_once(stack))


@public
def equalize(
    image: ArrayLike,
    *,
    value_range: ValueRange = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Spread values evenly from black to white. All channels share one curve, so greys stay grey.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.

    Returns
    -------
    equalized : array
        Same shape and dtype as `image`.
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    xp = namespace(stack)

    def change(colors: Array, shown: Array | None) -> Array:
        black, white = absolute_range(colors, value_range)
        if _is_counted(colors, shown):
            return look_up(colors, equalizing_tables(count_values(colors), black, white, colors.dtype))
        pixels = _Distribution.of(colors, shown)
        darkest = pixels.count(pixels.value(0 * pixels.total))
        rest = pixels.total - darkest
        return _apply(
            lambda values: xp.where(
                rest > 0, black + (pixels.count(values) - darkest) * (white - black) / rest, values
            ),
            colors,
        )

    return retone(change, stack, layout, batch=_tables_at_once(stack))


@public
def gamma(
    image: ArrayLike,
    gamma: float,
    *,
    value_range: ValueRange = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Raise values to a power, with black as 0 and white as 1. Those below black stay as they are.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    gamma : float
        The power. Below 1 brightens, and above 1 darkens.

    Returns
    -------
    adjusted : array
        Same shape and dtype as `image`.
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    xp, power = namespace(stack), number(gamma, "gamma", above=0)

    def change(colors: Array, shown: Array | None) -> Array:
        black, white = absolute_range(colors, value_range)
        return _apply(
            lambda values: xp.where(
                values > black,
                black + (white - black) * ((values - black) / (white - black)) ** power,
                values,
            ),
            colors,
        )

    return retone(change, stack, layout, batch=stack.shape[0])


@op("tone")
def values_at_ranks(ranks: Array, values: Array, running: Array) -> Array:
    """Those of a `_Distribution` at ascending `ranks`, interpolated between its distinct values."""
    target = _Distribution(values, running)
    upper = target.value(namespace(ranks).ceil(ranks) - 1)
    below, up_to = target.count(upper, "left"), target.count(upper)
    lower = target.value(below - 1)
    return lower + (upper - lower) * (ranks - below) / (up_to - below)


def _matched(source: _Distribution, target: _Distribution, values: Array) -> Array:
    """The target's value at each value's quantile."""
    ranks = source.running * target.total / source.total
    return gather(values_at_ranks(ranks, target.values, target.running), source.place(values))


@public
def match_histogram(
    image: ArrayLike,
    reference: ArrayLike,
    *,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Give each channel of an image the distribution of values that it has in a reference.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    reference : array, shape (H', W') or (H', W', C)
        One image of any size with the same colour channels. In another dtype, white is matched to white.

    Returns
    -------
    matched : array
        Same shape and dtype as `image`.
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    model, _ = as_stack(reference, channel_axis, has_alpha, "reference")
    xp = namespace(stack, model)
    if model.shape[0] != 1:
        raise ValueError(f"reference must be one image, got {model.shape[0]}")
    model, model_shown = _colors_and_shown(model, has_alpha)
    if model.dtype != stack.dtype:
        model = to_unit(model) * absolute_range(stack, None)[1]
    targets = [_Distribution.of(plane[..., None], model_shown) for plane in xp.unstack(model, axis=3)]

    def change(colors: Array, shown: Array | None) -> Array:
        if colors.shape[3] != len(targets):
            raise ValueError(
                f"reference must have the image's {colors.shape[3]} channels, got {len(targets)}"
            )
        planes = [xp.asarray(plane[..., None], copy=True) for plane in xp.unstack(colors, axis=3)]
        return xp.concat(
            [
                _apply(functools.partial(_matched, _Distribution.of(plane, shown), target), plane)
                for plane, target in zip(planes, targets, strict=True)
            ],
            axis=3,
        )

    return retone(change, stack, layout, wait=True)
