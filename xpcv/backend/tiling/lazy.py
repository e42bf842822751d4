"""Dask arrays in, lazy Dask arrays out. `backend.entry.public` sends every call that has one here."""

import importlib
import importlib.util
from collections.abc import Callable
from typing import cast

import dask.array as da
import numpy as np

from xpcv._typing import Tree
from xpcv.backend.arrays import is_record
from xpcv.backend.tiling.alpha import with_alpha
from xpcv.backend.tiling.batches import map_over_batch
from xpcv.backend.tiling.calls import Call, Rule


def call_lazily(function: Callable[..., Tree], args: Tree, options: dict[str, Tree]) -> Tree:
    if own := find_rule(
        f"{function.__module__.split('.')[1]}.call_lazily"
    ):  # a topic whose arrays are no images
        return cast(Callable[..., Tree], own)(function, args, options)
    call = Call.of(function, args, options)
    tiled = any(len(sizes) > 1 for sizes in call.image.chunks[len(call.batch) :][:2])
    rule = find_rule(call.name)
    if rule is not None and (tiled or not call.batch):
        return _for_each_image(call, rule)
    if tiled:
        raise ValueError(
            f"{call.name} needs each image whole, but this Dask array is chunked in space; "
            "rechunk it along the batch alone, or call .compute() first"
        )
    return map_over_batch(call)


def find_rule(name: str) -> Rule | None:
    """The function of the same name in the `_dask.py` of a public function's topic."""
    topic, _, function = name.partition(".")
    module = f"xpcv.{topic}._dask"
    found = (
        getattr(importlib.import_module(module), function, None) if importlib.util.find_spec(module) else None
    )
    # That file also imports from its topic, and those names are no rules.
    return (
        found if found and (found.__module__ == module or found.__module__.startswith(__package__)) else None
    )


def _for_each_image(call: Call, rule: Rule) -> Tree:
    if not call.batch:
        return call.restore(rule(with_alpha(call)))
    results = [_for_each_image(call.item(index), rule) for index in range(call.batch[0])]
    return _stack(results)


def _stack(results: list[Tree]) -> Tree:
    first = results[0]
    if isinstance(first, da.Array):
        return results if np.isnan(first.shape).any() else da.stack(results)
    if isinstance(first, tuple):
        return tuple(_stack(list(parts)) for parts in zip(*results, strict=True))
    if is_record(first) and not hasattr(first, "__len__"):
        return type(first)(
            *(_stack([getattr(each, name) for each in results]) for name in first.__dataclass_fields__)
        )
    return results
