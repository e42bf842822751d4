"""Pictures of optical flow."""

import math
from typing import Any

from xpcv.backend.arrays import Array, namespace
from xpcv.backend.checks import number
from xpcv.backend.dtypes import cast
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.color.spaces import convert_channels


@public
def flow(flow: Any, *, max_speed: float | None = None) -> Array:
    """(..., H, W, 2) flow on the colour wheel: red is right, yellow-green down, cyan left and violet up.

    Rest is white, and unknown flow black. Colours are full at `max_speed`, in pixels: by default the speed
    that one pixel in a thousand passes, so that a few wild vectors do not bleach the rest.

    >>> flow([[(2, 0), (0, 0), (-1, 0)]]).tolist()
    [[[255, 0, 0], [255, 255, 255], [128, 255, 255]]]
    """
    stack, layout = as_stack(flow, -1, "flow")
    if stack.shape[3] != 2:
        raise ValueError(f"flow must have shape (..., H, W, 2), got {stack.shape[3]} channels")
    xp = namespace(stack)
    vectors = xp.astype(stack, xp.float32)
    known = xp.all(xp.abs(vectors) < 1e9, axis=3)
    u, v = (xp.where(known, each, 0.0) for each in xp.unstack(vectors, axis=3))
    speed = xp.hypot(u, v)
    if max_speed is None:
        ordered = xp.sort(xp.reshape(speed, (speed.shape[0], -1)), axis=1, stable=False)
        full = xp.maximum(ordered[:, -1 - ordered.shape[1] // 1000], ordered[:, -1] / 100)[:, None, None]
        full = xp.maximum(full, 1e-20)
    else:
        full = number(max_speed, "max_speed", above=0)
    hsv = xp.atan2(v, u) / (2 * math.pi), xp.minimum(speed / full, 1.0), xp.astype(known, xp.float32)
    return layout.unbatch(cast(255 * xp.stack(convert_channels(hsv, "hsv", "rgb"), axis=3), xp.uint8))
