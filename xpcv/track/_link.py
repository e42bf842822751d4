"""Linking detections into tracks."""

from collections.abc import Iterable

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, field_or_self, namespace
from xpcv.backend.checks import as_rows, integer, number
from xpcv.backend.entry import public
from xpcv.backend.primitives import on_host


def as_findings(findings: Iterable[ArrayLike]) -> list[Array]:
    """Each frame's points, or each frame's boxes. Results of detectors stand for theirs."""
    frames = []
    for index, given in enumerate(findings):
        for field in ("boxes", "xy", "centers"):
            given = field_or_self(given, field)
        found = as_rows(as_array(given, f"frame {index} of findings"))
        if found.shape != (0,) and (found.ndim != 2 or found.shape[1] not in (2, 4)):
            raise ValueError(
                f"findings must be (N, 2) points or (N, 4) boxes; frame {index} is {found.shape}"
            )
        frames.append(found)
    if len(widths := {found.shape[1] for found in frames if found.shape[0]}) > 1:
        raise ValueError("findings must be all points or all boxes, got both")
    width = max(widths, default=2)
    return [found if found.shape[0] else namespace(found).reshape(found, (0, width)) for found in frames]


@public
def link(findings: Iterable[ArrayLike], *, max_distance: float, max_gap: int = 2) -> list[Array]:
    """Join the detections of successive frames into tracks.

    Each frame is assigned optimally, by the likelihood of each track's predicted position and, for boxes, its
    size. How well velocities predict is learned on the way, so cars and diffusing cells need no setting.

    Parameters
    ----------
    findings : sequence of arrays, shape (N, 2) or (N, 4)
        For each frame, its points or boxes, or a detector's result. N may vary, and be 0.
    max_distance : float
        The farthest that a point, or a box's centre, moves in one frame.
    max_gap : int
        How many frames in a row a track may miss.

    Returns
    -------
    ids : list of int64 arrays, shape (N,)
        For each frame, the track of each detection. Tracks count from 0 as they appear.

    Examples
    --------
    >>> [ids.tolist() for ids in link([[(0, 0), (9, 9)], [(8, 9)], [(7, 9), (2, 0)]], max_distance=3)]
    [[0, 1], [1], [1, 0]]
    """
    max_distance = number(max_distance, "max_distance", above=0, most=1e100)
    max_gap, frames = integer(max_gap, "max_gap", least=0), as_findings(findings)
    return on_host("track.link.link", frames[0], frames[1:], max_distance, max_gap) if frames else []
