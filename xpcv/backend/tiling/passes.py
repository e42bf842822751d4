"""Computing an array afresh, once an earlier pass is done."""

import dask.array as da
from dask.base import clone_key
from dask.graph_manipulation import bind, chunks
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import GraphNode, Task, TaskRef

from xpcv._typing import Array, Tree


class _NodeLayer(MaterializedLayer):
    """Dask's own copy of a layer renames the inputs of tuple tasks, but not those of `GraphNode`s."""

    def clone(
        self, keys: set[object], seed: object, bind_to: object = None
    ) -> tuple[MaterializedLayer, bool]:
        nodes = {key: task for key, task in self.items() if isinstance(task, GraphNode) and key in keys}
        others = MaterializedLayer({key: task for key, task in self.items() if key not in nodes})
        copied, waits = others.clone(keys, seed, bind_to)
        tasks = dict(copied)
        for key, node in nodes.items():
            name = clone_key(key, seed)
            inputs = {each: clone_key(each, seed) for each in node.dependencies if each in keys}
            tasks[name] = node.substitute(inputs, key=name)
            if bind_to is not None and not inputs:
                tasks[name], waits = Task(name, chunks.bind, tasks[name], TaskRef(bind_to)), True
        return MaterializedLayer(tasks), waits


def afresh(arrays: list[Tree], earlier: list[Tree]) -> list[Tree]:
    """Copies of Dask arrays that share no task with them, and that start once all of `earlier` are done."""

    def copyable(x: Array) -> Array:
        layers = {
            name: _NodeLayer(layer.mapping, layer.annotations) if type(layer) is MaterializedLayer else layer
            for name, layer in x.dask.layers.items()
        }
        return da.Array(HighLevelGraph(layers, x.dask.dependencies), x.name, x.chunks, meta=x._meta)

    return list(bind([copyable(x) for x in arrays], earlier, assume_layers=False))
