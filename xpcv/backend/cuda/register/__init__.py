"""CUDA kernels and their launchers for `xpcv.register`."""
