"""Finding a sheet of paper in a photo."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, PerImage
from xpcv.backend.alpha import find_alpha
from xpcv.backend.arrays import like, namespace
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.primitives import on_host
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import luminance
from xpcv.transform._resize import resize

_SIDE = 400  # pixels along the longer side of the image that is searched
_LEAST_STEP = 0.03  # of the contrast


@public
def find_page(
    image: ArrayLike, *, channel_axis: ChannelAxis = "auto", has_alpha: HasAlpha = "auto"
) -> PerImage[Array]:
    """Find the corners of a page: the largest quadrilateral whose four sides are all straight edges.

    The page must lie within the photo, and cover a twentieth of it.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.

    Returns
    -------
    corners : float64 array, shape (4, 2), or (0, 2) if there is no page
        Clockwise from the top left, as `rectify` takes them. A batch gives a list.
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    xp, (_, height, width, _) = namespace(stack), stack.shape
    shape = [max(1, round(side * min(1, _SIDE / max(height, width)))) for side in (height, width)]
    small = resize(stack, shape, dtype=xp.float32, channel_axis=-1, has_alpha=has_alpha)
    zoom, found = like([width / shape[1], height / shape[0]], small), []
    floors = _LEAST_STEP * measure_contrast(luminance(small)).span
    for index in range(small.shape[0]):
        colors = small[index : index + 1, ...]
        colors = colors[..., :-1] if find_alpha(stack[index : index + 1, ...], has_alpha) else colors
        corners = on_host(
            "transform.page.best_quadrilateral", xp.moveaxis(colors[0, ...], 2, 0), floors[index]
        )
        found.append((corners + 0.5) * zoom - 0.5)
    return layout.ragged(found)
