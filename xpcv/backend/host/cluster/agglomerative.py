"""The tree of merges, from SciPy."""

import numpy as np


def merge_tree(points: np.ndarray, linkage: str) -> np.ndarray:
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import pdist

    return np.asarray(hierarchy.linkage(pdist(points), linkage)) if len(points) > 1 else np.empty((0, 4))
