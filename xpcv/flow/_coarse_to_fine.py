"""Reading a pair of frames, and estimating flow from coarse to fine. Inside, flow is (B, 2, H, W)."""

from collections.abc import Callable

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.alpha import hide_transparent
from xpcv.backend.arrays import device, dtype_name, is_host, namespace
from xpcv.backend.checks import integer
from xpcv.backend.constants import table
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import working_dtype
from xpcv.backend.images import Layout, as_stack
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.filters._separable import blur_planes
from xpcv.transform._resize import resize_stack

_MIN_SIDE = 12
_FAR = 1e3  # a value so many contrasts off the scale is no brightness
_BLUR = 0.55  # central differences misjudge finer detail


def _check_units(first: Array, second: Array, has_alpha: HasAlpha) -> None:
    """Frames of two dtypes are often in two units, which would pass for motion."""
    xp = namespace(first)
    one, other = (
        float(xp.max(measure_contrast(gray_planes(each, -1, has_alpha)[0]).span)) for each in (first, second)
    )
    if max(one, other) > 3 * min(one, other) > 0:
        raise ValueError(
            f"a and b must be in the same units, got {dtype_name(first.dtype)} with a contrast of {one:.3g} "
            f"and {dtype_name(second.dtype)} with {other:.3g}"
        )


def read_pair(
    a: ArrayLike, b: ArrayLike, channel_axis: ChannelAxis, has_alpha: HasAlpha
) -> tuple[Array, Array, Layout]:
    """Both frames as (B, H, W) float32 luminance, NaN where transparent."""
    (first, layout), (second, other) = (
        as_stack(a, channel_axis, has_alpha, "a"),
        as_stack(b, channel_axis, has_alpha, "b"),
    )
    xp, height = namespace(first, second), first.shape[1]
    shape, other_shape = (*layout.batch, *first.shape[1:3]), (*other.batch, *second.shape[1:3])
    if shape != other_shape:
        raise ValueError(f"a and b must have the same shape, got {shape} and {other_shape}")
    if first.dtype != second.dtype:
        _check_units(first, second, has_alpha)
    layout = layout._replace(channel_axis=None)
    if working_dtype(first) == xp.float32 or first.shape[3] != second.shape[3]:
        return gray_planes(first, -1, has_alpha)[0], gray_planes(second, -1, has_alpha)[0], layout
    # As one image, so that the same offset comes off both.
    joined = xp.concat([xp.astype(each, xp.float64) for each in (first, second)], axis=1)
    both = gray_planes(joined, -1, False, centered=True)[0]
    first, second = (
        hide_transparent(stack, has_alpha, None, both[:, rows, :])[1]
        for stack, rows in ((first, slice(0, height)), (second, slice(height, None)))
    )
    return first, second, layout


def joint_span(first: Array, second: Array) -> Array:
    """The greater contrast, never 0, of each pair of planes."""
    return _greater_span((measure_contrast(first).span, measure_contrast(second).span))


def _greater_span(spans: tuple[Array, Array]) -> Array:
    xp = namespace(*spans)
    span = xp.maximum(*spans)
    return xp.where(span > 0, span, 1.0)


@op("coarse_to_fine")
def normalize_pair(first: Array, second: Array, low: Array, spans: tuple[Array, Array], far: float) -> Array:
    """Both frames, as (2B, H, W), less `low` and over the greater span. Values beyond ±`far` become NaN."""
    xp = namespace(first, second)
    pair = xp.stack([first, second])
    pair -= low[:, None, None]
    pair /= _greater_span(spans)[:, None, None]
    if not (is_host(pair) and -far < xp.min(pair) <= xp.max(pair) < far):
        pair = xp.where(xp.abs(pair) < far, pair, xp.nan)
    return xp.reshape(pair, (-1, *first.shape[1:]))


def _resize(planes: Array, shape: tuple[int, ...]) -> Array:
    xp = namespace(planes)
    resized = resize_stack(xp.reshape(planes, (-1, *planes.shape[-2:], 1)), shape)
    return xp.reshape(resized, (*planes.shape[:-2], *shape))


def resize_flow(flow: Array, shape: tuple[int, ...]) -> Array:
    if flow.shape[2:] == shape:
        return flow
    zoom = table((shape[1] / flow.shape[3], shape[0] / flow.shape[2]), "float32", flow)
    return _resize(flow * zoom[:, None, None], shape)


def _shapes(height: int, width: int, ratio: float, levels: int | None) -> list[tuple[int, int]]:
    shapes = [(height, width)]
    for level in range(1, 100 if levels is None else integer(levels, "levels", least=1, most=100)):
        shape = round(height * ratio**level), round(width * ratio**level)
        if min(shape) < (_MIN_SIDE if levels is None else 4):
            break
        shapes.append(shape)
    return shapes


def coarse_to_fine(
    first: Array,
    second: Array,
    refine: Callable[[Array, Array, Array], Array],
    *,
    ratio: float,
    levels: int | None,
    start: Array | None = None,
) -> Array:
    """Run `refine(first, second, flow)` on each level of a pyramid that shrinks by `ratio`, smallest first.

    It sees the frames slightly blurred, with a contrast of 1, and the flow at the last level's size.
    """
    xp, (count, height, width) = namespace(first), first.shape
    shapes, contrast = _shapes(height, width, ratio, levels), measure_contrast(first)
    pyramid = [
        normalize_pair(first, second, contrast.low, (contrast.span, measure_contrast(second).span), _FAR)
    ]
    for shape in shapes[1:]:
        pyramid.append(_resize(pyramid[-1], shape))
    if start is None:
        flow = xp.zeros((count, 2, *shapes[-1]), dtype=xp.float32, device=device(first))
    else:
        flow = resize_flow(start, shapes[-1])
    while pyramid:
        level = blur_planes(pyramid.pop(), _BLUR)
        flow = refine(level[:count, ...], level[count:, ...], flow)
    return flow


def to_vectors(flow: Array, layout: Layout) -> Array:
    xp = namespace(flow)
    return layout.unbatch(xp.stack(xp.unstack(flow, axis=1), axis=3))
