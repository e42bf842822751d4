"""Forward and backward passes on PyTorch tensors."""

import numpy as np

import xpcv
from benchmarks.registry import Benchmark, benchmark, photo


def both_ways(ours, theirs):
    """Both take a batch of 16 × 3 × 256 × 256. Kornia's borders differ, so only the inside is compared."""
    import torch

    crops = np.array(
        [photo()[y : y + 256, x : x + 256] for y in range(0, 1024, 256) for x in range(0, 1024, 256)]
    )
    batch = torch.tensor(crops / np.float32(255)).permute(0, 3, 1, 2).contiguous().requires_grad_()
    weights = torch.rand_like(theirs(batch).contiguous())

    def gradient(function):
        torch.set_num_threads(xpcv.backend.get_threads())
        return torch.autograd.grad(function(batch), batch, weights)[0]

    def agree(a, b):
        assert (a - b)[..., 16:-16, 16:-16].abs().mean() < 0.01 * b.abs().mean()

    return Benchmark((), lambda: gradient(ours), {"Kornia": lambda: gradient(theirs)}, agree)


@benchmark("Gaussian and its gradient, 16 × 3 × 256²", target=2)
def blur():
    from kornia.filters import gaussian_blur2d

    return both_ways(
        lambda x: xpcv.filters.gaussian(x, 2, channel_axis=1), lambda x: gaussian_blur2d(x, (17, 17), (2, 2))
    )


@benchmark("Warp and its gradient, 16 × 3 × 256²", target=2)
def warp():
    import torch
    from kornia.geometry import warp_perspective

    matrices = torch.tensor([[0.98, 0.1, -8], [-0.1, 1.02, 9], [1e-4, 0, 1]]) + 0.001 * torch.rand(
        16, 1, 1
    ) * torch.eye(3)
    return both_ways(
        lambda x: xpcv.transform.warp(x, matrices, channel_axis=1),
        lambda x: warp_perspective(x, matrices, (256, 256)),
    )


@benchmark("Resize and its gradient, 16 × 3 × 256²", target=2)
def resize():
    from kornia.geometry import resize

    def agrees_with_ours(x):
        return resize(x, (384, 384), align_corners=False)

    return both_ways(lambda x: xpcv.transform.resize(x, (384, 384), channel_axis=1), agrees_with_ours)
