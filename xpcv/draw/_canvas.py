"""The image to draw on, and the colours that tell things apart."""

import colorsys
import functools
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, Tree, ValueRange
from xpcv.backend.arrays import is_array, namespace
from xpcv.backend.dtypes import cast
from xpcv.backend.images import Layout, as_stack
from xpcv.color._gray import luminance
from xpcv.color._ranges import to_opaque_bytes

T = TypeVar("T")

_PALETTE_SIZE = 1024


def as_canvases(
    image: ArrayLike,
    value_range: ValueRange,
    channel_axis: ChannelAxis,
    has_alpha: HasAlpha,
    name: str = "image",
) -> tuple[Array, Layout]:
    """A caller's image as opaque (B, H, W, 1 or 3) uint8. It may share the caller's memory."""
    stack, layout = as_stack(image, channel_axis, has_alpha, name)
    if stack.shape[3] > 4:
        stack = cast(luminance(stack), stack.dtype)[..., None]
    return to_opaque_bytes(stack, value_range, has_alpha), layout


def draw_each(
    paint: Callable[[Array, T], Array],
    image: ArrayLike,
    found: object,
    value_range: ValueRange,
    channel_axis: ChannelAxis,
    has_alpha: HasAlpha,
) -> Array:
    """`paint(canvas, found)`, which returns a new RGB image, for one image or each of a batch."""
    canvases, layout = as_canvases(image, value_range, channel_axis, has_alpha)
    results: list[Tree] = [found]
    for size in layout.batch:
        counts = [each.shape[0] if is_array(each) else len(each) for each in results]
        if any(count != size for count in counts):
            raise ValueError(f"a batch of {size} images needs one result for each, got {counts[0]}")
        results = [each[i, ...] if is_array(each) else each[i] for each in results for i in range(size)]
    drawn = [paint(canvases[i, ...], each) for i, each in enumerate(results)]
    return layout.unbatch(namespace(canvases).stack(drawn) if len(drawn) > 1 else drawn[0][None, ...])


@functools.cache
def palette() -> NDArray[np.float32]:
    """Bright RGB colours in 0–255. Irrational steps in hue, saturation and value keep neighbours distinct."""
    steps = np.arange(_PALETTE_SIZE)[:, None] * (0.618034, 0.414214, 0.732051) % 1
    colors = [colorsys.hsv_to_rgb(h, 0.95 - 0.35 * s, 1 - 0.25 * v) for h, s, v in steps.tolist()]
    return np.array(colors, np.float32) * np.float32(255)


def distinct_colors(indices: NDArray[np.int64]) -> NDArray[np.float32]:
    return palette()[indices % _PALETTE_SIZE]
