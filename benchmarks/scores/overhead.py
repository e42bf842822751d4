"""Start-up, the cost of a call, and memory."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
from pathlib import Path

import numpy as np
import skimage.data

import xpcv
from benchmarks.registry import Score, photo, scorer


def process_seconds(*arguments, **environment):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, check=True, capture_output=True
    )
    return time.perf_counter() - start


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
        command = (
            "-m",
            "xpcv",
            "lines",
            str(Path(skimage.data.data_dir, "rocket.jpg")),
            "-o",
            f"{folder}/lines.png",
        )
        first, *later = (process_seconds(*command, NUMBA_CACHE_DIR=folder) for _ in range(4))
    yield Score("`xpcv lines`, first run, compiling, s", round(first - min(later), 1), 20, higher=False)
    yield Score("`xpcv lines`, whole process, s", round(min(later), 2), 2.5, higher=False)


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
