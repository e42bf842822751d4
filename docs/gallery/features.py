"""Keypoints, templates, HOG, matches and a panorama."""

import numpy as np
from pictures import sample, save

import xpcv
from xpcv import draw, features

GREEN = (0, 255, 90)

photo = sample("astronaut.png")[:360, 60:420]
classes = features.structure_tensor(photo, sigma=2).classify(threshold=30)
points = (
    features.corners(photo, count=120),
    features.blobs(photo, count=60, min_sigma=3),
    features.sift(photo, count=200),
)
legend = np.array([(0, 0, 0), (90, 90, 90), GREEN], np.uint8)
save("keypoints.jpg", legend[classes], *(draw.points(photo, each, color=GREEN) for each in points))

key = np.zeros((360, 360), np.float32)
key[175:186, 150:215] = key[186:198, 192:199] = key[186:195, 205:212] = key[166:195, 143:166] = 1
key[174:187, 149:160] = 0
turns = [(0.7, -90, -80), (2.6, 80, -40), (-1.3, -20, 95)]
moves = [xpcv.geometry.Rigid.from_parts(angle=a, center=(180, 180), translation=xy) for a, *xy in turns]
table = 0.2 + 0.6 * sum(xpcv.transform.warp(key, move) for move in moves)
table += np.random.default_rng(0).normal(0, 0.05, table.shape)
found = features.match_rotated(table, key[158:203, 137:222])
axes = 45 * np.stack([np.cos(found.angle), np.sin(found.angle)], axis=1)
pointers = draw.segments(table, np.stack([found.xy, found.xy + axes], axis=1), width=3)
scores = features.match_template(photo, photo[88:114, 128:160])
stars = draw.hog(features.hog(photo, cell=12), size=12)
save("templates.jpg", scores.clip(0, 1) ** 2, draw.points(pointers, found.xy, width=4), stars, width=1000)

scene, views = sample("coffee.png"), []
for left, angle, gain in [(170, 0, 1.0), (15, 0.06, 0.7), (325, -0.05, 0.85)]:
    move = xpcv.geometry.Rigid.from_parts(angle=angle, center=(left + 130, 200), translation=(-left, -30))
    views.append(xpcv.transform.warp(scene * (gain / 255), move, shape=(340, 260), order=3).clip(0, 1))
fit = xpcv.register.align(views[1], views[0])
save("matches.jpg", draw.matches(views[1], views[0], fit.source[fit.inliers], fit.destination[fit.inliers]))
save("panorama.jpg", *views, xpcv.register.stitch(views).image.clip(0, 1))
