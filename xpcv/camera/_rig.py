"""Calibration of two cameras that are fixed to each other."""

import math
from typing import Literal, TypeAlias

from xpcv._typing import Array, Shape
from xpcv.backend.arrays import host_namespace as xp
from xpcv.backend.checks import FitError
from xpcv.backend.entry import public
from xpcv.backend.primitives import host_step
from xpcv.backend.records import record
from xpcv.camera._adjustment import CameraState, eliminate_poses, normal_equations, positions
from xpcv.camera._calibration import Calibration, PerView, calibrate, padded, target_views
from xpcv.camera._lens import Lens
from xpcv.camera._pinhole import Camera
from xpcv.fit._estimator import finite
from xpcv.fit._levenberg_marquardt import Step, levenberg_marquardt
from xpcv.geometry._matrices import cross_matrix, nearest_rotation, rotation_3d, solve

# The left lens with the target's poses, and the right lens with its one pose in the left's frame.
_Rig: TypeAlias = tuple[CameraState, CameraState]
# A pair of photos whose own rotation is further than this from the others' was not taken at one moment.
_MAX_DISAGREEMENT = math.radians(15)


@record
class StereoCalibration:
    """Two cameras of a rig, as `rectify_pair` takes them.

    Attributes
    ----------
    left : Camera
        At the origin.
    right : Camera
        Posed in the left one's frame, in the unit of the target's points.
    rms : float
        The root mean square reprojection error over both, in pixels.
    """

    left: Camera
    right: Camera
    rms: float


def _state(found: Calibration, centers: Array) -> CameraState:
    rotations, shifts = (xp.stack([getattr(each, name) for each in found.cameras]) for name in "Rt")
    inner = xp.concat([found.K.flat[[0, 4, 2, 5, 1]], found.distortion])
    return CameraState(inner, rotations, shifts + (rotations @ centers[..., None])[..., 0])


def _between(left: CameraState, right: CameraState) -> CameraState:
    """The right lens in the pose that most pairs agree on."""
    turns = right.rotations @ left.rotations.mT
    rotation = nearest_rotation(xp.median(turns, axis=0))
    cosines = (xp.sum(turns * rotation, axis=(1, 2)) - 1) / 2
    if odd := xp.flatnonzero(cosines < math.cos(_MAX_DISAGREEMENT)).tolist():
        raise FitError(
            f"views {odd}, counted from 0, disagree with the others about the rig: take each pair at "
            "one moment, of a board with one odd and one even count, so that its corners have one order"
        )
    return CameraState(right.inner, rotation, xp.median(right.shifts - left.shifts @ rotation.T, axis=0))


def _camera(state: CameraState, found: Calibration, rotation: Array, shift: Array) -> Camera:
    fx, fy, cx, cy, skew = state.inner[:5]
    inner = xp.asarray([[fx, skew, cx], [0, fy, cy], [0, 0, 1]])
    return Camera(
        inner, rotation, shift, distortion=state.inner[5:], shape=found.cameras[0].shape, lens=found.lens
    )


@host_step
def _calibrate_stereo(
    points: PerView, pixels: tuple[PerView, PerView], shape: Shape, lens: Lens | Literal["auto"]
) -> StereoCalibration:
    targets = [target_views(points, each) for each in pixels]
    if len(targets[0]) != len(targets[1]):
        raise ValueError(
            f"left_pixels and right_pixels must be as many, got {len(targets[0])} and {len(targets[1])}"
        )
    alone = [calibrate(points, each, shape, lens=lens) for each in pixels]
    views, centers = [padded(each) for each in targets], xp.stack([each.center for each in targets[0]])
    left, right = (_state(each, centers) for each in alone)
    free = [
        positions(list(found.uncertainty), state.inner)
        for found, state in zip(alone, (left, right), strict=True)
    ]
    # The unknowns: a view's pose, the left lens, the rig's pose and the right lens. Then comes the residual.
    rig = 6 + len(free[0])
    unit = xp.eye(rig + 7 + len(free[1]))
    to_left = unit[[*range(rig), -1]]

    def equations(left: CameraState, right: CameraState) -> Array:
        rotation, turned = right.rotations, left.shifts @ right.rotations.T
        to_right = xp.tile(unit[rig:], (len(turned), 1, 1))
        to_right[:, :3, :3] = to_right[:, 3:6, 3:6] = rotation
        to_right[:, 3:6, rig : rig + 3] = -cross_matrix(turned)
        seen = normal_equations(
            *views[1], right.inner, rotation @ left.rotations, turned + right.shifts, free[1]
        )
        return (
            to_left.T @ normal_equations(*views[0], *left, free[0]) @ to_left + to_right.mT @ seen @ to_right
        )

    def moved(state: CameraState, chosen: Array, change: Array, pose: Array) -> CameraState:
        inner = state.inner + change @ xp.eye(len(state.inner))[chosen]
        return CameraState(inner, rotation_3d(pose[..., :3]) @ state.rotations, state.shifts + pose[..., 3:])

    def linearize(state: _Rig) -> tuple[float, Step[_Rig]]:
        normal = finite(equations(*state))

        def step(damping: float) -> tuple[_Rig, float]:
            reduced, responses = eliminate_poses(normal, damping)
            change = -solve(reduced[:-1, :-1], reduced[:-1, -1:])[:, 0]
            moves = -(responses[..., -1] + responses[..., :-1] @ change)
            trial = (
                moved(state[0], free[0], change[: rig - 6], moves),
                moved(state[1], free[1], change[rig:], change[rig - 6 : rig]),
            )
            return trial, float(xp.sum(equations(*trial)[:, -1, -1]))

        return float(xp.sum(normal[:, -1, -1])), step

    (left, right), _ = levenberg_marquardt(linearize, (left, _between(left, right)), tolerance=1e-10)
    rms = math.sqrt(xp.sum(equations(left, right)[:, -1, -1]) / (2 * xp.sum(views[0].weights)))
    return StereoCalibration(
        _camera(left, alone[0], xp.eye(3), xp.zeros(3)),
        _camera(right, alone[1], right.rotations, right.shifts),
        rms,
    )


@public
def calibrate_stereo(
    points: PerView,
    left_pixels: PerView,
    right_pixels: PerView,
    shape: Shape,
    *,
    lens: Lens | Literal["auto"] = "auto",
) -> StereoCalibration:
    """Both lenses of a rig and the pose between them, with the least reprojection error.

    Parameters
    ----------
    points : arrays
        The target's (N, 3) points, or one such array for each view.
    left_pixels, right_pixels : arrays
        One (N, 2) array for each view, as the two cameras saw it at one moment.
    shape : (int, int)
        The images' (H, W).
    lens : {"auto", "pinhole", "fisheye"}
        As for `calibrate`. "auto" chooses for each camera.

    Returns
    -------
    rig : StereoCalibration
        It is solved on the host. `FitError` is raised if the views leave a lens open, or disagree.
    """
    return _calibrate_stereo(points, (left_pixels, right_pixels), shape, lens)
