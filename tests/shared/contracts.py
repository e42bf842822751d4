"""Every public name is entered in `tests/<topic>/contract.py`, and so held to the library's conventions."""

import dataclasses
import importlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

import xpcv
from tests.shared.support import photo

ENTRIES = {}
EXEMPT = {}


def color_photo():
    return (photo()[8:56, 24:96],)


def gray_photo():
    return (photo("camera")[16:64, 24:96],)


@dataclasses.dataclass
class Entry:
    """`call(function, *inputs())` is a typical use; `inputs()` gives the NumPy arrays that set the device."""

    name: str
    call: Callable
    inputs: Callable
    # Each input is an image. Odd shapes, dtypes and values are then tried too.
    images: bool
    # Stacking each input gives what a loop gives.
    batches: bool
    # The result is the same whether a uint8 picture comes as such, as 12 bits or as floats.
    unitless: bool
    # The most (launches, syncs) of a warm call on CuPy, which tests/hostcupy/test_budgets.py counts.
    budget: tuple[int, int] | None
    # A batch takes no more launches and syncs than one image.
    whole_batch: bool
    # For `assert_same`, where results rest on decisions or long sums.
    tolerances: dict

    def __call__(self, *inputs):
        module, name = self.name.split(".")
        return self.call(getattr(importlib.import_module(f"xpcv.{module}"), name), *inputs)


def entry(
    name,
    call=lambda f, *inputs: f(*inputs),
    inputs=color_photo,
    *,
    images=True,
    batches=True,
    unitless=False,
    budget=None,
    whole_batch=False,
    **tolerances,
):
    """Enter "topic.name". For a class, `call` makes one and uses it."""
    ENTRIES[name] = Entry(
        name, call, inputs, images, batches and images, unitless, budget, whole_batch, tolerances
    )


def exempt(reason, *names):
    """Enter names that take no arrays."""
    EXEMPT.update(dict.fromkeys(names, reason))


def load():
    for path in sorted(Path(__file__).parents[1].glob("*/contract.py")):
        importlib.import_module(f"tests.{path.parent.name}.contract")
    return ENTRIES


def entries(condition=lambda entry: True):
    chosen = [entry for entry in load().values() if condition(entry)]
    return pytest.mark.parametrize("entry", chosen, ids=lambda entry: entry.name)


def paired(inputs):
    """Other images of the same size, and batches of both."""
    others = [image[::-1] if image.dtype == bool else image[::-1] // 2 for image in inputs]
    return others, [np.stack(pair) for pair in zip(inputs, others, strict=True)]


def public_names():
    topics = [topic for topic in dir(xpcv) if topic not in ("FitError", "cli")]
    return {
        f"{t}.{name}": getattr(getattr(xpcv, t), name) for t in topics for name in getattr(xpcv, t).__all__
    }
