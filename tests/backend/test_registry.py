"""Kernels are found by name, so a rename must never leave one unused, untested or stale."""

import importlib
import inspect
import pkgutil
import re

import pytest

from tests.shared.ops import load
from xpcv.backend.cpu.common import cache
from xpcv.backend.dispatch import OPS

load()


def kernel_modules(target):
    package = importlib.import_module(f"xpcv.backend.{target}")
    found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    return [importlib.import_module(module.name) for module in found]


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_every_kernel_belongs_to_an_op(target):
    """A plain public function is an op's kernel, or a helper that another kernel file imports."""
    modules = kernel_modules(target)
    defined, used = set(), {op.kernel(target) for op in OPS.values()}
    for module in modules:
        for owner, name in re.findall(r"(\w+)\.(\w+)\(", inspect.getsource(module)):
            used.add(getattr(getattr(module, owner, None), name, None))
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ != module.__name__:
                used.add(function)
            elif not name.startswith("_") and module.__name__.split(".")[3] != "common":
                defined.add(function)
    assert len(defined) > 40
    assert not [f"{function.__module__}.{function.__name__}" for function in defined - used]


@pytest.mark.parametrize("op", OPS.values(), ids=lambda op: f"{op.family}.{op.name}")
def test_kernels_take_the_file_name_and_the_parameters_of_their_op(op):
    assert op.family.split(".")[1] == op.body.__module__.split(".")[-1].lstrip("_")
    for kernel in filter(None, map(op.kernel, ("cpu", "cuda"))):
        assert list(inspect.signature(kernel).parameters) == list(inspect.signature(op.body).parameters)


def test_every_op_has_a_kernel():
    assert not [name for name, op in OPS.items() if not (op.kernel("cpu") or op.kernel("cuda"))]


@pytest.mark.parametrize(
    "statement",
    [
        "from xpcv.backend.cpu.topic.helpers import step",
        "from xpcv.backend.cpu.topic import (\n    other,\n    helpers as h,\n)",
        "import xpcv.backend.cpu.topic.helpers",
        "def late():\n    from xpcv.backend.cpu.topic import helpers",
    ],
)
def test_the_cache_key_follows_imports_at_any_depth(statement, tmp_path, monkeypatch):
    folder = tmp_path / "xpcv/backend/cpu/topic"
    folder.mkdir(parents=True)
    (folder / "kernels.py").write_text(f"{statement}\n")
    (folder / "helpers.py").write_text("from xpcv.backend.cpu.topic.constants import STEP\n")
    monkeypatch.setattr(cache, "_ROOT", tmp_path)
    digests = set()
    for value in (1, 2):
        (folder / "constants.py").write_text(f"STEP = {value}\n")
        digests.add(cache.source_digest.__wrapped__(folder / "kernels.py"))
    assert len(digests) == 2
