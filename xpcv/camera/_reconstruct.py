"""Cameras and points from unordered photos."""

import itertools
import math
from collections.abc import Iterable, Sequence

from xpcv import features, fit
from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, PathLike, Progress, Rng
from xpcv.backend.arrays import host_namespace, namespace, to_numpy
from xpcv.backend.checks import FitError
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.primitives import gather, host_step
from xpcv.backend.progress import track
from xpcv.backend.records import record
from xpcv.camera._export import save_scene
from xpcv.camera._mapper import MIN_MATCHES, Mapper
from xpcv.camera._pinhole import Camera, as_camera, check_size
from xpcv.color._ranges import finite_extremes, to_opaque_bytes
from xpcv.fit._ransac_loop import sampling_key
from xpcv.geometry import Fundamental, Homography

# Every pair of photos is matched.
MAX_PHOTOS, _KEYPOINTS = 300, 8000
# The greatest reprojection error: so many pixels, or this fraction of a larger photo's size.
_THRESHOLD, _RELATIVE_THRESHOLD = 2.0, 1e-3
# The focal length is sought in this range of multiples of the photo's size. Flat scenes leave it at the last.
_FOCAL_RANGE, _USUAL_FOCAL = (0.3, 6.0), 1.2
_VERIFYING_ITERATIONS = 2000


@record
class Reconstruction:
    """A scene, in a frame and at a scale of its own.

    Attributes
    ----------
    cameras : list of Camera or None
        One for each image; None if it could not be placed.
    points : array, shape (N, 3)
        The scene's points.
    colors : uint8 array, shape (N, 3)
        Their red, green and blue.
    rms : float
        The root mean square reprojection error, in pixels.
    observations : (array, array, array)
        The (M,) indices of images, the (M,) indices of points, and the (M, 2) pixels at which they are seen.
    """

    cameras: list[Camera | None]
    points: Array
    colors: Array
    rms: float
    observations: tuple[Array, Array, Array]

    def save(self, path: PathLike, *, names: Sequence[str] | None = None) -> None:
        """Write the coloured points, or the whole model.

        Parameters
        ----------
        path : str or path
            A .ply for the points; or a folder, for a model in COLMAP's text format.
        names : sequence of str, optional
            The images' file names, for images.txt. By default their indices.
        """
        save_scene(path, names, *to_numpy((self.cameras, self.points, self.colors, self.observations)))


def _colors(image: Array, xy: Array, has_alpha: HasAlpha) -> Array:
    xp = namespace(image)
    low, high = (0.0, 255.0) if image.dtype == xp.uint8 else map(float, finite_extremes(image))
    shown = to_opaque_bytes(image, (min(low, 0.0), high if high > min(low, 0.0) else 1.0), has_alpha)
    pixels, (height, width) = xp.astype(xp.round(xy), xp.int64), image.shape[:2]
    cells = xp.clip(pixels[:, 1], 0, height - 1) * width + xp.clip(pixels[:, 0], 0, width - 1)
    return xp.broadcast_to(gather(xp.reshape(shown, (height * width, -1)), cells), (xy.shape[0], 3))


def _guessed_camera(shape: tuple[int, ...], factor: float) -> Camera:
    (height, width), focal = shape, factor * max(shape)
    inner = [[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]]
    return Camera(host_namespace.asarray(inner), shape=(height, width))


def _focal_factor(essentials: list[Array], weights: list[int]) -> float:
    """The one that makes two singular values most nearly equal (Mendonça and Cipolla 1999)."""
    if not essentials:
        return _USUAL_FOCAL
    xp, factors = host_namespace, host_namespace.geomspace(*_FOCAL_RANGE, 100)
    zoom = xp.stack([factors, factors, xp.ones_like(factors)], axis=1)[:, None]
    values = xp.linalg.svdvals(zoom[..., None] * xp.stack(essentials) * zoom[..., None, :])
    return float(factors[xp.argmin(xp.sqrt(1 - values[..., 1] / values[..., 0]) @ xp.asarray(weights))])


