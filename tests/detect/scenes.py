"""Synthetic flags among clutter: a pole with a pennant, which slides along it and flies either way."""

import functools
from pathlib import Path

import cv2
import numpy as np

SAVED = Path(__file__).parent / "data"


@functools.cache
def scene(seed, places=None, shape=(80, 112)):
    """An image and its boxes. `places` has the (left, top, height, facing, drop) of each flag."""
    rng = np.random.default_rng(seed)
    image = rng.normal(90, 4, shape).astype(np.uint8)
    for _ in range(6):
        x, y, dx, dy = rng.integers((0, 0, -25, -25), (*shape[::-1], 25, 25)).tolist()
        cv2.line(image, (x, y), (x + dx, y + dy), int(rng.integers(20, 200)), 2, cv2.LINE_AA)
    if places is None:
        height = rng.integers(46, 60)
        places = [
            (*rng.integers(0, (shape[1] - 40, shape[0] - height)), height, seed % 2, rng.uniform(0, 0.15))
        ]
    boxes = []
    for left, top, height, facing, drop in places:
        width = 0.6 * height
        pole = [(0, 0), (0.15, 0), (0.15, 0.9), (1, 0.9), (1, 1), (0, 1)]
        for outline in map(np.array, (pole, [(0.15, drop), (1, drop + 0.2), (0.15, drop + 0.4)])):
            outline[:, 0] = np.abs(facing - outline[:, 0])
            points = 16 * (outline * (width, height) + (left - 0.5, top - 0.5))
            cv2.fillPoly(image, [points.round().astype(np.int32)], 230, cv2.LINE_AA, 4)
        boxes.append((left, top, left + width, top + height))
    return image, np.reshape(boxes, (-1, 4))


def scenes(seeds):
    return tuple(map(list, zip(*map(scene, seeds), strict=True)))
