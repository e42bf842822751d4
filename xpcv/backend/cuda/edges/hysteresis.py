"""Launchers for `edges._hysteresis`."""

from xpcv._typing import Array
from xpcv.backend.cuda.regions.label import marked_components, values_at_roots


def link_edges(grades: Array) -> Array:
    return values_at_roots(*marked_components(grades, True, grades), "bool")
