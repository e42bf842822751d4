"""A parts detector for stick figures."""

import numpy as np
from pictures import save

import xpcv

rng = np.random.default_rng(0)


def figure(left, top, height):
    """The segments of a walker with limbs at random angles, and its box."""
    turn = np.linspace(0, 2 * np.pi, 13)
    head = 0.09 * np.stack([np.sin(turn), 1 - np.cos(turn)], axis=1)
    segments = [*np.stack([head[:-1], head[1:]], axis=1), [(0, 0.18), (0, 0.58)]]
    for side in (-1, 1):
        segments.append([(0, 0.26), (side * rng.uniform(0.1, 0.24), rng.uniform(0.4, 0.55))])
        segments.append([(0, 0.58), (side * rng.uniform(0.06, 0.24), 1)])
    segments = np.array(segments) * height + (left + height / 4, top)
    return segments, [*segments.min(axis=(0, 1)) - 2, *segments.max(axis=(0, 1)) + 2]


def scene(shape, places):
    starts = rng.uniform(0, shape[::-1], (shape[0] * shape[1] // 1200, 1, 2))
    clutter = starts + rng.normal(0, 14, (len(starts), 2, 2))
    image = xpcv.draw.segments(rng.normal(0.12, 0.02, shape), clutter, color=(130, 130, 130), width=2)
    figures, boxes = zip(*(figure(*place) for place in places), strict=True)
    return xpcv.draw.segments(image, np.concatenate(figures), color=(215, 215, 215), width=3), boxes


examples = [scene((130, 150), [rng.uniform((5, 3, 90), (90, 20, 105))]) for _ in range(16)]
detector = xpcv.detect.PartsDetector(parts=5).fit(*zip(*examples, strict=True))
image, _ = scene(
    (280, 900), [(30, 60, 180), (230, 20, 110), (330, 130, 130), (520, 20, 240), (770, 110, 150)]
)
save("detection.jpg", xpcv.draw.boxes(image, detector.predict(image)))
