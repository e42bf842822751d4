import numpy as np

from tests.shared.ops import case
from xpcv.camera import _disparity as stereo
from xpcv.camera._adjustment import Views, normal_equations
from xpcv.camera._bundle import eliminate_points
from xpcv.camera._depth import lift_depths
from xpcv.camera._five_point import five_point
from xpcv.camera._lens import distorted_grid, invert_lens, project_points
from xpcv.camera._locate import pose_errors, pose_rows
from xpcv.camera._relative_pose import epipolar_errors, step_poses
from xpcv.camera._triangulate import intersect_rays
from xpcv.geometry._matrices import rotation_3d


@case(stereo.census, examples=6)
def planes(make):
    values = make.values(make.shape(), holes=True).round()
    return values, np.full(len(values), 1.5, np.float32), make.values(len(values))


@case(stereo.census_pair, examples=4)
def pairs(make):
    """Whole numbers, whose blur is exact."""
    left, right = make.values((2, *make.shape()), holes=True).round()
    return (
        left,
        right,
        tuple(make.values((2, len(left)))),
        (3 / 16, 10 / 16, 3 / 16),
        (make.each(0.01, 0.4, 99), 0.25, 0.75),
        0.01,
        0.2,
    )


@case(stereo.match_codes, examples=7)
def signatures(make):
    shape, levels = make.each(
        ((1, 35, 40), 20),
        ((2, 5, 70), 64),
        ((1, 17, 135), 33),
        ((1, 1, 1), 1),
        ((1, 2, 9), 32),
        ((1, 2, 270), 260),
        ((1, 3, 140), 128),
    )
    right = make.values(shape, np.uint32) >> 6
    noise = make.values(shape, np.uint32) & make.values(shape, np.uint32) & make.values(shape, np.uint32) >> 5
    left = np.where(
        make.rng.random(shape) < 0.3,
        make.values(shape, np.uint32) >> 6,
        np.roll(right, levels // 3, 2) ^ noise,
    )
    return left, right, levels, (14, 39, 18, 9)


def disparities(make):
    values = make.values(make.shape(), np.uint16) >> 9
    return np.where(make.mask(values.shape), values, stereo.UNKNOWN)


case(stereo.drop_speckles, examples=6)(lambda make: (disparities(make), 4, make.choice(1, 3), 24))
case(stereo.fill_from_background, examples=6)(lambda make: (disparities(make),))


@case(stereo.clean_matches, examples=6)
def speckled(make):
    return *matches(make), (4, make.choice(1, 3), 24)


@case(stereo.rate_matches, examples=4)
def evidence(make):
    kept = disparities(make)
    planes, span = make.values(kept.shape, holes=True), np.arange(1, 1 - len(kept), -1, dtype=np.float32)
    return planes, span, kept // 2, kept, make.values(kept.shape, np.uint8), make.each(25, 5), 120, 128


case(stereo.grade_evidence, examples=4)(lambda make: (*evidence(make)[:5], 120, 128))


@case(stereo.shared_bits, examples=6)
def matches(make):
    values = disparities(make)
    return make.values(values.shape, np.uint32), make.values(values.shape, np.uint32), values, 7


def any_lens(make):
    """Five coefficients, a fisheye's four, and eight, in turn."""
    return make.rng.normal(0, [0.4, 0.05, 0.01, 0.01, 0.01, 0.1, 0.01, 0.01])[: make.each(5, 4, 8)]


@case(distorted_grid, examples=6)
def lenses(make):
    inner = np.array([[60, 0.5, 30], [0, 62, 20], [0, 0, 1]])
    backward = np.linalg.inv(inner) + make.rng.normal(0, 1e-3, (3, 3))
    return backward, any_lens(make), inner, make.shape(8)[1:], np.dtype("f4")


@case(invert_lens, examples=9)
def pixels(make):
    inner, points = np.array([[60, 0.5, 30], [0, 62, 20], [0, 0, 1]]), make.rng.uniform(-20, 80, (300, 2))
    points[7] = np.nan
    coefficients = (make.example < 6) * any_lens(make)
    return points, inner, coefficients, make.each(False, True), 30, 0.25, 1e-9


@case(project_points, examples=8)
def world(make):
    inner, lens = np.array([[60, 0.5, 30], [0, 62, 20], [0, 0, 1]]), np.array([-0.5, 0.05, 0.01, 0.002, 0])
    rotation, shift = rotation_3d(make.rng.normal(size=3)), make.rng.normal(0, 0.1, 3)
    lens = lens * (1, 1, 1, 1, make.example) if make.example < 4 else any_lens(make)
    return make.rng.normal(size=(2, 90, 3)), rotation, shift, inner, lens


@case(intersect_rays, examples=4)
def rays(make):
    views = make.each(2, 3)
    rotations, centers = rotation_3d(make.rng.normal(0, 0.2, (views, 3))), make.rng.normal(size=(views, 3, 1))
    local = rotations @ (make.rng.normal([[0], [0], [9]], 1, (3, 50)) - centers)
    local[:, :2] += make.rng.normal(0, 0.01, (views, 2, 50))
    local[0, 0, :9] += 9
    return (local / local[:, 2:]).mT, rotations, np.array([[[90, 1.0], [0, 80]]] * views), centers, 4, 1e-14


@case(normal_equations, examples=3)
def adjusted(make):
    views = Views(*(make.rng.random((3, 9, size)) for size in (3, 2, 1)))
    poses = rotation_3d(make.rng.normal(size=(3, 3))), make.rng.random((3, 3)) + 4
    return *views, make.rng.random(10), *poses, np.arange(make.each(4, 7, 10))


@case(eliminate_points, examples=3)
def bundles(make):
    terms, owners = make.each(0, 1, 3), np.repeat(range(4), [3, 4, 3, 5])
    columns = np.array([[*range(6 * view, 6 * view + 6), *range(18, 18 + terms)] for view in range(3)])
    rows = make.rng.normal(size=(2, 10 + terms, 15))
    return rows, columns, make.rng.integers(3, size=15), owners, 4, 18 + terms, 0.01


def normals(make, *shapes):
    return tuple(make.rng.normal(size=shape) for shape in shapes)


def poses(make):
    turns, shifts, rows = normals(make, (3, 3), (3, 3), (21, 22))
    return rows, np.c_[rotation_3d(turns).reshape(3, 9), shifts / np.linalg.norm(shifts, axis=1)[:, None]]


case(epipolar_errors, examples=2)(lambda make: (*poses(make), 0.5))
case(step_poses, examples=2)(lambda make: (*poses(make), make.rng.random((3, 21)).round(1), 1e-9))
for each in (pose_errors, pose_rows):
    case(each, examples=2)(lambda make: normals(make, (21, 12), (3, 12)))


@case(five_point, examples=3)
def five_matches(make):
    points = make.rng.uniform((-2, -2, 4), (2, 2, 8), (6, 5, 3))
    moved = points @ rotation_3d(make.rng.normal(0, 0.2, (6, 3))) + make.rng.normal(size=(6, 1, 3))
    return *(each / np.linalg.norm(each, axis=2, keepdims=True) for each in (points, moved)), 0.002


@case(lift_depths, examples=4)
def depths(make):
    depth = make.values(make.shape()[1:], make.each(np.float32, np.float64), holes=True) - make.each(
        50, 50, 300
    )
    return np.where(depth > 200, np.inf, depth), make.rng.normal(size=(3, 4))
