import numpy as np

from tests.ops.registry import case
from xpcv.fit import alignment


@case(alignment.step_onto_planes, examples=4)
def matched(make):
    targets, normals = make.rng.normal(size=(90, 3)), make.rng.normal(0, (1, 1, 1, 0.1), (90, 4))
    count = make.each(90, 700)
    rows, owners = (make.rng.integers(90, size=size, dtype=np.int32) for size in (count, 90))
    moved = targets[rows] + make.rng.normal(0, 0.1, (count, 3))
    ways = np.array(alignment._generators(make.example, 3))
    return moved, rows, make.rng.random(count), targets, normals, owners, ways, "geman_mcclure", 0.5, 0.8


@case(alignment.probe_motion, examples=3)
def stepped(make):
    step = np.eye(4)
    step[:3] += make.rng.normal(0, 0.1, (3, 4))
    return make.rng.normal(size=(make.each(3, 32, 99), 3)), step, make.rng.normal(0, 0.1, (32, 3))
