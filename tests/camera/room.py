"""Photos of two textured walls that meet in a corner."""

import functools

import numpy as np
from scipy import ndimage

from xpcv.camera import Camera

K = np.array([[130, 0, 71.5], [0, 130, 53.5], [0, 0, 1]])
CAMERAS = [Camera(K, (0.1 * (-1) ** index, 0.17 * index - 0.25, 0), (0, 0, 4)) for index in range(4)]


@functools.cache
def photos():
    """The walls are z = 1 - 0.6 |x|."""
    texture, made = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(200, 200)), 1.5), []
    for camera in CAMERAS:
        rays = camera.rays(np.moveaxis(np.indices((108, 144))[::-1], 0, -1))
        depth = np.minimum(*((1 - camera.center @ n) / (rays @ n) for n in ([0.6, 0, 1], [-0.6, 0, 1])))
        x, y, _ = np.moveaxis(camera.center + depth[..., None] * rays, -1, 0)
        gray = np.clip(128 + 250 * ndimage.map_coordinates(texture, [100 + 22 * y, 100 + 22 * x]), 0, 255)
        made.append((gray[..., None] * (1, 0.8, 0.5)).astype(np.uint8))
    return made
