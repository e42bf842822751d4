"""Two cameras, and points that both see."""

import numpy as np

from xpcv.camera import Camera

K = np.array([[800, 0, 330], [0, 790, 235], [0, 0, 1.0]])
TURN, SHIFT, LENS = (
    np.array([0.2, -0.3, 0.1]),
    np.array([0.3, -0.2, 6]),
    np.array([-0.3, 0.1, 0.002, -0.001, 0.02]),
)
POINTS = np.random.default_rng(0).uniform(-1.5, 1.5, (30, 3))
FIRST = Camera(K, TURN, SHIFT, distortion=LENS)
SECOND = Camera(K * [[1.1], [1.1], [1]], (0.15, -0.1, 0.05), (-1, 0, 6), distortion=LENS / 2)
