"""CUDA kernels and their launchers for `xpcv.draw`."""
