"""A typical call of each public function at any size, for `benchmarks.scaling`.

A workload takes a number of pixels, and returns the call with its inputs bound. Points number a fiftieth of
the pixels. By default the function's contract entry is enlarged. Functions whose inputs must match one
another, or whose options set the size of the result, have a workload of their own here.
"""

import functools
import math
import tempfile

import numpy as np
from scipy import ndimage

import xpcv
from tests.camera import room
from tests.shared import boards, scenes
from tests.shared.contracts import load
from tests.shared.support import photo

WORKLOADS = {}
FIXED_SIZE = {
    "camera.rectify_pair": "two cameras",
    "camera.vanishing_line": "two points",
    "transform.fit_canvas": "a shape and a transform",
    **dict.fromkeys(
        ["fit.gradient_descent", "fit.grid_search", "fit.line_search"], "an objective and its bounds"
    ),
}


def workload(*names):
    """Register `make(function, pixels)`, which returns the positional arguments or a call of its own."""

    def register(make):
        def bound(name, pixels):
            function = functools.reduce(getattr, name.split("."), xpcv)
            made = make(function, pixels)
            return made if callable(made) else functools.partial(function, *made)

        WORKLOADS.update({name: functools.partial(bound, name) for name in names})
        return make

    return register


def all_workloads():
    enlarged = {name: functools.partial(enlarged_entry, entry) for name, entry in load().items()}
    return {name: make for name, make in sorted((enlarged | WORKLOADS).items()) if name not in FIXED_SIZE}


def enlarged_entry(entry, pixels):
    """Images grow by mirroring, and rows of points by repeating them with jitter."""
    inputs = entry.inputs()
    if entry.images:
        return functools.partial(entry, *(mirrored(image, pixels) for image in inputs))
    rng = np.random.default_rng(0)
    rows = rng.integers(len(inputs[0]), size=pixels // 50)
    inputs = [x[rows] if x.shape[:1] == inputs[0].shape[:1] else x for x in inputs]
    return functools.partial(
        entry, *(x + 1e-3 * x.std() * rng.random(x.shape) if x.dtype == float else x for x in inputs)
    )


def shape_of(pixels):
    return round(math.sqrt(pixels * 9 / 16)), round(math.sqrt(pixels * 16 / 9))


def mirrored(image, pixels):
    (height, width), channels = shape_of(pixels), [(0, 0)] * (image.ndim - 2)
    return np.pad(image, ((0, height), (0, width), *channels), "symmetric")[:height, :width].copy()


def image(pixels):
    return mirrored(photo(step=1), pixels)


def texture(pixels):
    """Grey uint8 that never repeats, so that each place has one match."""
    noise = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(shape_of(pixels), "f4"), 3)
    return np.clip(128 + 400 * noise, 0, 255).astype(np.uint8)


def places(pixels, count):
    """Points all over an image of so many pixels."""
    return np.random.default_rng(0).uniform(0, shape_of(pixels)[::-1], (count, 2))


