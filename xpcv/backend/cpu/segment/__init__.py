"""Numba kernels for `xpcv.segment`."""
