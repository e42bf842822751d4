"""The kernel cache, and filling it ahead of time."""

import os
import subprocess
import sys

import pytest

import xpcv
from xpcv._examples import example_calls
from xpcv.backend import dispatch
from xpcv.backend.cpu.common import cache
from xpcv.backend.warming import all_topics

pytestmark = pytest.mark.only("numpy")

PROGRAM = """
import numpy, xpcv
from xpcv.backend.dispatch import LISTENERS
events = []
LISTENERS.append(lambda event, name: events.append(event))
{}
print(xpcv.color.to_gray(numpy.full((40, 40, 3), 7, "uint8")).max(), "compile" in events)
"""


def run(folder, setup=""):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder)}
    return subprocess.check_output([sys.executable, "-c", PROGRAM.format(setup)], env=environment, text=True)


def test_the_examples_reach_every_kernel(monkeypatch):
    reached = set()
    monkeypatch.setattr(dispatch, "LISTENERS", [lambda event, name: reached.add(name)])
    for topic in all_topics():
        for channels in (3, 4) if topic == "filters" else (3,):
            for call in example_calls(topic, "numpy", "uint8", channels):
                call()
    assert {name for name, op in dispatch.OPS.items() if op.kernel("cpu")} - reached == set()


def test_nothing_compiles_after_a_warm_up(tmp_path):
    assert run(tmp_path, "xpcv.backend.warm_up('color')") == "7 False\n"
    with pytest.raises(ValueError, match="'colour'"):
        xpcv.backend.warm_up("colour")


def test_a_damaged_cache_is_compiled_again(tmp_path):
    assert run(tmp_path) == "7 True\n"
    for path in tmp_path.rglob("*.kernel"):
        path.write_bytes(path.read_bytes()[:-40])
    assert [run(tmp_path), run(tmp_path)] == ["7 True\n", "7 False\n"]


def test_a_cache_that_cannot_be_written_stops_only_the_warm_up(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file") == "7 True\n"
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    with pytest.raises(OSError, match="NUMBA_CACHE_DIR"):
        xpcv.backend.warm_up("color")


def test_kernels_are_read_from_a_second_folder(tmp_path):
    run(tmp_path)
    folders = f"[Path({str(tmp_path / 'empty')!r}), Path({str(tmp_path / 'xpcv')!r})]"
    setup = f"from pathlib import Path; import {cache.__name__} as c; c.cache_folders = lambda: {folders}"
    assert run(tmp_path / "unused", setup) == "7 False\n"
