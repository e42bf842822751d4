"""Running a benchmark: warm, interleaved, and by the median."""

import contextlib
import itertools
import statistics
import time

import xpcv
from xpcv.backend.arrays import arrays_in, map_arrays

_L2_BYTES = 200e6  # inputs are rotated until they are several times a GPU's cache


def interleaved(runs, clock, seconds, least=3, most=200):
    """The median milliseconds of each function, taking turns for about `seconds`."""
    times = {name: [] for name in runs}
    deadline = time.perf_counter() + seconds
    for turn in itertools.count():
        if turn >= most or (turn >= least and time.perf_counter() > deadline):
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


def on_cpu(benchmark, threads, seconds, busy):
    """Milliseconds for "xpcv" and each peer."""
    with limited_to(threads):
        ours, theirs = benchmark.ours(*benchmark.inputs), installed(benchmark.peers)
        for result in theirs.values():
            benchmark.agree(ours, result)
        runs = {
            "xpcv": lambda: benchmark.ours(*benchmark.inputs),
            **{name: benchmark.peers[name] for name in theirs},
        }
        return interleaved(runs, host_clock(time.process_time if busy else time.perf_counter), seconds)


def portable_on_cpu(benchmark):
    inputs = benchmark.smaller[1] if benchmark.smaller else benchmark.inputs
    return 1e3 * host_clock(time.process_time)(lambda: without_kernels(benchmark.ours)(*inputs))


def on_gpu(benchmark, seconds, batch=1):
    """Milliseconds per image, with the data on the device: with kernels, without, for each GPU peer, and
    for a copy. The host's part is the time until our call returns.
    """
    import cupy

    inputs = xpcv.backend.asarray({"inputs": benchmark.inputs}, "cupy")["inputs"]
    functions = {"xpcv": benchmark.ours, "xpcv, no kernels": without_kernels(benchmark.ours)}
    if benchmark.smaller:
        del functions["xpcv, no kernels"]
    if batch == 1:
        for function, result in itertools.product(functions.values(), installed(benchmark.peers).values()):
            benchmark.agree(xpcv.backend.to_numpy(function(*inputs)), result)
    else:
        inputs = map_arrays(lambda array: cupy.stack([array] * batch), inputs)

    def copy(*inputs):
        return map_arrays(lambda array: array.copy(), inputs)

    size = sum(array.nbytes for array in arrays_in(inputs))
    rotation = itertools.cycle([copy(*inputs) for _ in range(min(64, 1 + int(_L2_BYTES // max(1, size))))])
    functions |= {name: benchmark.gpu_peers[name] for name in installed(benchmark.gpu_peers, *inputs)}
    functions["copy of the input"] = copy
    runs = {name: lambda f=f: f(*next(rotation)) for name, f in functions.items()}
    for run in runs.values():
        run()

    def until_it_returns(run):
        cupy.cuda.Device().synchronize()
        return host_clock(time.perf_counter)(run)

    times = interleaved(runs, gpu_clock, seconds)
    times |= interleaved({"xpcv, on the host": runs["xpcv"]}, until_it_returns, seconds / 4)
    return {name: milliseconds / batch for name, milliseconds in times.items()}
