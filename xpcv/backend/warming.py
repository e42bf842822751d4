"""Compiling the kernels ahead of their first use."""

import concurrent.futures
import os
import subprocess
import sys
from pathlib import Path

from xpcv._typing import Progress
from xpcv.backend.progress import track
from xpcv.backend.threads import get_threads

_PACKAGE = Path(__file__).parents[1]
_WITHOUT_ALGORITHMS = ("backend", "cli", "io")
_MAX_PROCESSES = 8  # each needs about 400 MB


def all_topics() -> list[str]:
    folders = (path.parent.name for path in _PACKAGE.glob("*/__init__.py"))
    return sorted(name for name in folders if name not in _WITHOUT_ALGORITHMS)


def _compile(topic: str) -> None:
    """Numba compiles one function at a time, so each topic gets a process. They share the disk cache."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "xpcv._examples", topic],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "XPCV_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise OSError(f"cannot warm up {topic}: {done.stderr.strip().rpartition(chr(10))[2]}")


def warm_up(*topics: str, progress: Progress = False) -> None:
    """Compile kernels now and keep them on disk, so that no later call, in any process, waits for them.

    Every function is run on small grey and RGB images of uint8, uint16, float32 and float64, and on 8-bit
    RGBA, on each back end that works here.
    Other dtypes and rare options may still compile when they are first used.

    Parameters
    ----------
    *topics : str
        Such as "edges" and "hough". The kernels that they use from other topics are included. By default
        all, which takes some minutes.
    progress : bool or function
        True shows a bar on standard error. A function gets (stage, topics done, topics in all).
    """
    known = all_topics()
    for topic in topics:
        if topic not in (*known, *_WITHOUT_ALGORITHMS):
            raise ValueError(f"topics must be among {', '.join(known)}, got {topic!r}")
    asked = [topic for topic in known if topic in topics or not topics]
    pool = concurrent.futures.ThreadPoolExecutor(min(get_threads(), _MAX_PROCESSES))
    try:
        for job in track([pool.submit(_compile, topic) for topic in asked], "Topics", progress):
            job.result()
    finally:
        pool.shutdown(cancel_futures=True)