@host_step
def _map_scene(
    positions: list[Array],
    colors: list[Array],
    matches: dict[tuple[int, int], Array],
    shapes: list[tuple[int, ...]],
    lens: Camera | None,
    key: int,
    progress: Progress,
) -> Reconstruction:
    xp, threshold = host_namespace, max(_THRESHOLD, _RELATIVE_THRESHOLD * max(map(max, shapes)))
    cameras = [
        _guessed_camera(shape, 1.0)
        if lens is None
        else Camera(lens.K, distortion=lens.distortion, lens=lens.lens, shape=(shape[0], shape[1]))
        for shape in shapes
    ]
    ideal = [camera.undistort_points(xy) for camera, xy in zip(cameras, positions, strict=True)]
    views = xp.repeat(xp.arange(len(shapes)), [len(each) for each in positions])
    pixels, starts = xp.concat(positions).astype(float), xp.searchsorted(views, xp.arange(len(shapes)))
    links, essentials, weights = [xp.zeros((0, 2), dtype=xp.int64)], [], []
    for (i, j), pairs in matches.items():
        pairs = pairs[xp.isfinite(ideal[i][pairs[:, 0], 0] + ideal[j][pairs[:, 1], 0])]
        for model in (Fundamental, Homography):  # a flat scene has only the second
            data = ideal[i][pairs[:, 0]], ideal[j][pairs[:, 1]]
            if found := fit.ransac(
                model,
                *data,
                threshold=threshold,
                min_inliers=MIN_MATCHES,
                max_iterations=_VERIFYING_ITERATIONS,
                rng=key,
            ):
                links.append(pairs[found.inliers] + starts[[i, j]])
                if model is Fundamental:
                    essentials.append(cameras[j].K.T @ found.model.matrix @ cameras[i].K)
                    weights.append(len(links[-1]))
                break
    if lens is None:
        factor = _focal_factor(essentials, weights)
        cameras = [_guessed_camera(shape, factor) for shape in shapes]
    # A place with several orientations is several keypoints, but one observation.
    _, first, place = xp.unique(
        xp.column_stack([views, pixels]), return_index=True, return_inverse=True, axis=0
    )
    joined = first[place.ravel()][xp.concat(links)]
    joined = xp.stack(xp.divmod(xp.unique(joined @ xp.asarray([len(views), 1])), max(len(views), 1)), axis=1)
    mapper = Mapper(cameras, pixels, views, joined, threshold, key)
    if not mapper.start():
        raise FitError(
            "no two photos show one scene from different places; move between photos, and let them overlap"
        )
    for _ in track(mapper.run(2 if lens is None else 0), "Placing", progress, len(shapes) - 2):
        pass
    seen = xp.flatnonzero(mapper.owners >= 0)
    owners, counts = mapper.owners[seen], xp.bincount(views[seen], minlength=len(shapes))
    tints = [xp.bincount(owners, each) / xp.bincount(owners) for each in xp.concat(colors)[seen].T]
    return Reconstruction(
        [each if count else None for each, count in zip(mapper.cameras, counts, strict=True)],
        mapper.points,
        xp.stack(tints, axis=1).round().astype(xp.uint8),
        math.sqrt(xp.mean(mapper.errors(seen, mapper.points[owners]) ** 2)),
        (views[seen], owners, pixels[seen]),
    )


@public
def reconstruct(
    images: Iterable[ArrayLike],
    *,
    camera: Camera | ArrayLike | None = None,
    rng: Rng = 0,
    progress: Progress = False,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Reconstruction:
    """Find where photos of a still scene were taken, and the points that they show.

    Parameters
    ----------
    images : iterable of arrays, shape (H, W) or (H, W, C)
        From 2 to 300 photos by one camera at one zoom, in any order. A generator saves memory.
    camera : Camera, optional
        The lens. Without it, the focal length and k1 are estimated, which takes three or more photos.

    Returns
    -------
    reconstruction : Reconstruction
        `FitError` is raised if no two photos show depth. Keypoints are found and matched on the images'
        device, and the rest is solved on the host.
    """
    lens, key = None if camera is None else as_camera(camera), sampling_key(rng)
    keypoints, colors, shapes = [], [], []
    for index, image in enumerate(track(images, "Keypoints", progress)):
        stack = as_stack(image, channel_axis, has_alpha)[0]
        if index == MAX_PHOTOS or stack.shape[0] != 1:
            raise ValueError(
                f"images must be at most {MAX_PHOTOS} single photos; of a video, take every tenth frame"
            )
        if lens is not None:
            check_size(lens, stack.shape[1:3], f"image {index}")
        photo = stack[0, ...]
        keypoints.append(
            features.sift(photo, count=_KEYPOINTS, root=True, channel_axis=-1, has_alpha=has_alpha)
        )
        colors.append(_colors(photo, keypoints[-1].xy, has_alpha))
        shapes.append(tuple(photo.shape[:2]))
    if len(shapes) < 2:
        raise ValueError(f"images must be two or more photos, got {len(shapes)}")
    pairs = track(list(itertools.combinations(range(len(shapes)), 2)), "Matching", progress)
    matches = {(i, j): features.match(keypoints[i], keypoints[j]).pairs for i, j in pairs}
    return _map_scene([each.xy for each in keypoints], colors, matches, shapes, lens, key, progress)
