"""How time and memory grow from one size to ten times that, for a typical call of every public function.

Each starts at 1920×1080, or at a fiftieth as many points. A function whose larger call would take more than
`--seconds` starts at a size that much smaller.
"""

import argparse
import ctypes
import platform
import re
import time

from benchmarks.scores.overhead import traced_peak
from benchmarks.workloads import FIXED_SIZE, all_workloads

MOST_TIME, MOST_MEMORY = 15, 12
_LEAST_PIXELS = 20_000


def seconds_of(*calls):
    """The least processor time of making all the calls and keeping their results."""
    times = []
    while len(times) < 5 and sum(times) < 0.4:
        start = time.process_time()
        kept = [call() for call in calls]
        times.append(time.process_time() - start)
        del kept
    return min(times)


def affordable_start(make, pixels, seconds):
    """The size to start at, judged from calls that are much smaller."""
    trial = min(_LEAST_PIXELS, pixels)
    make(trial)()  # compiles
    while True:
        start = int(min(pixels, trial * seconds / (10 * seconds_of(make(trial)) + 1e-9)))
        if start == pixels or start < 10 * trial:
            return max(start, min(_LEAST_PIXELS, pixels))
        trial *= 10


def measure(make, pixels):
    """A line of figures for the growth from `pixels` to ten times that."""
    small, large = make(pixels), make(10 * pixels)
    memory = traced_peak(small), traced_peak(large)
    times = seconds_of(small), seconds_of(large)
    slower, larger = times[1] / times[0], memory[1] / memory[0]
    line = f"{slower:5.1f}× to {1e3 * times[1]:6.0f} ms {larger:5.1f}× to {memory[1] / 1e6:5.0f} MB"
    if slower > MOST_TIME:
        # One small call repeats within the cache, and in memory that the process already has. Ten calls on
        # ten inputs do not, so they show whether the function is at fault or the machine.
        apart = 10 * times[1] / seconds_of(*(make(pixels) for _ in range(10)))
        line += f"  time over {MOST_TIME}×; {apart:.1f}× with ten small inputs taking turns"
    return line + f"  memory over {MOST_MEMORY}×" * (larger > MOST_MEMORY)


def keep_freed_memory():
    """glibc reuses small blocks but maps large ones afresh, which can cost more than the work."""
    if platform.libc_ver()[0] == "glibc":
        mmap_max, trim_threshold = -4, -1
        ctypes.CDLL(None).mallopt(mmap_max, 0)
        ctypes.CDLL(None).mallopt(trim_threshold, -1)


def main():
    keep_freed_memory()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="an expression for the functions' names")
    parser.add_argument("--pixels", type=int, default=1920 * 1080, help="the size to start at")
    parser.add_argument("--seconds", type=float, default=2, help="the most that one call should take")
    options = parser.parse_args()
    for name, make in all_workloads().items():
        if re.search(options.pattern, name):
            try:
                pixels = affordable_start(make, options.pixels, options.seconds)
                line = f"from {pixels / 1e6:4.2f} Mpx {measure(make, pixels)}"
            except ValueError as error:
                line = f"refused: {error}"
            print(f"{name:32} {line}", flush=True)
    for name, inputs in FIXED_SIZE.items():
        if re.search(options.pattern, name):
            print(f"{name:32} nothing grows: it takes only {inputs}")


if __name__ == "__main__":
    main()
