"""Numba kernels, one file per family of ops. A function named after an op is its kernel."""
