"""Start-up, the cost of a call, and memory."""

import os
import subprocess
import sys
import tempfile
import timeit
import tracemalloc
from pathlib import Path

import numpy as np
import skimage.data

import xpcv
from benchmarks.registry import Score, photo, scorer

SCIKIT_IMAGE_LINES = """
import sys, numpy as np
from skimage import color, draw, feature, io, transform
image = io.imread(sys.argv[1])
votes = transform.hough_line(feature.canny(color.rgb2gray(image)))
for _, theta, rho in zip(*transform.hough_line_peaks(*votes, num_peaks=20)):
    normal = np.array([np.sin(theta), np.cos(theta)])
    y, x = draw.line_nd(*(rho * normal + side * normal[::-1] * (1, -1) for side in (-999, 999)))
    inside = (y >= 0) & (x >= 0) & (y < image.shape[0]) & (x < image.shape[1])
    image[y[inside], x[inside]] = 255, 0, 0
io.imsave(sys.argv[2], image)
"""


def process_seconds(*arguments, **environment):
    """Processor time, with Python's bytecode cached as it is after an install."""
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "OPENBLAS_NUM_THREADS": "1"}
    start = sum(os.times()[2:4])
    subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, check=True, capture_output=True
    )
    return sum(os.times()[2:4]) - start


def traced_peak(function, *inputs):
    """The most memory that a call holds at once, its result included."""
    tracemalloc.start()
    try:
        function(*inputs)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def peak_bytes(function, *inputs):
    """`traced_peak` once the kernels are loaded."""
    function(*inputs)
    return traced_peak(function, *inputs)


@scorer
def start_up():
    ours, numpy = (
        min(process_seconds("-c", f"import {name}") for _ in range(5)) for name in ("numpy, xpcv", "numpy")
    )
    yield Score("`import xpcv` beyond NumPy, s", round(max(ours - numpy, 0), 2), 0.15, higher=False)
    with tempfile.TemporaryDirectory() as folder:
        rocket, output = str(Path(skimage.data.data_dir, "rocket.jpg")), f"{folder}/out.png"
        peer = min(process_seconds("-c", SCIKIT_IMAGE_LINES, rocket, output) for _ in range(4))
        command = "-m", "xpcv", "lines", rocket, "-o", output
        first, *later = (process_seconds(*command, NUMBA_CACHE_DIR=folder) for _ in range(4))
        for name, part in (("a", photo()[:600, :800]), ("b", photo()[:600, 400:1200])):
            xpcv.io.write(f"{folder}/{name}.png", part)
        command = "-m", "xpcv", "stitch", f"{folder}/a.png", f"{folder}/b.png", "-o", output
        stitch = process_seconds(*command, NUMBA_CACHE_DIR=f"{folder}/empty")
    note = f"Processor time of the whole process. A scikit-image script takes {peer:.2f}."
    yield Score("`xpcv lines`, first run, s", round(first, 1), 6 * peer, higher=False, note=note)
    yield Score("`xpcv lines`, later runs, s", round(min(later), 2), 1.1 * peer, higher=False, note=note)
    yield Score("`xpcv stitch`, first run, s", round(stitch), 25, higher=False)


@scorer
def small_call():
    image = np.ones((32, 32), np.float32)
    seconds = min(timeit.repeat(lambda: xpcv.filters.gaussian(image, 2), number=200, repeat=30)) / 200
    yield Score("Gaussian on 32×32, µs", round(1e6 * seconds), 50, higher=False)


@scorer
def canny_memory():
    yield Score(
        "Canny, peak bytes per pixel",
        round(peak_bytes(xpcv.edges.canny, photo()) / (1920 * 1080), 1),
        12,
        higher=False,
    )
