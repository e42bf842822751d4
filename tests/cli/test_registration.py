from pathlib import Path

import numpy as np

from tests.fit.test_register_clouds import TURN, hills
from tests.register.test_intensity import texture
from xpcv import io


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


def test_icp_from_any_pose(command):
    io.write_points("a.csv", TURN.inverse(hills(1500)))
    io.write_points("b.csv", hills(1500))
    for options in ([], ["--model", "similarity"]):
        found = command("icp", "a.csv", "b.csv", "--start", "any", *options, "--json")
        np.testing.assert_allclose(found.json["matrix"], TURN.matrix, atol=1e-3)
