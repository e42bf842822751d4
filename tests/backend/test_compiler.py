"""What kernels and array code get in place of NumPy's own functions agrees with those."""

import array_api_compat.numpy as standard
import numpy as np
import pytest
from numba.core.caching import NullCache

from xpcv.backend.cpu.common.jit import kernel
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


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -2, -3])
def test_the_host_namespace_equals_the_standard_one(axis):
    x = np.random.default_rng(0).integers(0, 3, (2, 3, 4), np.uint8)
    for name in ("sum", "max", "min", "all", "any", "argmax", "argmin", "unstack", "cumulative_sum"):
        ours, theirs = (getattr(xp, name)(x, axis=axis) for xp in (host_namespace, standard))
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
