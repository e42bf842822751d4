"""CUDA kernels and their launchers for `xpcv.volume`."""
