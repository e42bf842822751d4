"""Launchers for dense flow."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def _over_pixels(kernel: str, inputs: tuple[Array | None, ...], out: Array, *extra: float) -> Array:
    height, width = out.shape[-2:]
    tiles = out.shape[0] * blocks(height, 8) * blocks(width, 32)
    launch(kernel, tiles, (32, 8), *inputs, out, height, width, *extra)
    return out


def pull_back(padded: Array, flow: Array) -> Array:
    return _over_pixels(
        "flow.constancy.pull_pixels", (padded, flow), empty((flow.shape[0], *flow.shape[2:]), "float32", flow)
    )


def data_terms(first: Array, warped: Array, constancy: Any, flow: Array | None) -> Array:
    out, (brightness, gradient, softness, floor) = (
        empty((first.shape[0], 5, *first.shape[1:]), "float32", first),
        constancy,
    )
    return _over_pixels(
        "flow.constancy.pose_terms", (first, warped, flow), out, brightness, gradient, softness**2, floor**2
    )
