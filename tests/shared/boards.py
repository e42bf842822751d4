"""Pictures of a chessboard through a known camera."""

import numpy as np
from scipy import ndimage

from xpcv.camera import Camera

LENS = np.array([[300, 0, 163], [0, 305, 118], [0, 0, 1.0]])
DISTORTION = np.array([-0.25, 0.08, 0, 0, 0])
TURNS = [(0.5, 0.1, 0), (-0.1, 0.6, 0.3), (-0.5, -0.3, -0.2), (0.2, -0.5, 1.2)]


def looking_at_board(turn, distance=11.0, size=(7, 5), lens=LENS, distortion=DISTORTION):
    rotation = Camera(lens, turn).R
    shift = (0, 0, distance) - rotation @ [(size[0] - 1) / 2, (size[1] - 1) / 2, 0]
    return Camera(lens, rotation, shift, distortion=distortion)


def photograph(camera, size=(7, 5), shape=(240, 320), blur=0.7):
    """Each square is drawn with a soft edge, so that the corners lie exactly where they project."""
    rays = camera.rays(np.moveaxis(np.indices(shape)[::-1], 0, -1))
    x, y, _ = np.moveaxis(camera.center - rays * (camera.center[2] / rays[..., 2:]), -1, 0)
    squares = np.tanh(12 * np.sin(np.pi * x)) * np.tanh(12 * np.sin(np.pi * y))
    image = np.where((x > -1) & (x < size[0]) & (y > -1) & (y < size[1]), 120 + 90 * squares, 210)
    noise = np.random.default_rng(0).normal(0, 2, shape)
    return (
        (ndimage.gaussian_filter(image, blur) * np.linspace(0.6, 1.1, shape[1]) + noise)
        .round()
        .astype(np.uint8)
    )
