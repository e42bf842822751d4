"""The launcher for hysteresis, which uses the union-find of labelling."""

import math

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty, launch_each
from xpcv.backend.cuda.regions.label import join_pixels


def link_edges(candidates: Array) -> Array:
    out, total = empty(candidates.shape, "bool", candidates), math.prod(candidates.shape)
    parents = join_pixels(candidates, corners=True, hysteresis=True)
    launch_each("regions.label.keep_strong", total, candidates, parents, out, total, total // out.shape[0])
    return out
