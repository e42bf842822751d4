"""The minimum cut of a grid of pixels."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph


def cheapest_seam(
    cost: NDArray[np.float32], old: NDArray[np.bool], new: NDArray[np.bool]
) -> NDArray[np.bool]:
    """Which pixels go to the `new` side, if parting two neighbours costs the sum of their positive `cost`.

    `old` and `new` are (H, W) bools. A pixel in both is free to choose, and one in just one is bound to it.
    """
    free = old & new
    count = int(free.sum())
    source, sink, nowhere = count, count + 1, -1
    node = np.where(free, np.cumsum(free).reshape(free.shape) - 1, np.where(new, source, sink))
    node[~old & ~new] = nowhere
    units = np.ceil(cost * (1000 / cost.max())).astype(np.int32)
    a, b = np.append(node[:, :-1], node[:-1]), np.append(node[:, 1:], node[1:])
    capacity = np.append(units[:, :-1] + units[:, 1:], units[:-1] + units[1:])
    valid = (np.minimum(a, b) > nowhere) & (np.minimum(a, b) < count)
    graph = sparse.csr_array(
        (capacity[valid], (a[valid].astype(np.int32), b[valid].astype(np.int32))), (count + 2,) * 2
    )
    graph = graph + graph.T
    spare = graph - csgraph.maximum_flow(graph, source, sink).flow
    reached = np.zeros(count + 2, bool)
    reached[csgraph.breadth_first_order(spare > 0, source, return_predecessors=False)] = True
    return reached[node] & new
