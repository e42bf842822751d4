"""Matches and a panorama."""

from pictures import sample, save

import xpcv
from xpcv import draw

scene, views = sample("coffee.png"), []
for left, angle, gain in [(170, 0, 1.0), (15, 0.06, 0.7), (325, -0.05, 0.85)]:
    move = xpcv.geometry.Rigid.from_parts(angle=angle, center=(left + 130, 200), translation=(-left, -30))
    views.append(xpcv.transform.warp(scene * (gain / 255), move, shape=(340, 260), order=3).clip(0, 1))
fit = xpcv.register.align(views[1], views[0])
save("matches.jpg", draw.matches(views[1], views[0], fit.source[fit.inliers], fit.destination[fit.inliers]))
save("panorama.jpg", *views, xpcv.register.stitch(views).image.clip(0, 1))
