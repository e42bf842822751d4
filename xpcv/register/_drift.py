"""The drift of a time-lapse."""

from collections.abc import Iterable, Iterator

from xpcv._typing import Array, ArrayLike, HasAlpha, Progress
from xpcv.backend.arrays import host_namespace
from xpcv.backend.checks import FitError
from xpcv.backend.entry import public
from xpcv.backend.frames import as_frames
from xpcv.backend.progress import track
from xpcv.backend.records import record
from xpcv.geometry import Transform, Translation
from xpcv.geometry._matrices import to_device_of
from xpcv.register._align import checked_model
from xpcv.register._levels import Levels
from xpcv.register._stamps import overlay_scene

# A key frame serves until the overlap with it, or the correlation, falls to this fraction of the first.
_MIN_OVERLAP, _MIN_LIKENESS = 0.6, 0.9


@record
class Drift:
    """A sequence of transforms, one for each frame.

    Attributes
    ----------
    transforms : list of Transform
        From each frame to the first.
    bridged : list of int
        The frames that matched no earlier one, and have the transform of the frame before. If the clip starts
        with frames that match nothing, those are listed, and the transforms lead to the first that does.
    """

    transforms: list[Transform]
    bridged: list[int]

    def __len__(self) -> int:
        return len(self.transforms)

    def __getitem__(self, index: int) -> Transform:
        return self.transforms[index]

    def __iter__(self) -> Iterator[Transform]:
        return iter(self.transforms)


@public
def drift(
    frames: ArrayLike | Iterable[ArrayLike],
    *,
    model: type[Transform] = Translation,
    mask: ArrayLike | None = None,
    progress: Progress = False,
    has_alpha: HasAlpha = "auto",
) -> Drift:
    """The transform from each frame of a time-lapse to the first.

    Frames are aligned by intensity to a key frame, so errors do not add up from frame to frame. The key is
    renewed when the view has left it or the scene has changed. A frame that matches nothing, such as a black
    one, is listed in the result's `bridged`; if none matches, `FitError` is raised.

    Parameters
    ----------
    frames : array, shape (T, H, W) or (T, H, W, C), or an iterable of images
        The stack. Only three frames are held at a time.
    model : class
        `Translation`, `Rigid`, `Similarity`, `Affine` or `Homography`.
    mask : bool array, shape (H, W), optional
        True where the frames show what should stand still.

    Returns
    -------
    transforms : Drift
        A sequence. `warp(frame, transform)` lays a frame on the first.

    Examples
    --------
    >>> import skimage.data
    >>> stack = [skimage.data.camera()[100:200, x : x + 100] for x in (200, 203, 210)]
    >>> [round(float(each.translation[0])) for each in drift(stack)]
    [0, 3, 10]
    """
    model, result, pose = checked_model(model), Drift([], []), host_namespace.eye(3)
    # The key frame, the last that matched and the last of all, as far as they differ, with their poses.
    known: list[tuple[Levels, Array]] = []
    first = None
    for index, (stack, layout) in enumerate(track(as_frames(frames, has_alpha), "Frames", progress)):
        levels = Levels(stack[0, ...], layout.has_alpha, mask)
        for place, (reference, reference_pose) in enumerate(known):
            if found := overlay_scene(levels, reference, model):
                if len(result.bridged) == index - 1:  # the first match: the clip starts at its reference
                    start = place if place < 2 else index - 1
                    result.bridged[:] = [each for each in range(index) if each != start]
                pose, first = reference_pose @ found.matrix, found if place or first is None else first
                known = [(reference, reference_pose), (levels, pose)]
                if (
                    found.overlap < _MIN_OVERLAP * first.overlap
                    or found.correlation < _MIN_LIKENESS * first.correlation
                ):
                    known, first = known[1:], None
                break
        else:
            result.bridged.extend([index] if index else [])
            known = [*known[:2], (levels, pose)]
        result.transforms.append(to_device_of((stack,), model(pose)))
    if 0 < len(result.bridged) == len(result) - 1:
        raise FitError("no frame matches an earlier one: they are blank, or show different scenes")
    return result
