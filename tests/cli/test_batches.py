import csv
from pathlib import Path

import numpy as np
import pytest
import tifffile

import xpcv
from tests.shared.support import photo


def read_rows(name):
    return list(csv.DictReader(Path(name).read_text("utf-8").splitlines()))


def test_a_folder_of_microscope_files_gives_one_table(command):
    y, x = np.indices((60, 90))
    cells = np.stack([0 * x, 200 * (np.hypot(x % 45 - 22, y - 30) < 10)]).astype(np.uint16)
    Path("in").mkdir()
    tifffile.imwrite(
        "in/a.tif", cells, imagej=True, resolution=(2, 2), metadata={"axes": "CYX", "unit": "um"}
    )
    tifffile.imwrite(
        "in/b.ome.tif", cells, metadata={"axes": "CYX", "PhysicalSizeX": 2.0, "PhysicalSizeY": 2.0}
    )
    assert "--channel" in command("measure", "in/a.tif").errors[0]
    assert (
        command("measure", "in", "-o", "all.csv", "--channel", 1, "--overlay", "seen", "--outlines").status
        == 0
    )
    rows = read_rows("all.csv")
    assert [Path(row["file"]).name[0] for row in rows] == list("aabb") and len(
        list(Path("seen").iterdir())
    ) == 2
    assert [float(row["diameter"]) for row in rows] == pytest.approx([10, 10, 40, 40], rel=0.05)
    assert command("measure", "in/a.tif", "--channel", 1, "--diameter", 90, "--json").json["objects"] == []
    xpcv.io.write("discs.png", cells[1])
    assert command("circles", "discs.png", "-o", "c.csv").status == 0
    assert sorted(round(float(row["center_x"])) for row in read_rows("c.csv")) == [22, 67]


def test_a_folder_is_aligned_to_a_template(command):
    image = photo("astronaut", 2)
    Path("scans").mkdir()
    xpcv.io.write("form.png", image[20:200, 20:200])
    xpcv.io.write("scans/a.png", np.rot90(image))
    assert command("match", "scans", "form.png", "--warp", "-o", "out").status == 0
    assert xpcv.metrics.psnr(xpcv.io.read("out/a.png"), image[20:200, 20:200]) > 30


def test_scan_flattens_a_page_or_says_there_is_none(command):
    xpcv.io.write("photo.png", np.pad(np.full((90, 60), 220, np.uint8), 30))
    assert command("scan", "photo.png", "-o", "page.png", "--binary").status == 0
    assert np.allclose(xpcv.io.read("page.png").shape, (90, 60), atol=2)
    xpcv.io.write("desk.png", np.zeros((50, 50), np.uint8))
    assert "no page" in command("scan", "desk.png").errors[0]
