"""What every fit returns."""

import math
from typing import Any, Self, TypeAlias

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import FitError
from xpcv.backend.entry import public
from xpcv.backend.records import record

# The class that was asked for, or whatever a user's model builds.
FittedModel: TypeAlias = Any


@record
class Fit:
    """A model and its support. A failed fit is false, has a `reason`, and raises `FitError` for `model`.

    Attributes
    ----------
    model : object
        The fitted shape or transform, or the parameters of your own model.
    inliers : bool array, shape (N,)
        Which points or matches support it.
    rms : float
        The inliers' root mean square distance.
    iterations : int
        The samples or steps that it took.
    reason : str or None
        Why it failed.
    """

    _model: FittedModel
    inliers: Array
    rms: float
    iterations: int
    reason: str | None = None

    @classmethod
    def failed(cls, reason: str, points: Array, iterations: int = 0) -> Self:
        """Make a failed fit.

        Parameters
        ----------
        reason : str
            Why it failed.
        points : array, shape (N, ...)
            The rows that were to be fitted.
        iterations : int
            The samples or steps that were tried.

        Returns
        -------
        fit : Fit
            With no inliers.
        """
        xp = namespace(points)
        nothing = xp.zeros(points.shape[0], dtype=xp.bool, device=device(points))
        return cls(None, nothing, math.nan, iterations, reason)

    @property
    def model(self) -> FittedModel:
        if self.reason is not None:
            raise FitError(self.reason)
        return self._model

    def __bool__(self) -> bool:
        return self.reason is None

    @public
    def __repr__(self) -> str:
        if not self:
            return f"Fit(failed: {self.reason})"
        count = int(namespace(self.inliers).count_nonzero(self.inliers))
        return f"Fit({self._model!r}, {count} inliers of {self.inliers.shape[0]}, rms={self.rms:.4g})"
