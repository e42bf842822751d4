"""Thinning the modes that mean shift has found."""

import numpy as np


def keep_apart(points: np.ndarray, radius: float) -> np.ndarray:
    """The indices of the points that have no earlier, kept point within `radius`."""
    from scipy.spatial import KDTree

    tree, free, kept = KDTree(points), np.ones(len(points), bool), []
    for index, point in enumerate(points):
        if free[index]:
            kept.append(index)
            free[tree.query_ball_point(point, radius)] = False
    return np.array(kept)
