"""The launcher that labels a volume: the slices' forests are joined, and numbered as one tall image."""

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.cuda.common.launcher import launch_each
from xpcv.backend.cuda.regions.label import join_pixels, number_regions


def label_voxels(values: Array, reach: int) -> Array:
    xp, (depth, height, width) = namespace(values), values.shape
    parents, count = join_pixels(values, corners=reach > 0, hysteresis=False), depth * height * width
    launch_each("volume.label.offset_parents", count, values, parents, count, height * width)
    launch_each("volume.label.join_slices", count, values, parents, count, height, width, reach)
    tall = (xp.reshape(each, (1, -1, width)) for each in (values, parents))
    return xp.reshape(number_regions(*tall), values.shape)
