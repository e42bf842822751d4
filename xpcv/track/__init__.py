"""Following objects through a clip: one box by its appearance, or many detections by their motion."""

from xpcv.track._box_tracker import BoxTracker, TrackedBox
from xpcv.track._link import link

__all__ = ["BoxTracker", "TrackedBox", "link"]
