"""Cameras, their calibration, and depth from two views."""

from xpcv.camera.calibration import Calibration, calibrate
from xpcv.camera.chessboards import chessboard_points, find_chessboard
from xpcv.camera.pinhole import Camera
from xpcv.camera.resection import dlt
from xpcv.camera.stereo import Disparity, disparity
from xpcv.camera.vanishing import VanishingPoints, vanishing_line, vanishing_points
from xpcv.camera.views import RectifiedPair, depth, point_cloud, rectify_pair, triangulate

__all__ = [
    "Calibration",
    "Camera",
    "Disparity",
    "RectifiedPair",
    "VanishingPoints",
    "calibrate",
    "chessboard_points",
    "depth",
    "disparity",
    "dlt",
    "find_chessboard",
    "point_cloud",
    "rectify_pair",
    "triangulate",
    "vanishing_line",
    "vanishing_points",
]
