"""The launcher that normalises a detector's HOG cells."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty, launch_each


def place_features(
    faint: Array,
    cell: int,
    histograms: list[Array],
    corners: list[tuple[int, int]],
    shape: tuple[int, int],
    clip: float,
) -> Array:
    plane = empty((*shape, 32), "float32", faint)
    launch_each("detect.pyramid.clear_plane", plane.size, plane, plane.size)
    for cells, (top, left) in zip(histograms, corners, strict=True):
        rows, columns, _ = cells.shape
        place = top * shape[1] + left, shape[1], rows, columns
        launch_each(
            "detect.pyramid.normalize_cells", 32 * rows * columns, cells, plane, *place, faint, cell**2, clip
        )
    return plane
