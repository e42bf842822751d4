"""Numba kernels for `xpcv.retarget`."""
