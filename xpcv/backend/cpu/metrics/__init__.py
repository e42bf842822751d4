"""Numba kernels for `xpcv.metrics`."""
