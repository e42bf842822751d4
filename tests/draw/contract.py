import numpy as np

from tests.contract.registry import color_photo, entry
from xpcv.hough import Lines

LINES = Lines(np.array([10.0, 30.0]), np.array([0.3, 2.0]), np.array([9, 5]))

entry("draw.lines", lambda f, image: f(image, LINES), batches=False)
entry("draw.segments", lambda f, image: f(image, [[(3, 4), (40.2, 20.1)]]), batches=False)
entry("draw.points", lambda f, image: f(image, [(3, 4), (40.2, 20.1)]), batches=False)
entry("draw.labels", inputs=lambda: (*color_photo(), color_photo()[0][..., 0] // 64), mismatch=0.001)
