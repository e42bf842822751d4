"""The result of every point detector."""

from xpcv._typing import Array, DType
from xpcv.backend.arrays import to_numpy
from xpcv.backend.records import Rows, record


@record
class Keypoints(Rows):
    """Points, strongest first. They are accepted wherever (N, 2) points are.

    Attributes
    ----------
    xy : float64 array, shape (N, 2)
        Sub-pixel positions.
    scale : array, shape (N,)
        The σ of a Gaussian, or 0 where the detector has none.
    angle : array, shape (N,)
        Radians from +x toward +y, or 0 where the detector has none.
    response : array, shape (N,)
        The detector's measure of strength.
    descriptors : float32 array, shape (N, D)
        D is 0 for points that were not described. ORB's are 32 uint8.
    """

    xy: Array
    scale: Array
    angle: Array
    response: Array
    descriptors: Array

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        """The positions, on the host."""
        return to_numpy(self.xy).astype(dtype or "float64")


def no_descriptors(scale: Array) -> Array:
    """Descriptors of length 0, for keypoints of this float32 `scale`."""
    return scale[..., None][..., :0]
