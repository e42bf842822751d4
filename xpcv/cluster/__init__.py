"""Clustering of (N, D) points."""

from xpcv.cluster.centroids import Clusters, kmeans
from xpcv.cluster.hierarchy import Hierarchy, agglomerative
from xpcv.cluster.modes import mean_shift

__all__ = ["Clusters", "Hierarchy", "agglomerative", "kmeans", "mean_shift"]
