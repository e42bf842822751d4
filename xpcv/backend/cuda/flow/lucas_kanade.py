"""Launchers for `flow._lucas_kanade`."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty
from xpcv.backend.cuda.flow.constancy import _over_pixels


def solve_windows(terms: Array, flow: Array, damping: float) -> Array:
    return _over_pixels(
        "flow.lucas_kanade.solve_pixels", (terms, flow), empty(flow.shape, "float32", flow), damping
    )
