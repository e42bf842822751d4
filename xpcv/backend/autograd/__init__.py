"""Gradients for PyTorch, which runs and differentiates the array-API code. Importing this imports PyTorch."""
