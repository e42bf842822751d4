"""The sequential steps of clustering."""

import numpy as np


def merge_tree(points: np.ndarray, linkage: str) -> np.ndarray:
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import pdist

    return np.asarray(hierarchy.linkage(pdist(points), linkage)) if len(points) > 1 else np.empty((0, 4))


def keep_apart(points: np.ndarray, radius: float) -> np.ndarray:
    """The indices of the points that have no earlier, kept point within `radius`."""
    from scipy.spatial import KDTree

    tree, free, kept = KDTree(points), np.ones(len(points), bool), []
    for index, point in enumerate(points):
        if free[index]:
            kept.append(index)
            free[tree.query_ball_point(point, radius)] = False
    return np.array(kept)
