"""Points and matches with known models."""

import numpy as np

from xpcv.geometry import Homography, Rigid

VIEW = Homography([[0.9, 0.15, 30], [-0.1, 1.05, 12], [0.0003, -0.0002, 1]])
LENS = np.array([[600, 0, 320], [0, 600, 240], [0, 0, 1.0]])
MOTION = Rigid.from_parts(angle=(0.03, -0.2, 0.05), translation=(1, 0.1, 0.2))


def spoil(rng, points, noise, outliers):
    """Add noise to all, and scatter the last `outliers` over the bounding box."""
    spoilt = points + rng.normal(0, noise, points.shape)
    spoilt[len(points) - outliers :] = rng.uniform(points.min(0), points.max(0), (outliers, points.shape[1]))
    return spoilt


def matches(transform=VIEW, count=100, noise=0.5, outliers=40, seed=0):
    rng = np.random.default_rng(seed)
    source = rng.uniform(0, 500, (count, transform.dimensions))
    return source, spoil(rng, transform(source), noise, outliers)


def two_views(count=100, noise=0.3, outliers=30, on_plane=0, seed=0):
    """Matches of a solid scene whose first `on_plane` points share a plane."""
    rng = np.random.default_rng(seed)
    space = rng.uniform((-2, -2, 4), (2, 2, 9), (count, 3))
    space[:on_plane, 2] = 6 + 0.3 * space[:on_plane, 0]
    first, second = ((x @ LENS.T)[:, :2] / x[:, 2:] for x in (space, MOTION(space)))
    return spoil(rng, first, noise, 0), spoil(rng, second, noise, outliers)


def noisy_line(count=60, noise=0.1, outliers=20, seed=0):
    """y = 0.5 x + 3"""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 50, count)
    return spoil(rng, np.c_[x, 0.5 * x + 3], noise, outliers)
