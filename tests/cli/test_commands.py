import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from xpcv import io

STEP = np.tile(200 * (np.arange(80) > 30), (60, 1)).astype(np.uint8)


@pytest.mark.parametrize("image", [STEP, STEP.astype(np.uint16) * 16, STEP.astype(np.float32)])
def test_lines_are_reported_and_drawn(command, image):
    io.write("step.tif", image)
    result = command("lines", "step.tif", "-o", "out.png", "--json")
    assert result.status == 0 and result.json["lines"] == [{"rho": 30, "theta": 0, "votes": 60}]
    picture = io.read("out.png")
    assert picture[9, 30].tolist() == [255, 48, 48] and picture[9, 70].min() >= 200
    assert command("lines", "step.tif", "--segments", "--json").json["segments"] == [
        {"start": [30, 0], "end": [30, 59]}
    ]


def test_edges_and_info(command):
    io.write("step.png", STEP)
    assert command("edges", "step.png", "-o", "out.png").status == 0
    assert (io.read("out.png") == 255).sum() == 60
    assert command("edges", "step.png", "--method", "sobel", "--json").json["edge_pixels"] == 120
    assert command("info", "step.png", "--json").json["shape"] == [60, 80]
    assert "numpy" in command("info", "--json").json["backends"]


def test_a_folder_keeps_its_names_and_survives_a_bad_file(command):
    Path("in/sub").mkdir(parents=True)
    for name in ("a.jpg", "a.png", "a.jpg.png", "b.tif", "sub/a.png"):
        io.write(f"in/{name}", STEP)
    Path("in/bad.jpg").write_text("not a picture")
    Path("in/notes.txt").write_text("ignored")
    result = command("edges", "in", "-o", "out", "--json")
    assert result.status == 1 and len(result.json) == 5
    assert len(result.errors) == 1 and "bad.jpg" in result.errors[0]
    written = {path.relative_to("out").as_posix() for path in Path("out").rglob("*.png")}
    assert len(written) == 5 and written >= {"a.png", "b.png", "sub/a.png"}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["lines", "absent.jpg"], "absent.jpg"),
        (["lines", "step.png", "-o", "step.png"], "overwritten"),
        (["lines", ".", "-o", "."], "overwritten"),
        (["lines", "step.png", "-o", "nowhere/out.png"], "folder"),
        (["lines", "step.png", "-o", "out.xyz"], "suffix"),
        (["lines", "step.png", "--count", "many"], "--count"),
        (["edges", "step.png", "--low", "9", "--high", "1"], "low"),
        (["sharpen"], "sharpen"),
    ],
)
def test_a_mistake_is_one_line(command, arguments, named):
    io.write("step.png", STEP)
    result = command(*arguments)
    assert result.status != 0 and not result.out and len(result.errors) == 1 and named in result.errors[0]
    np.testing.assert_array_equal(io.read("step.png"), STEP)


def test_runs_as_a_module():
    done = subprocess.run(
        [sys.executable, "-m", "xpcv", "lines", "absent.jpg"], capture_output=True, text=True
    )
    assert done.returncode == 1 and done.stderr == "xpcv: absent.jpg: No such file or directory\n"
