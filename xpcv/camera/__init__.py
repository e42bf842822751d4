"""Cameras, their calibration, and depth from two views."""

from xpcv.camera._bundle import Bundle, bundle_adjust
from xpcv.camera._calibration import Calibration, calibrate
from xpcv.camera._chessboard import chessboard_points, find_chessboard
from xpcv.camera._depth import depth, point_cloud
from xpcv.camera._disparity import Disparity, disparity
from xpcv.camera._dlt import dlt
from xpcv.camera._locate import locate
from xpcv.camera._pinhole import Camera
from xpcv.camera._reconstruct import Reconstruction, reconstruct
from xpcv.camera._rectify_pair import RectifiedPair, rectify_pair
from xpcv.camera._relative_pose import relative_pose
from xpcv.camera._rig import StereoCalibration, calibrate_stereo
from xpcv.camera._triangulate import triangulate
from xpcv.camera._vanishing_points import VanishingPoints, vanishing_line, vanishing_points

__all__ = [
    "Bundle",
    "Calibration",
    "Camera",
    "Disparity",
    "Reconstruction",
    "RectifiedPair",
    "StereoCalibration",
    "VanishingPoints",
    "bundle_adjust",
    "calibrate",
    "calibrate_stereo",
    "chessboard_points",
    "depth",
    "disparity",
    "dlt",
    "find_chessboard",
    "locate",
    "point_cloud",
    "reconstruct",
    "rectify_pair",
    "relative_pose",
    "triangulate",
    "vanishing_line",
    "vanishing_points",
]
