"""Array libraries, devices, threads and the switch for kernels.

The submodules are the toolkit that algorithms are written with; docs/architecture.md is their guide.
"""

from xpcv.backend.arrays import asarray, available, to_numpy
from xpcv.backend.dispatch import portable
from xpcv.backend.threads import get_threads, set_threads
from xpcv.backend.warming import warm_up

__all__ = ["asarray", "available", "get_threads", "portable", "set_threads", "to_numpy", "warm_up"]
