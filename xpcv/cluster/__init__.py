"""Clustering of (N, D) points."""

from xpcv.cluster.centroids import Clusters, kmeans

__all__ = ["Clusters", "kmeans"]
