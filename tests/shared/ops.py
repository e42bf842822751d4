"""Random inputs for ops. A kernel is tested by giving its op a case in `tests/<topic>/op_cases.py`."""

import importlib
from pathlib import Path

import numpy as np

import xpcv
from tests.shared.support import assert_same

CASES = {}
UPDATES = {}
# Lengths on either side of what vectors, warps and tiles hold.
SIDES = (1, 2, 3, 5, 8, 15, 17, 31, 32, 33, 47, 63, 64, 65, 70, 129)


def case(op, *, compare=assert_same, examples=10, updates=(), **tolerances):
    """Register `function(make)`, which returns one random tuple of arguments for `op`, with NumPy arrays.

    `updates` are the positions of the arguments that the op changes in place.
    """

    def register(function):
        UPDATES[op.name] = updates
        CASES[op.name] = op, function, examples, lambda got, expected: compare(got, expected, **tolerances)
        return function

    return register


class Maker:
    """Seeded draws. `example` counts the draws, so that a case can be sure to reach each of its branches."""

    def __init__(self, example):
        self.example, self.rng = example, np.random.default_rng(example)

    def choice(self, *options):
        return options[self.rng.integers(len(options))]

    def each(self, *options):
        """The options in turn."""
        return options[self.example % len(options)]

    def shape(self, least=1):
        """(B, H, W)"""
        sides = [side for side in SIDES if side >= least]
        return self.choice(1, 2, 3), self.choice(*sides[:-3]), self.choice(*sides)

    def values(self, shape, dtype=np.float32, holes=False):
        """Noise over the range of an integer type, or in 0–255. `holes` makes a few floats NaN."""
        if np.dtype(dtype).kind != "f":
            return self.rng.integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)
        values = (255 * self.rng.random(shape)).astype(dtype)
        if holes:
            values[self.rng.random(shape) < 0.002] = np.nan
        return values

    def mask(self, shape):
        return self.rng.random(shape) < self.choice(0.05, 0.3, 0.55, 0.9)


def load():
    """Import every topic, and so every op, and every case."""
    for name in dir(xpcv):
        if name not in ("cli", "io"):
            getattr(xpcv, name)
    for path in sorted(Path(__file__).parents[1].glob("*/op_cases.py")):
        importlib.import_module(f"tests.{path.parent.name}.op_cases")
    return CASES
