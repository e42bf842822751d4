"""What every fit returns."""

import dataclasses
import math
from typing import Any, Self

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import FitError


@dataclasses.dataclass(frozen=True, eq=False)
class Fit:
    """A model and its support. A failed fit is false, has a `reason`, and raises `FitError` for `model`.

    `inliers` has one bool for each point or match, and `rms` is their root mean square distance.
    """

    _model: Any
    inliers: Array
    rms: float
    iterations: int
    reason: str | None = None

    @classmethod
    def failed(cls, reason: str, points: Array, iterations: int = 0) -> Self:
        """A failure to fit the rows of `points`."""
        xp = namespace(points)
        nothing = xp.zeros(points.shape[0], dtype=xp.bool, device=device(points))
        return cls(None, nothing, math.nan, iterations, reason)

    @property
    def model(self) -> Any:
        if self.reason is not None:
            raise FitError(self.reason)
        return self._model

    def __bool__(self) -> bool:
        return self.reason is None

    def __repr__(self) -> str:
        if not self:
            return f"Fit(failed: {self.reason})"
        count = int(namespace(self.inliers).count_nonzero(self.inliers))
        return f"Fit({self._model!r}, {count} inliers of {self.inliers.shape[0]}, rms={self.rms:.4g})"
