"""Clustering of (N, D) points."""

from xpcv.cluster._agglomerative import Hierarchy, agglomerative
from xpcv.cluster._kmeans import Clusters, kmeans
from xpcv.cluster._mean_shift import mean_shift

__all__ = ["Clusters", "Hierarchy", "agglomerative", "kmeans", "mean_shift"]
