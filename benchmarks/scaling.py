"""How time and memory grow from one size to ten times that, for a typical call of every public function.

python -m benchmarks.scaling [PATTERN] [--pixels 200000]
"""

import argparse
import math
import re
import time

import numpy as np

from benchmarks.scores.overhead import peak_bytes
from tests.contract.registry import load

MOST_TIME, MOST_MEMORY = 15, 12


def grown(entry, pixels):
    """The entry's inputs with about so many pixels, by mirroring, or a fiftieth as many points, by jitter."""
    inputs = entry.inputs()
    if entry.images:
        height, width = inputs[0].shape[:2]
        factor = math.sqrt(pixels / (height * width))
        extra = ((0, round(height * factor) - height), (0, round(width * factor) - width))
        return [np.pad(x, (*extra, *[(0, 0)] * (x.ndim - 2)), "symmetric") for x in inputs]
    if not all(isinstance(x, np.ndarray) and x.ndim for x in inputs) or len(inputs[0]) < 10:
        return None
    rng = np.random.default_rng(0)
    rows = rng.integers(len(inputs[0]), size=pixels // 50)
    inputs = [x[rows] if len(x) == len(inputs[0]) else x for x in inputs]
    return [
        x + (1e-3 * x.std() * rng.random(x.shape)).astype(x.dtype) if x.dtype.kind == "f" else x
        for x in inputs
    ]


def cost(entry, inputs):
    peak, times = peak_bytes(entry, *inputs), []
    while len(times) < 5 and sum(times) < 0.3:
        start = time.process_time()
        entry(*inputs)
        times.append(time.process_time() - start)
    return np.array([min(times), peak])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--pixels", type=int, default=200_000)
    options = parser.parse_args()
    for name, entry in sorted(load().items()):
        if not re.search(options.pattern, name):
            continue
        small, large = (grown(entry, pixels) for pixels in (options.pixels, 10 * options.pixels))
        try:
            if small is None:
                raise ValueError("its inputs have a fixed size")
            before, after = cost(entry, small), cost(entry, large)
        except (ValueError, TypeError, AssertionError) as error:
            print(f"{name:34} not measured: {error}", flush=True)
            continue
        slower, larger = after / before
        verdict = "  grows too fast" * bool(slower > MOST_TIME or larger > MOST_MEMORY)
        print(
            f"{name:34} {slower:5.1f}× to {1e3 * after[0]:7.0f} ms ",
            f"{larger:5.1f}× to {after[1] / 1e6:6.0f} MB{verdict}",
            flush=True,
        )


if __name__ == "__main__":
    main()
