"""The accuracy of calibration and of disparity."""

import numpy as np

import xpcv
from benchmarks.registry import Score, data, scorer

LEVELS = {"tsukuba": 16, "venus": 32, "cones": 64, "reindeer": 128}


def calibrated(name, shape):
    views = [np.loadtxt(path) for path in sorted(data("calibration", name).glob("view*.txt"))]
    return xpcv.camera.calibrate([view[:, :3] for view in views], [view[:, 3:] for view in views], shape)


@scorer
def calibration():
    note = "With k1 and k2. Data: {}."
    zhang = calibrated("zhang", (480, 640))
    yield Score(
        "Calibration on Zhang's views, RMS px", zhang.rms, 1.01 * 0.3369, False, note.format("Z. Zhang")
    )
    fx, _, fy, cx, cy = np.loadtxt(data("calibration", "zhang", "published.txt"), max_rows=1)
    off = np.abs(zhang.K[[0, 1, 0, 1], [0, 1, 2, 2]] - (fx, fy, cx, cy)).max()
    yield Score(
        "Calibration, distance from Zhang's published K, px", float(off), 0.5, False, "Data: Z. Zhang."
    )
    rig = calibrated("heikkila_rig", (576, 768))
    yield Score("Calibration on a 3-D rig, RMS px", rig.rms, 1.01 * 0.0732, False, note.format("J. Heikkilä"))
    photos = map(xpcv.io.read, sorted(data("calibration", "opencv_left").glob("*.jpg")))
    boards = [board for photo in photos if len(board := xpcv.camera.find_chessboard(photo, (9, 6)))]
    yield Score("Chessboards found, of 13", len(boards), 13, True, "Data: OpenCV's samples.")
    found = xpcv.camera.calibrate(xpcv.camera.chessboard_points((9, 6)), boards, (480, 640))
    yield Score(
        "Calibration from photos, RMS px", found.rms, 1.01 * 0.204, False, note.format("OpenCV's samples")
    )


@scorer
def rigs():
    for lens, target in (("pinhole", 0.2662), ("fisheye", 0.4251)):
        corners = np.load(data("calibration", f"rig_{lens}", "corners.npz"))
        views = corners["points"], corners["left"], corners["right"], corners["shape"].tolist()
        rig = xpcv.camera.calibrate_stereo(*views)
        rms = rig.rms if rig.left.lens == rig.right.lens == lens else np.inf
        yield Score(f"Rig of two {lens} lenses, RMS px", rms, 1.01 * target, False, "Data: Sourish Ghosh.")
    rms = xpcv.camera.calibrate(*views[:2], views[3]).rms
    yield Score("Fisheye calibration, RMS px", rms, 1.01 * 0.1804, False, "Data: Sourish Ghosh.")


def fraction_wrong(scene):
    left, right, truth = (
        xpcv.io.read(data("stereo", scene, f"{name}.png")) for name in ("left", "right", "disp_x16")
    )
    found = xpcv.camera.disparity(left, right, max_disparity=LEVELS[scene] - 1)
    return 100 * float(np.mean(np.abs(found.values - truth / 16)[truth > 0] > 2))


@scorer
def disparity():
    note = "Occluded pixels too; the mean of four scenes. "
    note += "Data: Scharstein, Szeliski, Pal and Hirschmüller; University of Tsukuba."
    yield Score(
        "Disparity, % off by over 2 px", float(np.mean([*map(fraction_wrong, LEVELS)])), 5.1, False, note
    )
