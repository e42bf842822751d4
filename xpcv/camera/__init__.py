"""Cameras, their calibration, and depth from two views."""

from xpcv.camera._calibration import Calibration, calibrate
from xpcv.camera._chessboard import chessboard_points, find_chessboard
from xpcv.camera._depth import depth, point_cloud
from xpcv.camera._disparity import Disparity, disparity
from xpcv.camera._dlt import dlt
from xpcv.camera._pinhole import Camera
from xpcv.camera._rectify_pair import RectifiedPair, rectify_pair
from xpcv.camera._triangulate import triangulate
from xpcv.camera._vanishing_points import VanishingPoints, vanishing_line, vanishing_points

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
