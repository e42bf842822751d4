import numpy as np
from scipy import ndimage


def balls(dz=1):
    """Three noisy balls of radius 4, two of which touch, and their labels. Slices are `dz` apart."""
    z, y, x = np.indices((14 // dz, 22, 26)) * np.array([dz, 1, 1])[:, None, None, None]
    distances = [
        np.sqrt((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2)
        for a, b, c in ((6, 6, 6), (13, 6, 6), (19, 16, 7))
    ]
    labels = np.where(np.min(distances, axis=0) <= 4, np.argmin(distances, axis=0) + 1, 0)
    noise = np.random.default_rng(0).normal(0, 3, labels.shape)
    return ndimage.gaussian_filter(180.0 * (labels > 0), (0.6 / dz, 0.6, 0.6)) + 20 + noise, labels
