import importlib.util
import os
from pathlib import Path

import pytest

import xpcv
from tests.shared.backends import NAMES, Backend


def pytest_addoption(parser):
    parser.addoption("--backend", choices=NAMES, default="numpy", help="what the xp fixture runs on")


def pytest_configure(config):
    config.addinivalue_line("markers", "only(*backends): run on these back ends alone")


def pytest_collection_modifyitems(config, items):
    """A test runs on every back end if it takes `xp`, and otherwise on numpy alone, unless it is marked."""
    backend = config.getoption("backend")

    def belongs(item):
        if item.get_closest_marker("nvrtc"):
            return "nvrtc" in config.getoption("markexpr")
        marks = list(item.iter_markers("only"))
        if marks:
            return all(backend in mark.args for mark in marks)
        runs_a_command = backend == "cupy" and "command" in item.fixturenames
        return backend == "numpy" or "xp" in item.fixturenames or runs_a_command

    config.hook.pytest_deselected(items=[item for item in items if not belongs(item)])
    # Kernel tests come first, so that parallel workers compile different kernels and the rest find them
    # cached.
    items[:] = sorted(filter(belongs, items), key=lambda item: "test_kernel_equals_body" not in item.name)


def pytest_ignore_collect(collection_path, config):
    """Leave out the folders whose dependencies this session's environment may lack.

    PyTorch's tests run only when their folder is named, which keeps it out of the other sessions' processes.
    """
    folder = collection_path.name if collection_path.parent.name == "tests" else None
    runs = {
        "pytorch": False,
        "hostcupy": importlib.util.find_spec("hostcupy") is not None,
        "io": config.getoption("backend") == "numpy",
        "cli": config.getoption("backend") in ("numpy", "cupy"),
    }
    return not runs.get(folder, True) or None


@pytest.fixture
def xp(request):
    name = request.config.getoption("backend")
    if name.startswith("cupy") and "cupy" not in xpcv.backend.available():
        pytest.skip("no GPU answers through CuPy")
    if name.startswith("cupy") and os.environ.get("XPCV_TEST_NO_POOL"):  # for compute-sanitizer
        importlib.import_module("cupy").cuda.set_allocator(None)
    with Backend(name).active() as backend:
        yield backend


@pytest.fixture(scope="session")
def data():
    """The folder of evaluation data."""
    folder = Path(os.environ.get("XPCV_DATA", ""))
    if not (folder / "bsds500").is_dir():
        pytest.skip("XPCV_DATA does not name the evaluation data")
    return folder
