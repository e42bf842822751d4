"""The result of every point detector."""

import dataclasses
from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import to_numpy
from xpcv.backend.records import Rows


@dataclasses.dataclass(frozen=True, eq=False)
class Keypoints(Rows):
    """Points, strongest first. They are accepted wherever (N, 2) points are.

    `xy` is (N, 2) float64. `scale` (a Gaussian's σ), `angle` and `response` are (N,), and are 0 where a
    detector has none. `descriptors` is (N, D) float32, where D is 0 for points that were not described.
    """

    xy: Array
    scale: Array
    angle: Array
    response: Array
    descriptors: Array

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        """The positions, on the host."""
        return to_numpy(self.xy).astype(dtype or "float64")
