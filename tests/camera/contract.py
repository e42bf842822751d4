import numpy as np

from tests.camera import room
from tests.shared.boards import LENS, TURNS, looking_at_board
from tests.shared.contracts import entry, exempt
from tests.shared.support import photo
from xpcv.camera import Camera, chessboard_points

VIEWS, BOARD = [looking_at_board(turn) for turn in TURNS], chessboard_points((7, 5))
SOLID = np.random.default_rng(0).uniform(0, 4, (12, 3))
PIXELS = np.stack([view.project(SOLID) for view in VIEWS])
FAN = np.array(
    [[(40 + 9 * np.cos(a), 9 * np.sin(a)), (40 + 20 * np.cos(a), 20 * np.sin(a))] for a in range(7)]
)


def board():
    squares = np.pad(np.indices((4, 5)).sum(0) % 2, 1).repeat(9, 0).repeat(9, 1)
    return ((200 * squares).astype(np.uint8),)


def use_camera(kind, inner, points):
    made = kind(inner, TURNS[0], (1, 2, 9), distortion=(-0.1, 0.01))
    return made, made.P, made.center, made.rays(made.project(points)), kind.from_matrix(made.P)


def geometric(name, call, *inputs, **tolerances):
    entry(f"camera.{name}", call, lambda: inputs, images=False, **tolerances)


exempt("a result", "camera.Calibration", "camera.Disparity", "camera.RectifiedPair", "camera.VanishingPoints")
exempt("takes numbers", "camera.chessboard_points")
geometric("Camera", use_camera, LENS, SOLID, budget=(49, 2))
geometric("dlt", lambda f, *view: f(*view), SOLID, PIXELS[0], budget=(9, 3))
geometric(
    "calibrate",
    lambda f, *views: f(*views, (240, 320)).cameras,
    BOARD,
    np.stack([v.project(BOARD) for v in VIEWS]),
    budget=(20, 1),
)
geometric("triangulate", lambda f, pixels: f(VIEWS, pixels), PIXELS, budget=(30, 4))
geometric("rectify_pair", lambda f, *pair: f(*pair, (240, 320)), VIEWS[0].P, VIEWS[1].P, budget=(19, 1))
geometric("depth", lambda f, values: f(values, 100, 2), PIXELS[0], whole_batch=True, budget=(4, 0))
geometric("point_cloud", lambda f, depth: f(depth, VIEWS[0]), SOLID, budget=(22, 1))
geometric("vanishing_points", lambda f, segments: f(segments), FAN, budget=(2, 1))
geometric("vanishing_line", lambda f, *points: f(*points), SOLID[0], SOLID[1], budget=(1, 2))
entry("camera.find_chessboard", lambda f, image: f(image, (4, 3)), board, unitless=True, budget=(59, 9))
entry(
    "camera.disparity",
    inputs=lambda: (photo()[20:32, 30:70], photo()[20:32, 33:73]),
    unitless=True,
    whole_batch=True,
    budget=(12, 0),
    mismatch=0.01,
)

CLOUD = np.random.default_rng(1).uniform(0, 4, (40, 3))
SEEN = np.stack([view.project(CLOUD) for view in VIEWS])
exempt("a result", "camera.Bundle", "camera.StereoCalibration")
geometric("relative_pose", lambda f, *pair: f(*pair, *VIEWS[:2]), SEEN[0], SEEN[1], budget=(3, 1))
geometric("locate", lambda f, *view: f(*view, VIEWS[1]), CLOUD, SEEN[0], budget=(6, 1))
geometric(
    "bundle_adjust",
    lambda f, points, *observations: f(VIEWS, points, observations).points,
    CLOUD,
    *np.indices((4, 40)).reshape(2, -1),
    SEEN.reshape(-1, 2),
    budget=(43, 5),
)
geometric(
    "calibrate_stereo",
    lambda f, *views: f(*views, (240, 320)).right.center[0],
    BOARD,
    np.stack([v.project(BOARD) for v in VIEWS]),
    np.stack([v.project(BOARD - v.R[0]) for v in VIEWS]),
    budget=(22, 1),
)
exempt("a result", "camera.Reconstruction")
entry(
    "camera.reconstruct",
    lambda f, *photos: f(photos, camera=Camera(room.K)).cameras[1].K,
    lambda: tuple(room.photos()[:2]),
    images=False,
    budget=(145, 22),
)
