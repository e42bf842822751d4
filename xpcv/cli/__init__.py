"""The command line. Each module of `xpcv.cli.commands` defines `run`, the command of that name."""

import gc
import importlib
import logging
import pkgutil
import signal
import sys
from typing import Annotated, NoReturn

import typer

import xpcv
from xpcv.backend.dispatch import LISTENERS
from xpcv.cli import commands
from xpcv.cli.reports import complain

_compiled: list[str] = []


def _show_version(asked: bool) -> None:
    if asked:
        print(f"xpcv {xpcv.__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Classical computer vision, on the CPU or a CUDA GPU."""


def _show_compilation(event: str, name: str) -> None:
    """A terminal gets the name of each kernel in turn, and a log only the first line."""
    if event != "compile":
        return
    if not _compiled:
        complain("compiling kernels for this machine, which happens once; `xpcv warm-up` does all of them")
    _compiled.append(name)
    if sys.stderr.isatty():
        print(f"\x1b[K  kernel {len(_compiled)}: {name.lstrip('_')[:60]}", end="\r", file=sys.stderr)


def build_app(asked: str | None = None) -> typer.Typer:
    """With only the command that is `asked` for, if there is one of that name, since each takes time."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    modules = {each.name.replace("_", "-"): each.name for each in pkgutil.iter_modules(commands.__path__)}
    for name in [asked] if asked in modules else modules:
        app.command(name)(importlib.import_module(f"{commands.__name__}.{modules[name]}").run)
    return app


def run(arguments: list[str]) -> int:
    """Run one command and return its status. A user's mistake is one line on standard error."""
    arguments = arguments or ["--help"]
    try:
        return int(build_app(arguments[0])(arguments, prog_name="xpcv", standalone_mode=False) or 0)
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        complain(error)
        return 1
    except (typer.Abort, KeyboardInterrupt):
        return 130
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer does not export the base of its usage errors
            raise
        complain(error.format_message())
        return 2


def main() -> NoReturn:
    LISTENERS.append(_show_compilation)
    logging.disable(logging.ERROR)  # decoders log what they then raise
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinds, which removes unfinished files
    # Imports and the compiler make many lasting objects. Collecting among them, or at exit, is time lost.
    gc.set_threshold(1_000_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
