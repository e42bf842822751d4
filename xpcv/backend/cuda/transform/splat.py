"""The launcher that spreads pixels back over a warp's source."""

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.borders import INDEX_BORDERS
from xpcv.backend.cuda.common.launcher import blocks, launch


def splat_projected(
    stack: Array, backward: Array, shape: tuple[int, int], border: str, limits: tuple[float, ...]
) -> Array:
    (count, rows, columns, channels), edge, far = stack.shape, -0.5 - limits[0], limits[1]
    sums = namespace(stack).zeros((count, *shape, channels), dtype=stack.dtype, device=device(stack))
    bounds = (
        (edge, edge, shape[1] + edge, shape[0] + edge) if border == "constant" else (-far, -far, far, far)
    )
    fold = INDEX_BORDERS.index("nearest" if border == "constant" else border)
    arguments = stack, rows, columns, channels, backward, backward.shape[0] == 1, sums, *shape, fold, bounds
    launch("transform.splat.splat_pixels", count * blocks(rows, 8) * blocks(columns, 32), (32, 8), *arguments)
    return sums
