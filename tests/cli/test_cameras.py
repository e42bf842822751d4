import json
from pathlib import Path

import cv2
import numpy as np

import xpcv
from tests.shared.boards import DISTORTION, LENS, TURNS, looking_at_board, photograph
from tests.shared.support import photo


def test_calibrate_a_folder_for_opencv(command):
    Path("photos").mkdir()
    for index, turn in enumerate(TURNS):
        xpcv.io.write(f"photos/{index}.png", photograph(looking_at_board(turn)))
    xpcv.io.write("photos/none.png", photo())
    result = command("calibrate", "photos", "--board", "7x5", "-o", "camera.yml", "--json")
    assert result.status == 0 and len(result.json["views"]) == 4 and "none.png" in result.errors[0]
    stored = cv2.FileStorage("camera.yml", cv2.FILE_STORAGE_READ)
    np.testing.assert_allclose(stored.getNode("camera_matrix").mat(), LENS, atol=1.5)
    np.testing.assert_allclose(stored.getNode("distortion_coefficients").mat()[0], DISTORTION, atol=0.05)
    for name in ("camera.npz", "camera.json"):
        command("calibrate", "photos", "--board", "7x5", "-o", name)
    assert (
        xpcv.camera.Camera.load("camera.npz").K.tolist() == json.loads(Path("camera.json").read_text())["K"]
    )
    for board, message in [("8x6", "no whole board"), ("nine", "9x6")]:
        (error,) = command("calibrate", "photos", "--board", board).errors
        assert message in error


def test_stereo(command):
    xpcv.io.write("left.png", photo()[:, :120])
    xpcv.io.write("right.png", photo()[:, 5:125])
    for name in ("out.tif", "out.png"):
        assert command("stereo", "left.png", "right.png", "-o", name, "--json").json["valid"] > 0.8
    assert np.median(xpcv.io.read("out.tif")) == 5 and xpcv.io.read("out.png").mean() > 100
    command("stereo", "left.png", "right.png", "-o", "out.ply", "--focal", 100, "--baseline", 0.5)
    assert np.median(xpcv.io.read_points("out.ply")[:, 2]) == 10
    assert "--focal" in command("stereo", "left.png", "right.png", "-o", "out.ply").errors[0]


def test_a_failed_calibration_names_the_photos_without_a_board(command):
    xpcv.io.write("board.png", photograph(looking_at_board(TURNS[0])))
    xpcv.io.write("none.png", photo())
    result = command("calibrate", "board.png", "none.png", "--board", "7x5")
    assert result.status == 1 and "none.png shows no whole board" in result.errors[0]
