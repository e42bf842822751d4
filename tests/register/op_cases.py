import numpy as np
from scipy import ndimage

from tests.shared.ops import case
from tests.shared.scenes import VIEW, matches
from xpcv.register._levels import sample_smoothly, steepest_pixels
from xpcv.register._patch_matching import corners_in_cells, track_patches
from xpcv.register._verification import tally_matches


@case(track_patches, examples=4, tolerance=1e-4)
def patches(make):
    target = ndimage.gaussian_filter(make.values((60, 70)), 2)
    source = np.roll(target, (2, -3), (0, 1))[:55, :66].copy()
    source[:25, :20], source[40, 50] = 7, np.nan
    backward = np.array([[1, 0.01, -2.6], [0, 1, 1.7], [1e-4, 0, 1]])
    corners = make.rng.uniform(3, 57, (make.each(1, 37), 2))
    return (
        source,
        target,
        corners,
        make.rng.random(len(corners)) < 0.8,
        backward,
        make.choice(1.0, 1.3),
        7,
        5,
        0.8,
    )


@case(tally_matches, examples=4, tolerance=1e-7)
def keypoints(make):
    count = make.each(9, 300)
    source, destination = (
        np.tile(x, (2, 1)) for x in matches(count=count, outliers=count // 3, seed=make.example)
    )
    zoom, angle, turn = make.rng.uniform([[0.4], [-3], [-1]], [[2], [3], [1]], (3, 2 * count)).astype(
        np.float32
    )
    threshold = make.choice(1.0, 40.0)
    return (
        source,
        destination,
        zoom[::-1] * 3,
        zoom * zoom[::-1] * 3,
        angle,
        angle + turn,
        VIEW.matrix,
        (400, 450),
        threshold,
        0.87,
        0.53,
        2.0,
    )


@case(steepest_pixels, examples=4)
def steepest(make):
    plane = make.values(make.shape(least=8)[1:], holes=True)
    return plane // make.each(1, 100), make.each(1, 3, 6)


@case(sample_smoothly, examples=4, tolerance=1e-4)
def smooth_samples(make):
    plane = make.values(make.shape(least=8)[1:], holes=True)
    xy = make.rng.uniform(-3, np.add(plane.shape[::-1], 3), (90, 2)).astype(np.float32)
    return plane, xy, (1.0, 0.01, -0.6, 0.0, 1.0, 0.7, 1e-4, 0.0, 1.0), 0.9


@case(corners_in_cells, examples=3)
def cell_corners(make):
    return make.values(make.shape(least=31)[1:], holes=True), make.each(1, 2, 3), make.choice(2, 5), 4.0
