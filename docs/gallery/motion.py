"""A shaky clip before and after stabilising."""

import numpy as np
from pictures import sample, save

import xpcv
from xpcv.geometry import Rigid

rng, rocket = np.random.default_rng(0), sample("rocket.jpg")
jolts = [
    Rigid.from_parts(angle=rng.normal(0, 0.01), translation=rng.normal(0, 4, 2), center=(320, 213))
    for _ in range(40)
]
clip = [xpcv.transform.warp(rocket, jolt, border="mirror") for jolt in jolts]
save(
    "stabilize.jpg",
    *(np.mean(list(frames)[10:30], axis=0) / 255 for frames in (clip, xpcv.register.stabilize(clip))),
    width=900,
)
