"""Every public name is entered in `tests/<topic>/contract.py`, and so held to the library's conventions."""

import dataclasses
import importlib
from collections.abc import Callable
from pathlib import Path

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
    # The most host syncs with CUDA kernels. Neither they nor the launches may then grow with the batch.
    syncs: int | None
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
    syncs=None,
    **tolerances,
):
    """Enter "topic.name". For a class, `call` makes one and uses it."""
    ENTRIES[name] = Entry(name, call, inputs, images, batches and images, unitless, syncs, tolerances)


def exempt(reason, *names):
    """Enter names that take no arrays."""
    EXEMPT.update(dict.fromkeys(names, reason))


def load():
    for path in sorted(Path(__file__).parents[1].glob("*/contract.py")):
        importlib.import_module(f"tests.{path.parent.name}.contract")
    return ENTRIES
