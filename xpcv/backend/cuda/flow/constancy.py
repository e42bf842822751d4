"""The launcher for the data terms, which both kinds of dense flow use."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def linearize(
    first: Array, second: Array, flow: Array, constancy: tuple[float, ...], *, whole: bool
) -> tuple[Array, Array]:
    """The `data_terms` of a step, or of the `whole` flow; and the flow, enlarged to the frames' size."""
    count, height, width = first.shape
    terms = empty((count, 5, height, width), "float32", first)
    resized = (
        None if flow.shape[2:] == (height, width) else empty((count, 2, height, width), "float32", first)
    )
    arguments = first, second, flow, terms, resized, *flow.shape[2:], height, width, constancy, whole
    launch("flow.constancy.linearize_tiles", count * blocks(height, 32) * blocks(width, 32), 256, *arguments)
    return terms, flow if resized is None else resized
