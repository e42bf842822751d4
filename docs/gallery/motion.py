"""Tracks and flow of a made-up motion, and a shaky clip before and after."""

import numpy as np
from pictures import sample, save

import xpcv
from xpcv.geometry import Rigid

photo = sample("coffee.png")
y, x = np.indices(photo.shape[:2])
saucer = np.hypot((x - 290) / 200, (y - 215) / 190) < 1
turn, slide = Rigid.from_parts(angle=0.05, center=(290, 215)), Rigid.from_parts(translation=(4, 1))
later = np.where(
    xpcv.transform.warp(saucer, turn, order=0)[..., None],
    xpcv.transform.warp(photo, turn),
    xpcv.transform.warp(photo, slide, border="mirror"),
)
points = xpcv.features.corners(photo, count=300, method="shi_tomasi", min_distance=8).xy
tracks = xpcv.flow.track(photo, later, points)
trails = xpcv.draw.segments(
    photo, np.stack([points, tracks.xy], axis=1)[tracks.found], color=(0, 255, 255), width=2.5
)
save(
    "flow.jpg",
    trails,
    *(
        xpcv.draw.flow(method(photo, later), max_speed=10)
        for method in (xpcv.flow.lucas_kanade, xpcv.flow.robust)
    ),
)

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
