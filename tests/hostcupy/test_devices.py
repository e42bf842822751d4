"""Faults that show only with several devices or streams, caught by watching what is asked of the one."""

import contextlib
import sys
import traceback
from unittest import mock

import cupy
import dask
import dask.array as da
import hostcupy
import numpy as np
import pytest

import xpcv
from tests.shared.contracts import entries
from tests.shared.support import photo
from xpcv.backend import arrays, constants

pytestmark = pytest.mark.only("cupy")


@contextlib.contextmanager
def stray_allocations():
    """Yield a list of the places in xpcv that allocate without having entered an array's device."""
    entered, strays = [], []

    @contextlib.contextmanager
    def on_device(array):
        entered.append(array)
        try:
            yield
        finally:
            entered.pop()

    def allocate(size):
        if not entered:
            for frame, line in traceback.walk_stack(sys._getframe()):
                if (name := frame.f_globals["__name__"]).startswith("xpcv"):
                    strays.append(f"{name}:{line}")
        return cupy.get_default_memory_pool().malloc(size)

    with contextlib.ExitStack() as stack:
        for module in [
            each for each in list(sys.modules.values()) if vars(each).get("on_device") is arrays.on_device
        ]:
            stack.enter_context(mock.patch.object(module, "on_device", on_device))
        stack.enter_context(cupy.cuda.using_allocator(allocate))
        yield strays


@entries()
def test_every_function_enters_the_device_of_its_input(xp, entry):
    inputs = xp.put(entry.inputs())
    entry(*inputs)  # imports what it needs
    with stray_allocations() as strays:
        entry(*inputs)
    assert not strays


def test_so_do_the_methods_and_rows_of_results(xp):
    image = xp.put(photo()[:40, :40])
    tensor, corners = xpcv.features.structure_tensor(image), xpcv.features.corners(image)
    with stray_allocations() as strays:
        assert len(corners[[2, 0]]) == 2 and len(corners[corners.response > 0]) == len(corners)
        for name in (name for name in dir(type(tensor)) if not name.startswith("_")):
            member = getattr(tensor, name)
            if callable(member):
                member()
    assert not strays


@pytest.mark.parametrize("name", ["edges.canny", "regions.label", "regions.threshold", "features.corners"])
def test_so_do_dask_tasks(xp, name):
    topic, function = name.split(".")
    lazy = getattr(getattr(xpcv, topic), function)(
        da.from_array(xp.put(photo("camera")[:80, :80]), 40, asarray=False)
    )
    with stray_allocations() as strays:
        dask.compute(lazy, scheduler="synchronous")
    assert not strays


def test_a_constant_is_complete_before_it_is_shared_and_unused_before_it_is_freed(xp, monkeypatch):
    """Another stream may read it at any time, so each new one waits for the whole device, once."""
    monkeypatch.setattr(constants, "_MAX_ENTRIES", 2)
    reference = xp.put(np.ones(1))
    for value in range(4):
        with hostcupy.counting() as first:
            constants.table((0.123, value), "float32", reference)
        with hostcupy.counting() as again:
            kept = constants.table((0.123, value), "float32", reference)
        assert (first.upload.total(), first.syncs, again.launches, again.syncs) == (1, 1, 0, 0)
        assert kept[1] == value
