"""What `progress=` means: False for silence, True for a bar on standard error, or a function to call."""

import importlib
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from xpcv._typing import Progress

T = TypeVar("T")


def track(items: Iterable[T], stage: str, progress: Progress, total: int | None = None) -> Iterator[T]:
    """Yield `items`. A function gets (stage, items done, total or None) after each."""
    total = len(items) if isinstance(items, Sized) else total
    if callable(progress):
        for done, item in enumerate(items, 1):
            yield item
            progress(stage, done, total)
    elif progress:
        console = importlib.import_module("rich.console").Console(stderr=True)
        yield from importlib.import_module("rich.progress").track(items, stage, total, console=console)
    else:
        yield from items
