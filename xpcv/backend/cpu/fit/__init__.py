"""Numba kernels for `xpcv.fit`."""
