"""Commands on CuPy. The other tests of commands run there too."""

from pathlib import Path

import numpy as np
import pytest
import skimage.data

import xpcv
from xpcv.backend import dispatch
from xpcv.backend.cuda.common import launcher

pytestmark = pytest.mark.only("cupy")
PHOTO = Path(skimage.data.data_dir, "rocket.jpg")


def test_a_photo_gives_the_cpus_lines_and_drawing(command):
    cpu, gpu = (
        command("lines", PHOTO, "-o", f"{each}.png", "--backend", each, "--json")
        for each in ("numpy", "cupy")
    )
    assert len(cpu.json["lines"]) == len(gpu.json["lines"]) >= 5
    for wanted, got in zip(cpu.json["lines"], gpu.json["lines"], strict=True):
        assert got == pytest.approx(wanted, abs=0.01)
    assert (np.abs(xpcv.io.read("numpy.png").astype(int) - xpcv.io.read("cupy.png")) > 2).mean() < 1e-4


def test_compiling_is_announced(command, monkeypatch):
    monkeypatch.setattr(launcher, "driver", launcher.CupyDriver())
    monkeypatch.setattr(dispatch, "LISTENERS", [lambda event, name: events.append(event)])
    events = []
    assert command("edges", PHOTO, "--backend", "cupy").status == 0 and "compile" in events


def test_without_nvrtc_auto_takes_the_cpu_and_says_why(command, monkeypatch):
    class Uncompilable:
        def __add__(self, other):
            raise RuntimeError("Failure finding libnvrtc.so")

    monkeypatch.setattr("cupy.asarray", lambda values: Uncompilable())
    fallen_back, refused = command("lines", PHOTO), command("lines", PHOTO, "--backend", "cupy")
    assert (
        fallen_back.status == 0
        and "using the CPU" in fallen_back.errors[0]
        and "libnvrtc" in fallen_back.errors[0]
    )
    assert refused.status == 1 and "libnvrtc" in refused.errors[0]
