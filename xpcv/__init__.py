"""Classical computer vision on the Python array API: the same call on NumPy or CuPy."""

import importlib
import pkgutil
from typing import TYPE_CHECKING

__version__ = "0.2.0"


def __dir__() -> list[str]:
    topics = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    return sorted(["FitError", *topics])


if TYPE_CHECKING:
    from xpcv import backend as backend
    from xpcv import camera as camera
    from xpcv import cluster as cluster
    from xpcv import color as color
    from xpcv import detect as detect
    from xpcv import draw as draw
    from xpcv import edges as edges
    from xpcv import features as features
    from xpcv import filters as filters
    from xpcv import fit as fit
    from xpcv import flow as flow
    from xpcv import geometry as geometry
    from xpcv import hough as hough
    from xpcv import io as io
    from xpcv import learn as learn
    from xpcv import metrics as metrics
    from xpcv import regions as regions
    from xpcv import register as register
    from xpcv import retarget as retarget
    from xpcv import segment as segment
    from xpcv import track as track
    from xpcv import transform as transform
    from xpcv import volume as volume
    from xpcv.backend.checks import FitError as FitError
else:

    def __getattr__(name: str) -> object:
        """Import a topic on first use, so that `import xpcv` costs nothing."""
        if name == "FitError":
            from xpcv.backend.checks import FitError

            return FitError
        if name in __dir__():
            return importlib.import_module(f"xpcv.{name}")
        raise AttributeError(f"module 'xpcv' has no attribute {name!r}")
