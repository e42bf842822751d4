"""Running a contest: warm, interleaved, and by the median."""

import contextlib
import itertools
import statistics
import time

import xpcv
from xpcv.backend.arrays import map_arrays

_L2_BYTES = 200e6  # inputs are rotated until they are several times a GPU's cache


def interleaved(runs, clock, seconds):
    """The median milliseconds of each function, taking turns for about `seconds`."""
    times = {name: [] for name in runs}
    deadline = time.perf_counter() + seconds
    for turn in itertools.count():
        if turn >= 200 or (turn >= 3 and time.perf_counter() > deadline):
            return {name: 1e3 * statistics.median(each) for name, each in times.items()}
        for name, run in runs.items():
            times[name].append(clock(run))


def host_clock(now):
    def clock(run):
        start = now()
        run()
        return now() - start

    return clock


def gpu_clock(run):
    import cupy

    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    start.record()
    run()
    end.record()
    end.synchronize()
    return cupy.cuda.get_elapsed_time(start, end) / 1e3


@contextlib.contextmanager
def limited_to(threads):
    import cv2

    xpcv.backend.set_threads(threads)
    cv2.setNumThreads(threads)
    try:
        from threadpoolctl import threadpool_limits
    except ModuleNotFoundError:
        yield
        return
    with threadpool_limits(threads):
        yield


def installed(peers, *inputs):
    """The result of each peer that is installed."""
    results = {}
    for name, run in peers.items():
        with contextlib.suppress(ModuleNotFoundError):
            results[name] = run(*inputs)
    return results


def without_kernels(function):
    def run(*inputs):
        with xpcv.backend.portable():
            return function(*inputs)

    return run


def on_cpu(contest, threads, seconds, busy):
    """Milliseconds for "xpcv" and each peer."""
    with limited_to(threads):
        ours, theirs = contest.ours(*contest.inputs), installed(contest.peers)
        for result in theirs.values():
            contest.agree(ours, result)
        runs = {
            "xpcv": lambda: contest.ours(*contest.inputs),
            **{name: contest.peers[name] for name in theirs},
        }
        return interleaved(runs, host_clock(time.process_time if busy else time.perf_counter), seconds)


def portable_on_cpu(contest):
    inputs = contest.smaller[1] if contest.smaller else contest.inputs
    return 1e3 * host_clock(time.process_time)(lambda: without_kernels(contest.ours)(*inputs))


def on_gpu(contest, seconds):
    """Milliseconds with the data on the device: with kernels, without, for each GPU peer and for a copy."""
    sizes = []
    map_arrays(lambda array: sizes.append(array.nbytes), contest.inputs)
    copies = [
        map_arrays(lambda array: xpcv.backend.asarray(array, "cupy"), contest.inputs)
        for _ in range(min(64, 1 + int(_L2_BYTES // max(1, sum(sizes)))))
    ]
    functions = {"xpcv": contest.ours, "xpcv, no kernels": without_kernels(contest.ours)}
    for function, result in itertools.product(functions.values(), installed(contest.peers).values()):
        contest.agree(xpcv.backend.to_numpy(function(*copies[0])), result)
    functions.update({name: contest.gpu_peers[name] for name in installed(contest.gpu_peers, *copies[0])})
    functions["copy of the input"] = lambda *inputs: map_arrays(lambda array: array.copy(), inputs)
    rotation = itertools.cycle(copies)
    return interleaved(
        {name: lambda f=f: f(*next(rotation)) for name, f in functions.items()}, gpu_clock, seconds
    )
