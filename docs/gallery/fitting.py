"""Lines among outliers, and two outlines aligned."""

import numpy as np
from pictures import save

from xpcv import draw, fit
from xpcv.geometry import Line, Rigid

RED, BLUE, GREY = (220, 30, 30), (30, 90, 220), (70, 70, 70)
rng, paper = np.random.default_rng(0), np.full((300, 300), 255, np.uint8)


def dots(start, end, count):
    return np.linspace(start, end, count) + rng.normal(0, 2, (count, 2))


def with_line(picture, found, color):
    middle, along = found.model.project((150, 150)), 300 * found.model.normal[::-1] * (1, -1)
    return draw.segments(picture, [(middle - along, middle + along)], color=color)


points = np.vstack([dots((20, 40), (280, 200), 60), rng.uniform((10, 120), (160, 290), (50, 2))])
single = with_line(draw.points(paper, points, color=GREY), fit.least_squares(Line, points), BLUE)
single = with_line(single, fit.ransac(Line, points, threshold=5), RED)

corners = [(30, 60), (270, 100), (120, 280)]
points = np.vstack([*(dots(corners[i - 1], corners[i], 45) for i in range(3)), rng.uniform(0, 300, (60, 2))])
several = draw.points(paper, points, color=GREY)
for found in fit.ransac_many(Line, points, threshold=5):
    several = with_line(several, found, RED)

angle = np.linspace(0, 2 * np.pi, 160, endpoint=False)
outline = (
    np.c_[np.cos(angle), np.sin(angle)] * (90 + 22 * np.cos(2 * angle) + 16 * np.sin(3 * angle))[:, None]
    + 150
)
part = Rigid.from_parts(angle=0.35, center=(150, 150), translation=(12, -15))(outline[:110:2])
target = draw.points(paper, outline, color=GREY)
moved = fit.icp(part, outline).model(part)
save(
    "fitting.jpg",
    single,
    several,
    draw.points(target, part, color=RED),
    draw.points(target, moved, color=RED),
)
