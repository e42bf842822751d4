"""Numba kernels for `xpcv.cluster`."""
