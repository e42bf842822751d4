"""Circles on coins, and a shape among others."""

import numpy as np
from pictures import sample, save
from skimage.draw import polygon2mask

import xpcv
from xpcv.geometry import Similarity

coins = sample("coins.png")
circles = xpcv.draw.circles(coins, xpcv.hough.circles(coins, (15, 40)))

corners = np.array([(8, 8), (52, 8), (52, 24), (26, 24), (34, 52), (8, 52)], float)
template = polygon2mask((61, 61), corners[:, ::-1]).astype(float)


def pose(center, angle, scale):
    return Similarity.from_parts(
        angle=angle, scale=scale, center=(30, 30), translation=np.subtract(center, 30)
    )


scene = np.random.default_rng(0).normal(0.45, 0.03, coins.shape)
scene[190:260, 30:110] += 0.3
for level, *where in [(0.4, (80, 80), 0.5, 1.5), (-0.3, (250, 90), 2.1, 1), (0.3, (230, 220), 4.2, 2)]:
    scene += level * xpcv.transform.warp(template, pose(*where), shape=scene.shape)
found = xpcv.hough.generalized(scene, template, angles=np.radians(range(0, 360, 10)), scales=[1, 1.5, 2])
outlines = np.array([pose(each.centers, each.angles, each.scales)(corners) for each in found])
sides = np.stack([outlines, np.roll(outlines, 1, axis=1)], axis=2).reshape(-1, 2, 2)
save("shapes.jpg", circles, xpcv.draw.segments(scene, sides))
