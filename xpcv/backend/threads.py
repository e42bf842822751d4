"""One small pool of threads for the CPU kernels, safe under fork and under callers' own threads."""

import contextvars
import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from xpcv._typing import T
from xpcv.backend.checks import integer

R = TypeVar("R")

# Waking a thread costs about as much as this many simple operations on array elements.
_LEAST_WORK = 2**17

_count: int | None = None
_workers = 0
_jobs: "queue.SimpleQueue[Callable[[], None]]" = queue.SimpleQueue()


class Launch(NamedTuple):
    """A call of `run_bands`, and the most that its kernel may return in a plan."""

    kernel: Callable[..., object]
    items: int
    arguments: tuple[object, ...]
    cost: float
    tolerated: float = 0


# While a plan is made, the launches so far.
LAUNCHES: contextvars.ContextVar[list[Launch | None] | None] = contextvars.ContextVar(
    "launches", default=None
)


def set_threads(n: int) -> None:
    """Set how many threads the CPU kernels use.

    Parameters
    ----------
    n : int
        From 1 to 1024. The default is XPCV_THREADS, or else the number of usable cores.
    """
    global _count
    _count = integer(n, "n", least=1, most=1024)


def get_threads() -> int:
    """How many threads the CPU kernels use."""
    global _count
    if _count is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        text = os.environ.get("XPCV_THREADS") or str(cores)
        _count = integer(int(text) if text.isdecimal() else text, "XPCV_THREADS", least=1, most=1024)
    return _count


def _serve(jobs: "queue.SimpleQueue[Callable[[], None]]") -> None:
    while True:
        jobs.get()()


def _forget_workers() -> None:
    global _workers, _jobs
    _workers, _jobs = 0, queue.SimpleQueue()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)


def is_worth_sharing(work: float) -> bool:
    return work >= 2 * _LEAST_WORK


def run_bands(kernel: Callable[..., T], count: int, *args: object, cost: float) -> list[T]:
    """Call `kernel(*args, start, stop)` on bands that cover 0..count, and return what each returned.

    `cost` is roughly the number of elements that one item touches; small jobs stay on this thread.
    """
    global _workers
    if (launches := LAUNCHES.get()) is not None:
        launches.append(Launch(kernel, count, args, cost))
    shares = count * cost // _LEAST_WORK
    if shares <= 1 or (bands := int(min(get_threads(), count, shares))) <= 1:
        return [kernel(*args, 0, count)]
    while _workers < bands - 1:
        _workers += 1
        threading.Thread(target=_serve, args=(_jobs,), name="xpcv", daemon=True).start()

    waiting = list(range(bands))
    finished: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
    results: list[Any] = [None] * bands

    def work() -> None:
        # The caller takes bands too, so a busy pool delays nothing.
        while True:
            try:
                band = waiting.pop()
            except IndexError:
                return
            try:
                results[band] = kernel(*args, count * band // bands, count * (band + 1) // bands)
                finished.put(None)
            except BaseException as error:
                finished.put(error)

    for _ in range(bands - 1):
        _jobs.put(work)
    work()
    for error in [finished.get() for _ in range(bands)]:
        if error is not None:
            raise error
    return results


def side_by_side(function: Callable[[T], R], items: Sequence[T], *, worthwhile: bool) -> Iterator[R]:
    """`map`, a few items at a time on the pool: for jobs whose kernels are too small to be shared out."""
    context, step = contextvars.copy_context(), 2 * get_threads() if worthwhile else 1

    def run(part: Sequence[T], start: int, stop: int) -> list[R]:
        return [context.copy().run(function, item) for item in part[start:stop]]

    for first in range(0, len(items), step):
        part = items[first : first + step]
        for results in run_bands(run, len(part), part, cost=_LEAST_WORK):
            yield from results
