"""The kernel that labels a volume: that of images, with links to the slice before."""

from numpy.typing import NDArray

from xpcv.backend.cpu.regions.label import linked_components


def label_voxels(values: NDArray, reach: int) -> NDArray:
    faces = (0, -1, min(reach, 1)), (1, 0, min(reach, 1))
    return linked_components(values, (*faces, (1, -1, reach - 1), (1, 1, reach - 1)) if reach else faces)
