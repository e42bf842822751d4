from pathlib import Path

import numpy as np
import pytest
import tifffile

from tests.fit.test_register_clouds import TURN, hills
from tests.register.test_intensity import texture
from xpcv import io
from xpcv.io._tiff import microscope_metadata, ome_pixels


def test_drift(command):
    scene = (2000 + 3000 * texture(0)).astype(np.uint16)
    io.write_frames("stack.tif", [scene[t : t + 80, 3 * t : 3 * t + 80] for t in range(5)])
    assert len(command("drift", "stack.tif", "-o", "steady.tif", "--json").json["frames"]) == 5
    steady = np.array(list(io.read_frames("steady.tif")))
    assert steady.dtype == np.uint16 and np.abs(steady[:, 6:, 14:] - 1.0 * scene[6:80, 14:80]).max() < 5


def test_stitching_by_positions_and_without_a_stray(command):
    scene = (2000 + 3000 * texture(0)).astype(np.uint16)
    for name, tile in ("a", scene[:90, :100]), ("b", scene[:90, 64:164]), ("c", scene[100:190, 250:350]):
        io.write(f"{name}.tif", tile)
    io.write_points("stage.csv", [(0, 0), (60, 2)])
    assert command("stitch", "a.tif", "b.tif", "--positions", "stage.csv", "--json").json["width"] == 164
    found = command("stitch", "c.tif", "a.tif", "b.tif", "--strays", "drop", "--json").json
    assert found["left_out"] == ["c.tif"] and [each["input"] for each in found["photos"]] == [
        "a.tif",
        "b.tif",
    ]


def test_tiles_take_the_rows_that_name_them_or_else_come_in_natural_order(command):
    scene, places = (2000 + 3000 * texture(0)).astype(np.uint16), {"t1": 0, "t2": 60, "t10": 120}
    Path("tiles").mkdir()
    for name, x in places.items():
        io.write(f"tiles/{name}.tif", scene[:90, x : x + 100])
    for table in "x,y\n0,0\n60,0\n120,0", "file,x,y\nt2.tif,60,0\nC:\\scan\\t10.tif,120,0\nt1,0,0":
        Path("stage.csv").write_text(table)
        found = command("stitch", "tiles", "--positions", "stage.csv", "--json").json["photos"]
        assert {Path(each["input"]).stem: round(each["matrix"][0][2]) for each in found} == places
    Path("stage.csv").write_text("file,x,y\nt1.tif,0,0\nt2.tif,60,0\nt3.tif,120,0")
    assert "no rows for tiles/t10.tif" in command("stitch", "tiles", "--positions", "stage.csv").errors[0]


IMAGEJ = {"imagej": True, "resolution": (2, 2)}, {"unit": "um", "finterval": 5}
OME = {"ome": True}, {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "TimeIncrement": 5}


@pytest.mark.parametrize(
    ("axes", "kind"), [("TYX", IMAGEJ), ("TCYX", IMAGEJ), ("TZCYX", IMAGEJ), ("TYX", OME), ("CTYX", OME)]
)
def test_drift_keeps_a_stacks_axes_and_calibration(command, axes, kind):
    scene, time = 2000 + 3000 * texture(0), axes.index("T")
    gains = np.linspace(1, 2, 2 ** (len(axes) - 3)).reshape((2,) * (len(axes) - 3) + (1, 1))
    stack = np.stack([gains * scene[t : t + 60, 3 * t : 3 * t + 70] for t in range(5)], time).astype("u2")
    tifffile.imwrite("in.tif", stack, **kind[0], metadata=kind[1] | {"axes": axes})
    assert len(command("drift", "in.tif", "-o", "out.tif", "--json").json["frames"]) == 5
    assert microscope_metadata(Path("out.tif"))[:2] == (axes, (0.5, 0.5))
    with tifffile.TiffFile("out.tif") as file:
        assert (ome_pixels(file)["TimeIncrement"] if kind is OME else file.imagej_metadata["finterval"]) == 5
        assert np.abs(file.asarray() - 1.0 * stack.take([0], time))[..., 6:, 14:].max() < 10


@pytest.mark.parametrize("kind", [IMAGEJ, OME])
def test_a_mosaic_keeps_its_tiles_pixel_size(command, kind):
    scene = (2000 + 3000 * texture(0)).astype(np.uint16)
    for x in 0, 60:
        tifffile.imwrite(f"{x}.tif", scene[:90, x : x + 100], **kind[0], metadata=kind[1])
    io.write_points("stage.csv", [(0, 0), (60, 2)])
    assert command("stitch", "0.tif", "60.tif", "--positions", "stage.csv", "-o", "out.tif").status == 0
    assert microscope_metadata(Path("out.tif"))[:2] == ("YX", (0.5, 0.5))


def test_a_hyperstacks_frames_have_channels_last_and_no_slices(command):
    stack = np.random.default_rng(0).integers(0, 999, (5, 2, 20, 30), np.uint16)
    for axes in "TCYX", "TZYX":
        tifffile.imwrite(f"{axes}.tif", stack, imagej=True, metadata={"axes": axes})
    np.testing.assert_array_equal(list(io.read_frames("TCYX.tif")), np.moveaxis(stack, 1, -1))
    assert "axes TZYX" in command("track", "TZYX.tif", "--box", "2,2,18,18").errors[0]


def test_icp_from_any_pose(command):
    io.write_points("a.csv", TURN.inverse(hills(1500)))
    io.write_points("b.csv", hills(1500))
    for options in ([], ["--model", "similarity"]):
        found = command("icp", "a.csv", "b.csv", "--start", "any", *options, "--json")
        np.testing.assert_allclose(found.json["matrix"], TURN.matrix, atol=1e-3)
