"""What all CUDA kernels and their launchers share."""
