import numpy as np

from tests.contract.registry import entry, exempt


def crossing_lines():
    edges = np.eye(48, 72, 9, dtype=bool)
    edges[7, 4:60] = edges[3:40, 50] = True
    return (edges,)


exempt("a result", "hough.Lines", "hough.Accumulator")
entry("hough.lines", inputs=crossing_lines, syncs=2)
entry("hough.accumulate", lambda f, edges: f(edges, theta_step=0.1), crossing_lines, syncs=0)
entry("hough.segments", inputs=crossing_lines)
