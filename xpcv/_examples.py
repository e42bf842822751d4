"""A small call of every public function, with each choice of its options. `backend.warm_up` runs them."""

import functools
import inspect
import sys
import typing
from collections.abc import Callable, Iterator

import numpy as np

import xpcv
from xpcv._typing import Array, BackendName, Tree
from xpcv.transform._sampling import LIMITS
from xpcv.transform._splat import splat_projected

_SHAPE = 96, 128
_BOARD = 4, 3
_KINDS = (
    ("uint8", 3), ("uint8", 1), ("float32", 1), ("float32", 3), ("uint16", 1), ("uint16", 3), ("float64", 1),
    ("float64", 3), ("uint8", 4),
)  # fmt: skip
_NEED_AN_OPTION = {"grabcut", "erode", "dilate", "opening", "closing"}
_CHOICES_WITHOUT_KERNELS = {"border", "channel_axis", "has_alpha"}


def _scene(dtype: str, channels: int) -> Array:
    """Blocks that have corners and keypoints, a chessboard and a disc."""
    rng, (y, x) = np.random.default_rng(0), np.indices(_SHAPE)
    pixels = rng.uniform(0.2, 0.8, (20, 26, 3))[y // 5, x // 5]
    pixels[:56, :66] = 0.9
    pixels[8:48, 8:58] = (0.1 + 0.8 * ((y // 10 + x // 10) % 2))[:40, :50, None]
    pixels[np.hypot(x - 95, y - 25) < 12] = 1
    pixels = np.dstack([pixels, x < 120])
    pixels = pixels * (1 if dtype.startswith("float") else np.iinfo(dtype).max)
    return np.ascontiguousarray(pixels[..., :channels] if channels > 1 else pixels[..., 0], dtype)


def _arguments(image: Array, backend: BackendName) -> dict[str, Callable[[], Tree]]:
    """A value for each required parameter, by its name, or by its function's and its own."""
    rng = np.random.default_rng(0)

    def placed(values: Tree) -> Callable[[], Tree]:
        return lambda: xpcv.backend.asarray(np.asarray(values), backend)

    gray = image if image.ndim == 2 else image[..., 0]
    photo, moved, mask = placed(image), placed(np.roll(image, -3, 1)), placed(gray > gray.mean())
    points = rng.uniform(8, 80, (60, 2))
    world = np.column_stack([points / 80, 3 + np.sin(points.sum(1) / 9) * (points[:, 0] > 60)])
    ground = rng.uniform(-1, 1, (9000, 2))
    K = np.array([[100.0, 0, 64], [0, 100, 48], [0, 0, 1]])
    cameras = [xpcv.camera.Camera(placed(K)(), t=placed([x, 0.0, 0])()) for x in (0, -1)]
    boxes = np.concatenate([points, points + 9], axis=1)

    def labels() -> Array:
        return xpcv.regions.label(mask())

    def edges() -> Array:
        return xpcv.edges.canny(photo())

    groups: dict[str, Callable[[], Tree]] = {
        "image a disparity.left moving": photo,
        "b right fixed reference": moved,
        "images frames": lambda: [photo(), moved()],
        "mask": mask,
        "remove_object.mask": placed(
            np.pad(np.ones((2, 2), bool), ((9, _SHAPE[0] - 11), (9, _SHAPE[1] - 11)))
        ),
        "contours.image": mask,
        "edges": edges,
        "labels markers labels.found": labels,
        "strength direction response height disparity depth": placed(gray.astype(np.float32)),
        "template": placed(image[10:40, 80:110]),
        "kernel": lambda: rng.random((5, 5)),
        "sigma narrow low factor bandwidth focal baseline angle": lambda: 1.2,
        "derivative.direction": lambda: "x",
        "wide high radius width k area gamma tolerance distance": lambda: 2,
        "size": lambda: 3,
        "count": lambda: 20,
        "text": lambda: "xp",
        "text.xy": lambda: (9, 9),
        "radii": lambda: (8, 16),
        "shape source_shape": lambda: (90, 120),
        "transform": lambda: placed([[1, 0.1, 2], [0, 1, 3], [1e-4, 0, 1]])(),
        "xy flow truth": placed(rng.uniform(0, 9, (*_SHAPE, 2)).astype(np.float32)),
        "corners": lambda: _BOARD,
        "rectify.corners": lambda: [(20, 10), (107, 10), (120, 85), (7, 85)],  # as a whole photo shows one
        "convert.source": lambda: "rgb",
        "convert.target": lambda: "hsv",
        "polygon polygons points source points.found points_a points_b": placed(points),
        "terrain register_clouds.source register_clouds.target": placed(
            np.column_stack([ground, np.sin(3 * ground).prod(axis=1)])
        ),
        "target": placed(points + 0.5),
        "descriptors_a descriptors_b": placed(rng.random((200, 128), np.float32)),
        "boxes boxes_a boxes_b boxes.found": placed(boxes),
        "suppress.scores": placed(points[:, 0]),
        "segments segments.found": placed(boxes.reshape(-1, 2, 2) + rng.normal(0, 0.1, (60, 2, 2))),
        "lines.found": lambda: xpcv.hough.lines(edges()),
        "circles.found": lambda: xpcv.hough.circles(photo(), (8, 16)),
        "bundle_adjust.points locate.points": placed(world),
        "observations": lambda: (
            *(placed(each)() for each in np.indices((2, 60)).reshape(2, -1)),
            placed(np.concatenate([xpcv.backend.to_numpy(each).project(world) for each in cameras]))(),
        ),
        "cameras": lambda: cameras,
        "camera camera_a camera_b": lambda: cameras[0],
        "triangulate.pixels": lambda: [camera.project(placed(world)()) for camera in cameras],
        "dlt.points from_homogeneous.points": placed(world),
        "pixels_b": lambda: cameras[1].project(placed(world)()),
        "dlt.pixels locate.pixels pixels_a": lambda: cameras[0].project(placed(world)()),
        "strengths": lambda: [placed(gray / gray.max())()],
        "boundaries.truths": lambda: [[edges()]],
    }
    return {name: make for names, make in groups.items() for name in names.split()}


def _volumes(image: Array, backend: BackendName) -> dict[str, Callable[[], Tree]]:
    v = xpcv.backend.asarray(np.stack([image[:40, :64]] * 6), backend)
    bright = xpcv.volume.threshold(v)
    values = {"v": v, "height": v, "mask": bright, "markers": bright, "labels": bright}
    given = values | {"shape": (4, 30, 70), "T": np.eye(4)}
    return {name: functools.partial(given.get, name) for name in given}


def _choices(function: Callable[..., object]) -> Iterator[dict[str, object]]:
    """The defaults, and then each other value of each option that has a few."""
    yield {}
    for name, option in inspect.signature(function).parameters.items():
        if name in _CHOICES_WITHOUT_KERNELS or option.default is option.empty:
            continue
        is_choice = typing.get_origin(option.annotation) is typing.Literal
        values = (
            (True, False) if option.annotation is bool else typing.get_args(option.annotation) * is_choice
        )
        yield from ({name: value} for value in values if value != option.default)


def _further_calls(topic: str, given: dict[str, Callable[[], Tree]]) -> Iterator[Callable[[], object]]:
    """Calls whose arguments depend on each other, and methods."""
    image, points, target, geometry = given["image"](), given["points"](), given["target"](), xpcv.geometry
    classes = np.arange(60) % 2
    if topic == "fit":
        for fit in (xpcv.fit.ransac, xpcv.fit.least_squares, xpcv.fit.robust):
            for pair in (geometry.Translation, geometry.Rigid, geometry.Similarity, geometry.Affine):
                yield functools.partial(fit, pair, points, target)
            yield functools.partial(fit, geometry.Homography, points, target)
            yield functools.partial(fit, geometry.Fundamental, *given["triangulate.pixels"]())
            yield from (
                functools.partial(fit, shape, points)
                for shape in (geometry.Line, geometry.Circle, geometry.Ellipse)
            )
            yield functools.partial(fit, geometry.Plane, given["dlt.points"]())
        yield lambda: xpcv.fit.ransac(geometry.Fundamental, points, target + 0.01 * (points % 7), threshold=1)
        terrain = given["terrain"]()
        for cloud in (terrain[::9, :], terrain):
            yield functools.partial(lambda each: xpcv.fit.icp(each, each + 0.01).inliers, cloud)
    elif topic == "camera":
        world, K = given["dlt.points"](), given["camera"]().K
        for terms in (4, 8, 5):
            distortion = 0.1 * np.eye(terms)[0]
            camera = xpcv.camera.Camera(K, distortion=distortion, lens="fisheye" if terms == 4 else "pinhole")
            yield functools.partial(camera.undistort, image)
            yield functools.partial(camera.undistort_points, camera.project(world))
        yield lambda: xpcv.camera.calibrate(world, [camera.project(world)], _SHAPE)
    elif topic == "segment":
        yield lambda: xpcv.segment.Background().apply(image)
        yield lambda: xpcv.segment.grabcut(image, (80, 10, 110, 40))
    elif topic == "track":
        yield lambda: xpcv.track.BoxTracker(image, (80, 10, 110, 40)).update(given["b"]())
    elif topic == "regions":
        yield from (functools.partial(xpcv.regions.opening, each, 2) for each in (image, given["mask"]()))
        yield lambda: xpcv.regions.contours(given["labels"]())
    elif topic == "filters":
        yield from (functools.partial(xpcv.filters.median, image, size) for size in (5, 9))
    elif topic == "transform":
        for shape, order in ((48, 64), 1), ((48, 64), 3), ((150, 200), 1), ((150, 200), 3):
            yield functools.partial(xpcv.transform.resize, image, shape, order=order)
        wide = xpcv.transform.resize(image, (96, 260), order=0)  # narrow levels have another kernel
        yield from (functools.partial(xpcv.transform.pyramid, each) for each in (wide, image[:, :64, ...]))
        planes = given["strength"]()[None, ..., None]  # for the backward pass of PyTorch
        yield lambda: splat_projected(planes, given["transform"]()[None, ...], _SHAPE, "constant", LIMITS)
        yield lambda: xpcv.transform.warp(image, np.diag([0.4, 0.4, 1]))
        yield from (functools.partial(xpcv.transform.rotate, image, 0.3, order=order) for order in (0, 3))
    elif topic == "color" and image.shape[-1] == 3:
        for space in typing.get_args(inspect.signature(xpcv.color.convert).parameters["target"].annotation):
            yield functools.partial(xpcv.color.convert, xpcv.color.convert(image, "rgb", space), space, "rgb")
    elif topic == "learn":
        for model in (
            xpcv.learn.SVM(),
            xpcv.learn.SVM(kernel="intersection"),
            xpcv.learn.KNN(),
            xpcv.learn.LDA(),
        ):
            yield functools.partial(model.fit(points, classes).predict, points)
        yield lambda: xpcv.learn.BagOfWords(2).fit_transform(given["images"]())
    elif topic == "detect":
        scenes, boxes = [image, given["b"]()], [[(8, 8, 56, 48)], [(5, 8, 53, 48)]]
        for detector in (xpcv.detect.HogDetector(), xpcv.detect.PartsDetector()):
            yield functools.partial(detector.fit(scenes, boxes).predict, image)


def example_calls(
    topic: str, backend: BackendName, dtype: str, channels: int
) -> Iterator[Callable[[], object]]:
    """Functions that need an argument of no known name have no kernel of their own, and are left out."""
    given, module = _arguments(_scene(dtype, channels), backend), getattr(xpcv, topic)
    if topic == "volume":
        given |= _volumes(_scene(dtype, 1), backend)
    for function in filter(inspect.isfunction, (getattr(module, name) for name in module.__all__)):
        parameters = inspect.signature(function).parameters
        names = [
            name
            for name, parameter in parameters.items()
            if parameter.default is parameter.empty
            or (name, parameter.kind) == ("radius", parameter.POSITIONAL_OR_KEYWORD)
        ]
        makers = [given.get(f"{function.__name__}.{name}") or given.get(name) for name in names]
        if (
            all(makers)
            and function.__name__ not in _NEED_AN_OPTION
            and function is not xpcv.camera.reconstruct  # the scene has no depth
            and (channels == 3 or function is not xpcv.color.convert)
        ):
            values = [make() for make in makers if make]
            yield from (functools.partial(function, *values, **options) for options in _choices(function))
    yield from _further_calls(topic, given)


def _main(topic: str) -> None:
    from xpcv.backend.cpu.common.cache import require_writable_cache

    require_writable_cache()
    for backend in xpcv.backend.available():
        for dtype, channels in _KINDS:
            for call in example_calls(topic, backend, dtype, channels):
                call()


if __name__ == "__main__":
    _main(sys.argv[1])
