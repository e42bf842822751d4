"""Every kernel equals the body of its op."""

import inspect
import io
import os
import re
from unittest import mock

import numpy as np
import pytest

import xpcv
from tests.shared.backends import Backend
from tests.shared.ops import UPDATES, Maker, load
from tests.shared.support import assert_same
from xpcv.backend import threads
from xpcv.backend.arrays import namespace
from xpcv.backend.cuda.common import declarations
from xpcv.backend.dispatch import OPS

CASES = load()
FAMILIES = sorted(
    ".".join(path.relative_to(declarations.FOLDER).with_suffix("").parts)
    for path in declarations.FOLDER.rglob("*.cu")
)


def with_kernel(target):
    return [name for name in CASES if OPS[name].kernel(target)]


def on_copies(function, name):
    return lambda *arguments: function(
        *(namespace(x).asarray(x, copy=True) if i in UPDATES[name] else x for i, x in enumerate(arguments))
    )


def run_kernel(backend, name, arguments):
    with np.errstate(all="ignore"):
        return backend.run(on_copies(OPS[name].kernel(backend.target), name), *arguments)


def test_every_op_has_a_case():
    assert sorted(OPS) == sorted(CASES)


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, id=f"cpu-{name}", marks=pytest.mark.only("numpy")) for name in with_kernel("cpu")]
    + [
        pytest.param(name, id=f"cuda-{name}", marks=pytest.mark.only("cudasim", "cupy"))
        for name in with_kernel("cuda")
    ],
)
def test_kernel_equals_body(xp, name):
    op, make_arguments, examples, compare = CASES[name]
    compared = 0
    for example in range(examples):
        arguments = make_arguments(Maker(example))
        got = run_kernel(xp, name, arguments)
        if got is not NotImplemented:
            with xpcv.backend.portable(), np.errstate(all="ignore"):
                compare(got, on_copies(op.body, name)(*arguments))
            compared += 1
    assert compared >= examples / 2


@pytest.mark.parametrize("name", with_kernel("cpu"))
def test_thread_count_changes_nothing(name):
    _, make_arguments, examples, _ = CASES[name]
    for example in range(examples):
        arguments, results = make_arguments(Maker(example)), []
        for count in (1, 5):
            with mock.patch.multiple(threads, _count=count, _LEAST_WORK=1e-9):
                results.append(run_kernel(Backend("numpy"), name, arguments))
        assert_same(*results, tolerance=0)


def test_overruns_raise_exactly_when_bounds_are_checked():
    from xpcv.backend.cpu.color.gray import _mix_pixels
    from xpcv.backend.cpu.common.jit import flat

    room = np.zeros(96, np.uint8)
    arguments = flat(room[:47]), 3, np.ones(3, np.float32), np.ones(1), np.empty(16, np.float32), 0, 16
    if os.environ.get("NUMBA_BOUNDSCHECK") == "1":
        with pytest.raises(IndexError):
            _mix_pixels(*arguments)
    else:
        _mix_pixels(*arguments)
        assert not arguments[4].any()


def launches_from(op, family):
    """Whether the op's launcher is in the file of that name, or imports it."""
    text = inspect.getsource(inspect.getmodule(op.kernel("cuda")))
    return op.family == family or f'"{family}.' in text or f"cuda.{family} import" in text


def instantiations(family):
    """The kernels of a file, with their template arguments, that the cases of its ops launch."""
    with Backend("cudasim").active() as backend:
        for name in (name for name in with_kernel("cuda") if launches_from(OPS[name], family)):
            _, make_arguments, examples, _ = CASES[name]
            for example in range(examples):
                run_kernel(backend, name, make_arguments(Maker(example)))
    return sorted({expression for owner, expression in backend.driver.compiled if owner == family})


@pytest.mark.nvrtc
@pytest.mark.parametrize("family", FAMILIES)
def test_nvrtc_compiles_every_kernel(family):
    from cupy._core.core import assemble_cupy_compiler_options
    from cupy.cuda.compiler import _NVRTCProgram

    expressions = instantiations(family)
    assert {expression.partition("<")[0] for expression in expressions} == set(
        declarations.declarations(family)
    )
    for architecture in (75, 80, 90):
        options = assemble_cupy_compiler_options(("-std=c++17",))
        options += ("-ftz=true", f"-arch=sm_{architecture}", "--device-as-default-execution-space")
        program = _NVRTCProgram(
            declarations.source(family), "kernel.cu", name_expressions=expressions, method="cubin"
        )
        log = io.StringIO()
        binary, names = program.compile((*options, "--ptxas-options=-v"), log)
        spills = re.findall(r"(\d+) bytes spill stores", log.getvalue())
        assert spills and not any(map(int, spills)), (
            f"registers spill on sm_{architecture}:\n{log.getvalue()}"
        )
        assert binary.startswith(b"\x7fELF") and sorted(names) == expressions
