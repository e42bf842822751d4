"""Numba kernels for `xpcv.detect`."""
