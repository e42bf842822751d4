"""Cutting one object out of a photo."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.arrays import as_array, device, namespace, to_numpy
from xpcv.backend.checks import number
from xpcv.backend.entry import public
from xpcv.backend.images import as_mask, as_stack
from xpcv.backend.primitives import on_host
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes


def _checked_box(box: ArrayLike, height: int, width: int) -> tuple[int, ...]:
    given = to_numpy(as_array(box, "box"))
    if given.shape != (4,):
        raise ValueError(f"box must be (x0, y0, x1, y1), got shape {given.shape}")
    x0, y0, x1, y1 = (
        min(max(round(number(end, "box")), 0), size)
        for end, size in zip(given, (width, height) * 2, strict=True)
    )
    if x0 >= x1 or y0 >= y1:
        raise ValueError(f"box must cover some of the {width}×{height} image, got {given.tolist()}")
    return x0, y0, x1, y1


@public
def grabcut(
    image: ArrayLike,
    box: ArrayLike | None = None,
    *,
    foreground: ArrayLike | None = None,
    background: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Cut an object out by its colours and edges, from a box or strokes (Rother, Kolmogorov and Blake 2004).

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    box : (x0, y0, x1, y1), optional
        Close around the object. Its middle is taken to be likelier object than its sides.
    foreground, background : bool array, shape (H, W) or (..., H, W), optional
        Pixels known to be the object, which may lie outside the box, and known not to be. Without a box,
        `foreground` is needed.

    Returns
    -------
    found : bool array, shape (..., H, W)
        The object. Missing pixels are false.
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    xp = namespace(stack)
    if box is None and foreground is None:
        raise ValueError("box or foreground must be given")
    ends = None if box is None else _checked_box(box, *stack.shape[1:3])
    inside, outside = (
        xp.zeros(stack.shape[:3], dtype=xp.bool, device=device(stack))
        if marks is None
        else as_mask(marks, stack, layout, name)
        for name, marks in (("foreground", foreground), ("background", background))
    )
    gray = gray_planes(image, channel_axis, has_alpha)[0]
    contrast, found = measure_contrast(gray), []
    for index in range(stack.shape[0]):
        planes = xp.astype(xp.moveaxis(stack[index, ...], 2, 0), xp.float32)
        planes = (planes - contrast.low[index]) / xp.where(
            contrast.span[index] > 0, contrast.span[index], 1.0
        )
        planes = xp.where(xp.isnan(gray[index, ...]), xp.nan, planes)
        found.append(
            on_host("segment.grabcut.cut_out", planes, inside[index, ...], outside[index, ...], ends)
        )
    return layout.unbatch(xp.stack(found))
