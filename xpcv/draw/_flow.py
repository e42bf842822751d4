"""Drawing optical flow."""

import math

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import number
from xpcv.backend.dtypes import cast
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.primitives import chunks, kth_greatest
from xpcv.color._convert import from_hsv


@public
def flow(flow: ArrayLike, *, max_speed: float | None = None) -> Array:
    """Draw optical flow on the colour wheel: red is right, yellow-green down, cyan left and violet up.

    Parameters
    ----------
    flow : array, shape (..., H, W, 2)
        The flow as (u, v).
    max_speed : float, optional
        The speed, in pixels, that gets the full colour. By default it is the speed that one pixel in a
        thousand passes, so that a few wild vectors do not bleach the rest.

    Returns
    -------
    drawn : uint8 array, shape (..., H, W, 3)
        White where nothing moves, and black where the flow is unknown.

    Examples
    --------
    >>> flow([[(2, 0), (0, 0), (-1, 0)]]).tolist()
    [[[255, 0, 0], [255, 255, 255], [128, 255, 255]]]
    """
    stack, layout = as_stack(flow, -1, False, "flow")
    if stack.shape[3] != 2:
        raise ValueError(f"flow must have shape (..., H, W, 2), got {stack.shape[3]} channels")
    xp, (count, height, width, _) = namespace(stack), stack.shape
    vectors = xp.astype(stack, xp.float32, copy=False)
    u, v = vectors[..., 0], vectors[..., 1]
    speed = xp.sqrt(u * u + v * v)
    known = speed < 1e9
    speed = xp.where(known, speed, 0.0)
    if max_speed is None:
        speeds = xp.reshape(speed, (count, -1))
        full = xp.maximum(kth_greatest(speeds, height * width // 1000), xp.max(speeds, axis=1) / 100)
        speed /= xp.maximum(full, 1e-20)[:, None, None]
    else:
        speed /= number(max_speed, "max_speed", above=0)
    drawn = xp.empty((count, height, width, 3), dtype=xp.uint8, device=device(stack))
    for rows in chunks(height, count * width, 2**20):
        band = slice(None), rows, ...
        hue = xp.where(known[band], xp.atan2(v[band], u[band]), 0.0) / (2 * math.pi)
        colors = from_hsv(hue, xp.minimum(speed[band], 1.0), xp.astype(known[band], xp.float32))
        drawn[band] = cast(colors, xp.uint8)
    return layout.unbatch(drawn)
