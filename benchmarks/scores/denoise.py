"""The accuracy of denoising."""

import numpy as np

import xpcv
from benchmarks.registry import Score, data, scorer


@scorer
def denoising():
    photos = [xpcv.io.read(path) for path in sorted(data("bsds500", "images", "val").glob("*.jpg"))[::20]]
    for kind, sigma, targets in (
        ("grey", 25, (27.85, 27.7)),
        ("colour", 25, (27.95, 27.7)),
        ("grey", 10, (32.65, 32.4)),
    ):
        rng, clean = (
            np.random.default_rng(0),
            [*map(xpcv.color.to_gray, photos)] if kind == "grey" else photos,
        )
        noisy = [
            np.clip(each + rng.normal(0, sigma, each.shape), 0, 255).round().astype(np.uint8)
            for each in clean
        ]
        for noise, target in zip((sigma, None), targets, strict=True):
            ratios = [
                xpcv.metrics.psnr(xpcv.filters.denoise(a, noise=noise), b)
                for a, b in zip(noisy, clean, strict=True)
            ]
            yield Score(
                f"Denoising {kind}, σ {sigma} {'given' if noise else 'estimated'}, PSNR",
                round(float(np.mean(ratios)), 2),
                target,
                True,
                note="BSDS500, every twentieth validation image",
            )
