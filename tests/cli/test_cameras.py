import json
from pathlib import Path

import cv2
import numpy as np

import xpcv
from tests.camera import room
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
    for board, message in [("8x6", "try --board 7x5"), ("nine", "9x6")]:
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


def test_calibrate_a_rig(command):
    for side, shift in (("left", 0), ("right", -0.8)):
        Path(side).mkdir()
        for index, view in enumerate(map(looking_at_board, TURNS)):
            moved = xpcv.camera.Camera(LENS, view.R, np.add(view.t, (shift, 0, 0)), distortion=DISTORTION)
            xpcv.io.write(f"{side}/{index}.png", photograph(moved, size=(7, 4)))
    result = command(
        "calibrate", "left", "right", "--board", "7x4", "--square", 10, "-o", "rig.yml", "--json"
    )
    assert result.json["pairs"] == 4 and abs(result.json["baseline"] - 8) < 0.1
    np.testing.assert_allclose(xpcv.camera.Camera.load("rig-right.yml").center, (8, 0, 0), atol=0.3)


def test_a_lens_that_does_not_fit_is_named(command):
    for index, turn in enumerate(TURNS):
        view = looking_at_board(
            turn, 5.5, lens=LENS * [[0.6, 1, 1], [1, 0.6, 1], [1, 1, 1]], distortion=(-0.3, 0.1)
        )
        xpcv.io.write(f"{index}.png", photograph(view))
    arguments = "calibrate", *Path().glob("*.png"), "--board", "7x5"
    assert "fits poorly" in command(*arguments, "--distortion", "p1").errors[-1]
    assert not any("fits poorly" in error for error in command(*arguments).errors)


def test_undistort_photos_and_a_video(command):
    view = looking_at_board(TURNS[0])
    view.save("camera.json")
    xpcv.io.write("board.png", photograph(view))
    xpcv.io.write_frames("board.mp4", [photograph(view)] * 2, fps=5)
    for options in ((), ("--whole",)):
        K = command(
            "undistort", "board.png", "--camera", "camera.json", "-o", "out.png", "--json", *options
        ).json["K"]
        straight = xpcv.io.read("out.png")
        ideal = xpcv.camera.Camera(K, view.R, view.t).project(xpcv.camera.chessboard_points((7, 5)))
        found = xpcv.camera.find_chessboard(straight, (7, 5))
        assert np.linalg.norm(found[:, None] - ideal, axis=2).min(axis=1).max() < 0.3
        assert (straight == 0).any() == bool(options)
    assert (
        command("undistort", "board.mp4", "--camera", "camera.json", "-o", "out.mp4", "--whole").status == 0
    )
    frames = [xpcv.color.to_gray(frame) for frame in xpcv.io.read_frames("out.mp4")]
    assert len(frames) == 2 and np.abs(frames[1] - 1.0 * straight).mean() < 4


def test_reconstruct(command):
    Path("photos").mkdir()
    for index, image in enumerate([*room.photos(), photo()]):
        xpcv.io.write(f"photos/{index}.png", image)
    result = command("reconstruct", "photos", "-o", "model", "--json")
    assert result.json["placed"] == 4 and "4.png" in result.errors[0]
    assert " 3.png\n" in Path("model/images.txt").read_text()
    assert ".ply or a folder" in command("reconstruct", "photos", "-o", "model.obj").errors[0]