def boxes(pixels):
    corners = places(pixels, pixels // 500)
    return np.c_[corners, corners + 20]


def solid(count):
    return np.random.default_rng(0).uniform(0, 4, (count, 3))


VIEWS = [boards.looking_at_board(turn) for turn in boards.TURNS]


@workload("camera.Camera")
def _(kind, pixels):
    points = solid(pixels // 50)
    return lambda: VIEWS[0].rays(VIEWS[0].project(points))


@workload("camera.Camera.undistort")
def _(undistort, pixels):
    height, width = shape_of(pixels)
    lens = [[width, 0, width / 2], [0, width, height / 2], [0, 0, 1]]
    return xpcv.camera.Camera(lens, distortion=boards.DISTORTION), image(pixels)


@workload("camera.calibrate")
def _(calibrate, pixels):
    board, rng = xpcv.camera.chessboard_points((7, 5)), np.random.default_rng(0)
    turns = rng.uniform(-0.5, 0.5, (max(4, pixels // 100_000), 3))
    views = [boards.looking_at_board(turn).project(board) + rng.normal(0, 0.1, (35, 2)) for turn in turns]
    return board, views, (240, 320)


@workload("camera.calibrate_stereo")
def _(calibrate, pixels):
    board, views, shape = WORKLOADS["camera.calibrate"](pixels).args
    return board, views, [view - (9, 0) for view in views], shape


@workload("camera.dlt")
def _(dlt, pixels):
    return solid(pixels // 50), VIEWS[0].project(solid(pixels // 50))


@workload("camera.triangulate")
def _(triangulate, pixels):
    return VIEWS, [view.project(solid(pixels // 50)) for view in VIEWS]


@workload("camera.depth")
def _(depth, pixels):
    return texture(pixels).astype(np.float32), 100, 2


@workload("camera.point_cloud")
def _(point_cloud, pixels):
    return texture(pixels).astype(np.float32), xpcv.camera.Camera(boards.LENS)


@workload("camera.disparity")
def _(disparity, pixels):
    scene = texture(pixels)
    return functools.partial(disparity, scene[:, :-9], scene[:, 9:], max_disparity=63)


@workload("camera.find_chessboard")
def _(find, pixels):
    return xpcv.transform.resize(boards.photograph(VIEWS[0]), shape_of(pixels)), (7, 5)


@workload("camera.vanishing_points")
def _(find, pixels):
    starts = places(2_000_000, pixels // 1000)
    toward = np.array([(-3000, 500), (5000, 600), (900, 9000)])[np.arange(len(starts)) % 3] - starts
    return (np.stack([starts, starts + 0.01 * toward], axis=1),)


@workload("camera.reconstruct")
def _(reconstruct, pixels):
    """All pairs of photos are matched, so their size grows and not their number."""
    photos = room.photos()[:3]
    zoom = max(1, math.sqrt(pixels / 3 / math.prod(photos[0].shape[:2])))
    return (
        [xpcv.transform.resize(each, [round(zoom * side) for side in each.shape[:2]]) for each in photos],
    )


@workload("geometry.inside")
def _(inside, pixels):
    """Each point meets each side, so only the points grow."""
    return solid(pixels // 50)[:, :2], solid(100)[:, :2]


@workload("track.link")
def _(link, pixels):
    points = places(pixels, pixels // 200)
    return functools.partial(link, [points, points + 1, points + 2], max_distance=3)


@workload("register.phase_correlation")
def _(correlate, pixels):
    scene = texture(pixels)
    return scene[:-3, :-9], scene[3:, 9:]


@workload("detect.suppress")
def _(suppress, pixels):
    return boxes(pixels), np.random.default_rng(1).random(pixels // 500)


@workload("io.read", "io.write", "io.read_flow", "io.write_flow", "io.read_points", "io.write_points")
def _(function, pixels):
    kind, folder = function.__name__.partition("_")[2], tempfile.TemporaryDirectory()
    write, name, make = {
        "": (xpcv.io.write, "a.png", image),
        "flow": (xpcv.io.write_flow, "a.flo", lambda pixels: image(pixels)[..., :2].astype(np.float32)),
        "points": (xpcv.io.write_points, "a.csv", lambda pixels: solid(pixels // 50)),
    }[kind]
    write(f"{folder.name}/{name}", content := make(pixels))
    return lambda: function(f"{folder.name}/{name}", *[content] * (function is write))


@workload("io.read_frames", "io.write_frames")
def _(function, pixels):
    folder, frames = tempfile.TemporaryDirectory(), [image(230_400)] * max(1, pixels // 230_400)
    xpcv.io.write_frames(f"{folder.name}/a.mp4", frames)
    if function is xpcv.io.write_frames:
        return lambda: function(f"{folder.name}/a.mp4", frames)
    return lambda: sum(1 for _ in function(f"{folder.name}/a.mp4"))


@workload("metrics.iou")
def _(iou, pixels):
    return boxes(pixels), boxes(50_000)


@workload("metrics.detections")
def _(score, pixels):
    truths, count = boxes(10_000), max(1, pixels // 20_000)
    return [(truths + 2, np.linspace(0, 1, len(truths)))] * count, [truths] * count


@workload("metrics.boundaries", "draw.boundary_errors")
def _(judge, pixels):
    """The tolerance stays at three pixels, and not at a share of the diagonal."""
    edges = xpcv.edges.canny(image(pixels))
    truths, tolerance = np.roll(edges, 1, axis=0)[None], 3 / math.hypot(*edges.shape)
    if judge is xpcv.draw.boundary_errors:
        return functools.partial(judge, edges, truths, tolerance=tolerance)
    return functools.partial(judge, [edges * 0.7], [truths], thresholds=5, tolerance=tolerance)


@workload("draw.points")
def _(draw, pixels):
    return functools.partial(draw, image(pixels), places(pixels, pixels // 1000), width=2)


@workload("draw.segments")
def _(draw, pixels):
    return functools.partial(draw, image(pixels), boxes(pixels).reshape(-1, 2, 2), width=2)


@workload("draw.boxes")
def _(draw, pixels):
    return functools.partial(draw, image(pixels), boxes(pixels), width=2)


@workload("draw.hog")
def _(draw, pixels):
    return (xpcv.features.hog(image(pixels // 4)),)


@workload("fit.ransac")
def _(ransac, pixels):
    return xpcv.geometry.Homography, *scenes.matches(count=pixels // 50, outliers=pixels // 150)


@workload("fit.icp")
def _(icp, pixels):
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 2, pixels // 50))
    first, second = np.stack([x, y, 0.3 * np.sin(3 * x) * np.cos(2 * y)], axis=2)
    return first, xpcv.geometry.Rigid.from_parts(angle=(0.02, 0, 0.05), translation=(0.03, 0, 0))(second)


@workload("flow.track")
def _(track, pixels):
    scene = texture(pixels)
    return scene, np.roll(scene, 2, axis=1), places(pixels, pixels // 1000)


@workload("geometry.Homography", "geometry.Affine", "geometry.Similarity", "geometry.Rigid")
@workload("geometry.Translation")
def _(kind, pixels):
    return functools.partial(kind([[1, 0, 3], [0, 1, 4], [0, 0, 1]]), places(pixels, pixels // 50))


@workload("geometry.Line", "geometry.Circle", "geometry.Plane")
def _(kind, pixels):
    points = solid(pixels // 50)[:, : 2 + (kind is xpcv.geometry.Plane)].copy()
    return functools.partial(kind(points[0], 2.0).distance, points)


@workload("geometry.Fundamental")
def _(kind, pixels):
    matrix = [[0.0, -1, 2], [2, 0, -3], [-2, 3, -3]]
    return functools.partial(kind(matrix).distance, *scenes.two_views(pixels // 50))


@workload("register.align", "register.stitch")
def _(function, pixels):
    scene = texture(pixels)
    pair = scene[:-5, : -scene.shape[1] // 5], scene[5:, scene.shape[1] // 5 :]
    return pair if function is xpcv.register.align else (pair,)


@workload("register.stabilize")
def _(stabilize, pixels):
    scene = texture(pixels)
    return lambda: list(stabilize([scene[:, x : x - 9] for x in (0, 3, 1)]))


@workload("retarget.carve")
def _(carve, pixels):
    """Ten seams, whatever the width."""
    return image(pixels), (shape_of(pixels)[0], shape_of(pixels)[1] - 10)


@workload("retarget.remove_object")
def _(remove, pixels):
    return image(pixels), np.pad(np.ones((9, 9), bool), [(9, side - 18) for side in shape_of(pixels)])


@workload("retarget.carve_video")
def _(carve, pixels):
    frames = [np.roll(image(pixels), shift, axis=1) for shift in range(2)]
    return frames, (shape_of(pixels)[0], shape_of(pixels)[1] - 10)


@workload("retarget.crop", "transform.resize")
def _(function, pixels):
    return image(pixels), shape_of(pixels // 4)


@workload("transform.warp")
def _(warp, pixels):
    return image(pixels), [[0.95, 0.08, 20], [-0.05, 1.02, 30], [0.04 / shape_of(pixels)[1], 0, 1]]


@workload("transform.coverage")
def _(coverage, pixels):
    return shape_of(pixels), [[0.95, 0.08, 20], [-0.05, 1.02, 30]]


@workload("transform.remap")
def _(remap, pixels):
    return image(pixels), np.stack(np.indices(shape_of(pixels), np.float32)[::-1], axis=2) * 0.9


@workload("transform.rectify")
def _(rectify, pixels):
    corners = np.array([(0.1, 0.1), (0.9, 0.15), (0.95, 0.9), (0.05, 0.85)])
    return image(pixels), corners * shape_of(pixels)[::-1]


@workload("features.match")
def _(match, pixels):
    """All pairs are compared, so only one of the sets grows."""
    return tuple(np.random.default_rng(count).random((count, 128), "f4") for count in (pixels // 500, 2000))


@workload("learn.KNN", "learn.Fisherfaces")
def _(kind, pixels):
    """All pairs are compared, so only the queries grow."""
    samples = solid(pixels // 50)
    return functools.partial(kind().fit(solid(300), np.arange(300) % 3).predict, samples)


@workload("learn.SVM", "learn.cross_validate")
def _(function, pixels):
    """With the linear kernel. The intersection kernel compares all pairs."""
    samples = solid(pixels // 50)
    labels = (samples.sum(axis=1) + np.random.default_rng(1).normal(size=len(samples))) > 6
    if function is xpcv.learn.SVM:
        return functools.partial(function().fit, samples, labels)
    return xpcv.learn.SVM(), samples, labels
