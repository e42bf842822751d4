"""What kernels and array code get in place of NumPy's own functions agrees with those."""

import itertools
import os
import subprocess
import sys
import weakref

import array_api_compat.numpy as standard
import numpy as np
import pytest
from numba.core.caching import NullCache

from xpcv.backend.cpu.common.jit import kernel, routine
from xpcv.backend.numpy_namespace import host_namespace


def allocate_and_compare(size, x):
    return (
        np.zeros((size, 2, 3), np.int16),
        np.full(size, x),
        np.full((2, size), 7, dtype=np.uint8),
        np.empty(size).size,
        min(size, x, 2),
        max((size, 1)),
    )


def test_the_builtins_of_kernels_equal_pythons():
    compiled = kernel(allocate_and_compare)
    for arguments in ((3, 2.5), (0, -1.5)):
        for ours, theirs in zip(compiled(*arguments), allocate_and_compare(*arguments), strict=True):
            np.testing.assert_array_equal(ours, theirs)
            assert np.ndim(ours) == 0 or (ours.dtype, ours.flags.c_contiguous) == (theirs.dtype, True)
    with pytest.raises(ValueError, match="negative"):
        compiled(-1, 0.0)


def walk(start, stop, step, table):
    total, last = 0.0, -99
    for last in range(start, stop, step):
        table[last % 3 - 3, np.uint64(last % 2), -1] = last
        total += (table[-1, last % 2, 3] + 0.5) ** 2
    for i in range(start, stop):
        total += table.reshape(-1)[i] + i // 4 * 100 + i % 8 * 10 + i // -2
    return total, last


def test_loops_and_indices_equal_pythons():
    compiled = kernel(walk)
    for limits in itertools.product((-7, 0, 5), (-7, -1, 0, 6), (-3, -1, 1, 2, 20)):
        ours, theirs = np.arange(48, dtype=np.int16).reshape(2, 3, 2, 4) % 24
        assert compiled(*limits, ours) == walk(*limits, theirs)
        np.testing.assert_array_equal(ours, theirs)
    with pytest.raises(ValueError, match="must not be zero"):
        compiled(0, 1, 0, ours)


@routine
def either(a, b, first):
    return a if first else b.reshape(-1)


def exchange(a, b, times):
    given = a
    for _ in range(times):
        a, b = either(a, b, False), either(a, b, True)
    return a, given


@pytest.mark.parametrize("times", [0, 1, 4])
def test_arrays_live_as_long_as_they_are_used(times):
    arrays = np.zeros(3), np.ones(3)
    alive = [weakref.ref(each) for each in arrays]
    last, given = kernel(exchange)(*arrays, times)
    del arrays
    assert alive[times % 2]() is not None and (last.tolist(), given.tolist()) == ([times % 2] * 3, [0] * 3)
    del last, given
    assert [each() for each in alive] == [None, None]


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -2, -3])
def test_the_host_namespace_equals_the_standard_one(axis):
    x = np.random.default_rng(0).integers(0, 3, (2, 3, 4), np.uint8)
    for name in ("sum", "max", "min", "all", "any", "argmax", "argmin", "unstack", "cumulative_sum", "flip"):
        ours, theirs = (getattr(xp, name)(x, axis=axis) for xp in (host_namespace, standard))
        np.testing.assert_array_equal(ours, theirs, strict=True)
    for name, descending in itertools.product(("sort", "argsort"), (False, True)):
        ours, theirs = (
            getattr(xp, name)(x, axis=axis, descending=descending) for xp in (host_namespace, standard)
        )
        np.testing.assert_array_equal(ours, theirs, strict=True)
    for given in (x, x[0, 0], x > 0, x >= 0, x[:0] > 0):
        np.testing.assert_array_equal(host_namespace.all(given), standard.all(given), strict=True)
    ours, theirs = (xp.stack([x, x + 1], axis=axis) for xp in (host_namespace, standard))
    np.testing.assert_array_equal(ours, theirs, strict=True)


def test_kernels_align_their_stack():
    def double(x):
        return 2 * x

    compiled = kernel(double)
    compiled._cache = NullCache()  # cached code cannot be inspected
    assert compiled(2) == 4
    assert "alignstack=32" in compiled.inspect_llvm(compiled.signatures[0])


NEWER_NUMBA = """
import sys, numba, numpy, scipy.ndimage, xpcv
numba.version_info = numba.version_info._replace(short=(9, 0))
mask = numpy.random.default_rng(0).random((40, 90)) < 0.3
assert (xpcv.regions.label(mask) == scipy.ndimage.label(mask, numpy.ones((3, 3)))[0]).all()
assert "xpcv.backend.cpu.regions.label" in sys.modules
assert "xpcv.backend.cpu.common.compiler" not in sys.modules
"""


def test_a_newer_numba_compiles_in_its_own_way(tmp_path):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", NEWER_NUMBA], env=environment, check=True)
