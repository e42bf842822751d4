"""Clusters of points, and three segmentations."""

import numpy as np
from pictures import sample, save

import xpcv

photo = sample("coffee.png")
found = (
    xpcv.segment.superpixels(photo, 200),
    xpcv.segment.felzenszwalb(photo, scale=500, min_area=300),
    xpcv.segment.by_clustering(photo, method="agglomerative", k=8, position_weight=0.7),
)
save("segments.jpg", *(xpcv.draw.labels(photo, labels) for labels in found))

rng = np.random.default_rng(0)
angle = rng.uniform(0, 2 * np.pi, 500)
ring = 70 * np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal((110, 150), 3, (500, 2))
points = np.vstack(
    [
        ring,
        rng.normal((110, 150), 9, (150, 2)),
        rng.normal((280, 90), 12, (200, 2)),
        rng.normal((290, 220), 12, (200, 2)),
    ]
)
colors = rng.integers(0, 220, (64, 3))
clusters = (
    xpcv.cluster.kmeans(points, 4),
    xpcv.cluster.mean_shift(points, 50),
    xpcv.cluster.agglomerative(points, linkage="single", k=4),
)
paper = np.full((300, 360), 255, np.uint8)
save("clusters.jpg", *(xpcv.draw.points(paper, points, color=colors[each.labels]) for each in clusters))
