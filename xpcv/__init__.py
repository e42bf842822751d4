"""Classical computer vision on the Python array API: the same call on NumPy or CuPy."""

import importlib
import pkgutil
from typing import Any

__version__ = "0.1.0"


def __dir__() -> list[str]:
    topics = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    return sorted(["FitError", *topics])


def __getattr__(name: str) -> Any:
    """Import a topic on first use, so that `import xpcv` costs nothing."""
    if name == "FitError":
        from xpcv.backend.checks import FitError

        return FitError
    if name in __dir__():
        return importlib.import_module(f"xpcv.{name}")
    raise AttributeError(f"module 'xpcv' has no attribute {name!r}")
