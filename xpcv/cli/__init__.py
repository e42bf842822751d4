"""The command line. Each module of `xpcv.cli.commands` defines `run`, the command of that name."""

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


def _announce_compilation(event: str, name: str) -> None:
    if event == "compile" and _announce_compilation in LISTENERS:
        LISTENERS.remove(_announce_compilation)
        complain("compiling kernels for this machine; this happens once and takes a few seconds each")


def build_app() -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    for module in pkgutil.iter_modules(commands.__path__):
        app.command(module.name)(importlib.import_module(f"{commands.__name__}.{module.name}").run)
    return app


def run(arguments: list[str]) -> int:
    """Run one command and return its status. A user's mistake is one line on standard error."""
    try:
        return int(build_app()(arguments or ["--help"], prog_name="xpcv", standalone_mode=False) or 0)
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
    LISTENERS.append(_announce_compilation)
    logging.disable(logging.ERROR)  # decoders log what they then raise
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinds, which removes unfinished files
    sys.exit(run(sys.argv[1:]))
