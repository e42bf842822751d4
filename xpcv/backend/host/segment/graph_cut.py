"""The minimum cut of a grid, by Boykov and Kolmogorov's two search trees.

Nodes are the pixels of a flat image with a margin that has no edges. `room[p, d]` is what can still flow from
p to `p + steps[d]`, whose reverse is direction `d ^ 1`; `supply[p]` is that from the source, or if negative
to the sink. A node's `tree` is 1 for the source's, −1 for the sink's, or 0.
"""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.host.common.loops import helper, kernel

_ROOT, _ORPHAN = 8, 9  # parents that are no direction


@helper
def _outward(room: NDArray, node: int, other: int, way: int, side: int) -> float:
    """The room for a tree to grow from `node` to its neighbour."""
    return room[node, way] if side > 0 else room[other, way ^ 1]


@kernel
def push_flow(
    room: NDArray, supply: NDArray, steps: NDArray, tree: NDArray, parent: NDArray, work: NDArray
) -> None:
    """Saturate the graph in place. `work` is (5, N) zeros."""
    queue, queued, orphans, checked, depth = work[0], work[1], work[2], work[3], work[4]
    size, head, tail, clock = len(supply), 0, 0, 0
    for node in range(size):
        tree[node], parent[node] = int(supply[node] > 0) - int(supply[node] < 0), _ROOT
    for node in range(size):
        if tree[node]:
            queue[tail], queued[node], tail = node, 1, tail + 1
    while head != tail:
        node, bridge = queue[head], -1
        side = tree[node]
        for way in range(8 if side else 0):
            other = node + steps[way]
            if tree[other] != side and _outward(room, node, other, way, side) > 0:
                if tree[other]:
                    bridge = way
                    break
                tree[other], parent[other], checked[other], depth[other] = (
                    side,
                    way ^ 1,
                    checked[node],
                    depth[node] + 1,
                )
                if not queued[other]:
                    queue[tail], queued[other], tail = other, 1, (tail + 1) % size
        if bridge < 0:
            queued[node], head = 0, (head + 1) % size
            continue

        first, last = node, node + steps[bridge]
        if side < 0:
            first, last, bridge = last, first, bridge ^ 1
        flow, lost, clock = room[first, bridge], 0, clock + 1
        for at in (first, last):
            while parent[at] != _ROOT:
                above = at + steps[parent[at]]
                flow, at = min(flow, _outward(room, above, at, parent[at] ^ 1, tree[at])), above
            flow = min(flow, abs(supply[at]))
        room[first, bridge] -= flow
        room[last, bridge ^ 1] += flow
        for at in (first, last):
            side = tree[at]
            while parent[at] != _ROOT:
                way, above = parent[at], at + steps[parent[at]]
                room[above, way ^ 1] -= side * flow
                room[at, way] += side * flow
                if _outward(room, above, at, way ^ 1, side) == 0:
                    parent[at], orphans[lost], lost = _ORPHAN, at, lost + 1
                at = above
            supply[at] -= side * flow
            if supply[at] == 0:
                parent[at], orphans[lost], lost = _ORPHAN, at, lost + 1

        while lost:
            lost -= 1
            node, nearest = orphans[lost], size
            side = tree[node]
            for way in range(8):
                other = node + steps[way]
                if tree[other] != side or _outward(room, other, node, way ^ 1, side) == 0:
                    continue
                at, length = other, 0
                while checked[at] != clock and parent[at] < _ROOT:
                    at, length = at + steps[parent[at]], length + 1
                if parent[at] == _ORPHAN:
                    continue
                length += depth[at] if checked[at] == clock else 0
                if length < nearest:
                    nearest, parent[node] = length, way
                while other != at:
                    checked[other], depth[other], length = clock, length, length - 1
                    other += steps[parent[other]]
            if nearest < size:
                checked[node], depth[node] = clock, nearest + 1
                continue
            tree[node] = 0
            for way in range(8):
                other = node + steps[way]
                if tree[other] != side:
                    continue
                if not queued[other] and _outward(room, other, node, way ^ 1, side) > 0:
                    queue[tail], queued[other], tail = other, 1, (tail + 1) % size
                if parent[other] == way ^ 1:
                    parent[other], orphans[lost], lost = _ORPHAN, other, lost + 1


def source_side(room: NDArray, supply: NDArray, steps: NDArray) -> NDArray:
    """Which nodes the cut leaves with the source. The int32 graph keeps its flow, for the next cut."""
    tree, parent = np.empty((2, len(supply)), np.int8)
    push_flow(room, supply, steps, tree, parent, np.zeros((5, len(supply)), np.int32))
    return tree > 0
