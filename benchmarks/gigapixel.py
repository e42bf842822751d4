"""Canny on a huge image from disk to disk: under a memory cap, then on a cluster that loses a worker.

python -m benchmarks.gigapixel FOLDER [--side 32768]
"""

import argparse
import logging
import resource
import subprocess
import sys
import time
from pathlib import Path

import dask.array as da
import numpy as np

import xpcv

CAP = 2 * 10**9


def make_image(path, side, chunk):
    """A mirrored photo that repeats out of step with the chunks, so that edges cross every seam."""
    from benchmarks.registry import gray_photo

    photo = np.pad(gray_photo(), ((0, 1078), (0, 1918)), "reflect")

    def block(rows, columns):
        return photo[rows % photo.shape[0]][:, columns % photo.shape[1]]

    steps = da.arange(side, chunks=chunk)
    xpcv.io.write(path, da.blockwise(block, "yx", steps, "y", steps, "x", meta=np.empty((0, 0), np.uint8)))


def run_capped(source, target):
    """Seconds and peak bytes of the command, in a process that cannot allocate beyond the cap."""
    start = time.perf_counter()
    subprocess.run(
        [
            sys.executable,
            "-m",
            "xpcv",
            "edges",
            source,
            "-o",
            target,
            "--scheduler",
            "threads",
            "--backend",
            "numpy",
        ],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
        check=True,
    )
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024


def run_losing_a_worker(source, target, chunk):
    """Run on two worker processes, and kill the one that finishes a tile halfway through. Returns
    its address.
    """
    import os
    import signal

    from distributed import Client, LocalCluster, SchedulerPlugin

    edges = xpcv.edges.canny(xpcv.io.read(source, chunks=chunk))
    killed = []

    class Killer(SchedulerPlugin):
        tiles = 0

        def transition(self, key, start, finish, *args, worker=None, **options):
            if (start, finish) == ("processing", "memory") and "xpcv-tile" in str(key):
                self.tiles += 1
                if self.tiles == 3 * edges.npartitions // 2:  # of three passes
                    killed.append(worker)
                    os.kill(processes[worker], signal.SIGKILL)

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(memory_limit=CAP, silence_logs=logging.ERROR, **options) as cluster,
        Client(cluster) as client,
    ):
        processes = client.run(os.getpid)
        cluster.scheduler.add_plugin(Killer())
        xpcv.io.write(target, edges)
    return killed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--side", type=int, default=32768)
    options = parser.parse_args()
    source, alone, cluster = (options.folder / f"{name}.zarr" for name in ("image", "edges", "edges-cluster"))
    make_image(source, options.side, 4096)
    seconds, peak = run_capped(source, alone)
    print(f"threads: {seconds:.0f} s, peak {peak / 1e9:.2f} GB under a cap of {CAP / 1e9:.0f} GB")
    start = time.perf_counter()
    killed = run_losing_a_worker(source, cluster, 4096)
    seconds = time.perf_counter() - start
    differing = int((xpcv.io.read(alone, chunks=4096) != xpcv.io.read(cluster, chunks=4096)).sum())
    print(f"cluster: {seconds:.0f} s, {len(killed)} worker killed, {differing} pixels differ")
    assert killed and not differing


if __name__ == "__main__":
    main()
