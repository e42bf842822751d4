import numpy as np
import skimage.data

import xpcv
from xpcv.geometry import Rigid


def test_circles(command):
    xpcv.io.write("coins.png", skimage.data.coins())
    result = command("circles", "coins.png", "-o", "out.png", "--radii", 25, 40, "--count", 2, "--json")
    assert [25 < circle["radius"] < 40 for circle in result.json["circles"]] == [True, True]
    assert xpcv.io.read("out.png").shape == (303, 384, 3)


def test_icp_on_point_files(command):
    points, truth = np.random.default_rng(0).random((200, 3)), Rigid.from_parts(angle=(0.05, 0.1, 0))
    xpcv.io.write_points("a.csv", points)
    xpcv.io.write_points("b.ply", truth(points))
    np.testing.assert_allclose(
        command("icp", "a.csv", "b.ply", "-o", "c.xyz", "--json").json["matrix"], truth, atol=1e-9
    )
    np.testing.assert_allclose(xpcv.io.read_points("c.xyz"), truth(points), atol=1e-9)
    assert "overwritten" in command("icp", "a.csv", "b.ply", "-o", "a.csv").errors[0]
    failed = command("icp", "a.csv", "b.ply", "--max-distance", 1e-9)
    assert failed.status == 1 and len(failed.errors) == 1


def test_icp_on_images(command):
    horse = np.pad(~skimage.data.horse()[::3, ::3], 15).astype(np.uint8) * 255
    xpcv.io.write("a.png", horse)
    xpcv.io.write("b.png", turned := xpcv.transform.rotate(horse, 0.15))
    assert command("icp", "a.png", "b.png", "-o", "c.png").status == 0
    assert np.abs(xpcv.io.read("c.png") - turned.astype(int)).mean() < 1
