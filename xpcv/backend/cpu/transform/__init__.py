"""Numba kernels for `xpcv.transform`."""
