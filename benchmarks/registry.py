"""How a benchmark is declared. Modules in `speed/` and `scores/` are found by themselves."""

import dataclasses
import functools
import importlib
import os
import pkgutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

BENCHMARKS = {}
SCORERS = {}


class Unavailable(Exception):
    """A benchmark cannot run here. The message says why."""


@dataclasses.dataclass
class Benchmark:
    """One job, done by `ours(*inputs)` on each back end and by each of `peers()` on the host.

    `agree(our result on the host, a peer's result)` asserts that both did the job. A `gpu_peers` function
    takes the inputs as CuPy arrays. Where the job would take minutes with the kernels off, `smaller` has a
    few words on a smaller one, and its inputs. A GPU is also timed on a `batch` of that many images.
    """

    inputs: tuple
    ours: Callable
    peers: dict[str, Callable]
    agree: Callable
    gpu_peers: dict[str, Callable] = dataclasses.field(default_factory=dict)
    smaller: tuple[str, tuple] | None = None
    batch: int = 1


@dataclasses.dataclass
class Score:
    """A measured figure. `target` is met from above if `higher`, and otherwise from below."""

    name: str
    value: float
    target: float
    higher: bool
    note: str = ""

    @property
    def met(self):
        return bool(self.value >= self.target if self.higher else self.value <= self.target)


def benchmark(name, *, target, baseline=False):
    """Register a function that returns a Benchmark. `target` is the least peer's time over ours.

    A `baseline` peer does a different job, or is so slow that it would flatter us, so
    the row stays out of the mean.
    """

    def register(function):
        BENCHMARKS[name] = function, target, baseline
        return function

    return register


def scorer(function):
    """Register a function that yields Scores."""
    SCORERS[f"{function.__module__.rpartition('.')[2]}.{function.__name__}"] = function
    return function


def load():
    for folder in ("speed", "scores"):
        for module in pkgutil.iter_modules([str(Path(__file__).parent / folder)]):
            try:
                importlib.import_module(f"benchmarks.{folder}.{module.name}")
            except ModuleNotFoundError as error:
                print(f"skipped {folder}/{module.name}: {error}")


def data(*parts):
    """A path in the evaluation data."""
    path = Path(os.environ.get("XPCV_DATA", ""), *parts)
    if not os.environ.get("XPCV_DATA") or not path.exists():
        raise Unavailable(f"XPCV_DATA does not hold {'/'.join(parts)}")
    return path


@functools.cache
def photo():
    """A 1920×1080 RGB mosaic of six of scikit-image's photos, each near its own resolution."""
    import cv2
    import skimage.data as samples

    left, right, _ = samples.stereo_motorcycle()
    cells = []
    for image in (
        samples.astronaut(),
        left,
        samples.rocket(),
        samples.coffee(),
        samples.chelsea(),
        right[:, ::-1],
    ):
        zoom = max(540 / image.shape[0], 640 / image.shape[1])
        cells.append(cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)[:540, :640])
    return np.vstack([np.hstack(cells[:3]), np.hstack(cells[3:])])


@functools.cache
def gray_photo():
    return (photo() @ [0.299, 0.587, 0.114]).round().astype(np.uint8)
