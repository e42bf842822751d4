import numpy as np

from tests.contract.registry import entry, gray_photo

entry("edges.canny", unitless=True, syncs=0, mismatch=0.0002)
entry("edges.sobel", unitless=True, syncs=0, mismatch=0.0002)
entry("edges.auto_thresholds", syncs=0)
entry(
    "edges.thin", inputs=lambda: (*gray_photo(), gray_photo()[0] * np.float32(0.02)), syncs=0, mismatch=0.0002
)
entry("edges.hysteresis", lambda f, strength: f(strength, 60, 100), gray_photo, syncs=0)
