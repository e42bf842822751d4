"""A chessboard through a wide lens, and the disparity of a ball above a floor."""

import numpy as np
from pictures import sample, save

import xpcv
from xpcv.camera import Camera

pixels = np.moveaxis(np.indices((300, 400))[::-1], 0, -1)
K = [[290, 0, 200], [0, 290, 150], [0, 0, 1]]
wide = Camera(K, (0.3, -0.35, 0.15), (-3.4, -2.8, 8), distortion=(-0.35, 0.12))
rays = wide.rays(pixels)
x, y, _ = np.moveaxis(wide.center - rays * (wide.center[2] / rays[..., 2:]), -1, 0)
squares = 0.5 + 0.4 * np.tanh(12 * np.sin(np.pi * x)) * np.tanh(12 * np.sin(np.pi * y))
board = np.where((np.abs(x - 4) < 5) & (np.abs(y - 2.5) < 3.5), squares, 0.9)
corners = xpcv.camera.find_chessboard(board, (9, 6))
marked = xpcv.draw.segments(board, np.stack([corners[:-1], corners[1:]], axis=1), color=(40, 140, 255))


def scene(view):
    rays, ball = view.rays(pixels), (0.2, 0.2, 4) - view.center
    along = rays @ ball
    chord = along**2 - ball @ ball + 0.8
    backdrop = np.minimum(9 / rays[..., 2], 1.2 / np.maximum(rays[..., 1], 1e-9))
    hits = view.center + rays * np.where(chord > 0, along - np.sqrt(np.abs(chord)), backdrop)[..., None]
    return xpcv.transform.remap(
        sample("gravel.png"), 45 * (hits[..., :2] + hits[..., 2:] * (0, 0.4)), border="wrap"
    )


left, right = scene(Camera(K)), scene(Camera(K, t=(-0.3, 0, 0)))
found = xpcv.camera.disparity(left, right, max_disparity=47).values
save("cameras.jpg", xpcv.draw.points(marked, corners), wide.undistort(board), left, np.clip(found / 40, 0, 1))
