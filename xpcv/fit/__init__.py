"""Models from noisy points or matches.

A model is a class of `xpcv.geometry`, or your own `Model`. Shapes take one (N, D) array of points;
transforms and `Fundamental` take the source's and the destination's.
"""

from xpcv.fit._gradient_descent import gradient_descent
from xpcv.fit._grid_search import grid_search
from xpcv.fit._icp import icp
from xpcv.fit._least_squares import least_squares
from xpcv.fit._line_search import line_search
from xpcv.fit._objective import Minimum
from xpcv.fit._ransac import ransac, ransac_many
from xpcv.fit._ransac_loop import ransac_iterations
from xpcv.fit._register_clouds import register_clouds
from xpcv.fit._result import Fit
from xpcv.fit._robust import robust
from xpcv.fit._user_model import Model
from xpcv.fit._voxels import normals, voxel_downsample

__all__ = [
    "Fit",
    "Minimum",
    "Model",
    "gradient_descent",
    "grid_search",
    "icp",
    "least_squares",
    "line_search",
    "normals",
    "ransac",
    "ransac_iterations",
    "ransac_many",
    "register_clouds",
    "robust",
    "voxel_downsample",
]
