"""The kernel that drops small regions, on the runs of the labelling."""

from numpy.typing import NDArray

from xpcv.backend.cpu.regions.label import chosen_regions


def large_regions(planes: NDArray, min_area: int, connectivity: int) -> NDArray:
    return chosen_regions(planes, connectivity, False, min_area)
