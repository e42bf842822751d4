"""CUDA kernels, one .cu file per family of ops. A function named after an op launches its kernels."""
