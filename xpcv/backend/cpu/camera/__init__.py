"""Numba kernels for `xpcv.camera`."""
