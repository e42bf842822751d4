"""The one way to start a CUDA kernel. CuPy checks no argument, so this checks each against the source.

The checks that depend on types alone are made once, for a plan, which later launches only look up.
"""

import functools
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from xpcv._typing import Array, DType
from xpcv.backend.arrays import device, dtype_name, is_cupy, is_host, namespace
from xpcv.backend.cuda.common.declarations import Parameter, declarations, source
from xpcv.backend.dispatch import notify

BLOCK = 256

Argument: TypeAlias = Array | float | Sequence[float] | np.generic | None
Extent: TypeAlias = int | tuple[int, ...]
# A compiled kernel, called as CuPy's are: (grid, block, arguments, shared_mem=bytes).
Function: TypeAlias = Callable[..., None]

# common.cuh defines the short names.
_C_TYPES = {
    "bool": "bool", "float": "float32", "double": "float64", "int": "int32",
    "i8": "int8", "i16": "int16", "i64": "int64",
    "u8": "uint8", "u16": "uint16", "u32": "uint32", "u64": "uint64",
}  # fmt: skip
_C_NAMES = {name: c_type for c_type, name in _C_TYPES.items()}


class CupyDriver:
    """The part of a launch that needs a GPU. The test suite puts a simulator in its place."""

    device_id = staticmethod(operator.attrgetter("data.device_id"))
    is_contiguous = staticmethod(operator.attrgetter("flags.c_contiguous"))

    def __init__(self) -> None:
        self.plans: dict[tuple[object, ...], _Plan] = {}

    def contiguous_copy(self, array: Array) -> Array:
        return array.copy(order="C")

    def compile(self, module: str, expression: str, device_id: int) -> Function:
        import cupy

        notify("compile", expression)
        with cupy.cuda.Device(device_id):
            compiled = cupy.RawModule(
                code=source(module), options=("-std=c++17",), name_expressions=[expression]
            )
            function = compiled.get_function(expression).kernel
        current_device = cupy.cuda.runtime.getDevice

        def run(grid: Extent, block: Extent, arguments: tuple[object, ...], shared_mem: int) -> None:
            if current_device() == device_id:
                return function(grid, block, arguments, shared_mem)
            with cupy.cuda.Device(device_id):
                return function(grid, block, arguments, shared_mem)

        return run


driver = CupyDriver()


class _Plan(NamedTuple):
    """One instance of a kernel: where its arrays are, and how each other argument is packed."""

    expression: str
    arrays: tuple[tuple[int, Parameter], ...]
    packers: tuple[tuple[int, Callable[..., object]], ...]
    functions: dict[int, Function]


def _values_packer(dtype: str, length: int) -> Callable[[Sequence[float]], np.ndarray]:
    """CuPy passes a host array of one element by value. Missing values are zeros."""
    pack, whole = (
        struct.Struct(f"{length}{np.dtype(dtype).char}").pack,
        f"V{length * np.dtype(dtype).itemsize}",
    )
    zeros = (0,) * length
    return lambda values: np.frombuffer(pack(*values, *zeros[len(values) :]), whole)


def _make_plan(kernel: str, args: Sequence[Any], template: dict[str, object]) -> _Plan:
    module, _, name = kernel.rpartition(".")
    template_names, parameters = declarations(module)[name]
    if len(args) != len(parameters):
        raise TypeError(f"{kernel} takes {len(parameters)} arguments, got {len(args)}")
    bound = {
        key: str(value).lower() if isinstance(value, int) else _C_NAMES[dtype_name(value)]
        for key, value in template.items()
    }
    arrays = [(i, each) for i, each in enumerate(parameters) if each.is_pointer and args[i] is not None]
    for i, parameter in arrays:
        if is_host(args[i]):
            raise TypeError(
                f"{kernel}: {parameter.name} must be a device array, got {type(args[i]).__name__}"
            )
        if parameter.type in template_names:
            bound.setdefault(parameter.type, _C_NAMES[dtype_name(args[i].dtype)])

    packers: list[tuple[int, Callable[..., object]]] = []
    for i, (parameter, arg) in enumerate(zip(parameters, args, strict=True)):
        wanted = _C_TYPES[bound.get(parameter.type, parameter.type)]
        if parameter.is_pointer:
            if arg is not None and dtype_name(arg.dtype) != wanted:
                raise TypeError(f"{kernel}: {parameter.name} must be {wanted}, got {dtype_name(arg.dtype)}")
        elif not is_host(arg) or (isinstance(arg, float | np.floating) and not wanted.startswith("float")):
            raise TypeError(f"{kernel}: {parameter.name} must be a host {wanted}, got {arg!r}")
        elif parameter.length:
            packers.append((i, _values_packer(wanted, int(bound.get(parameter.length, parameter.length)))))
        else:
            packers.append((i, np.dtype(wanted).type))
    expression = f"{name}<{', '.join(bound[key] for key in template_names)}>" if template_names else name
    return _Plan(expression, tuple(arrays), tuple(packers), {})


@functools.cache
def _pointer_slots(kernel: str, count: int) -> tuple[int, ...]:
    module, _, name = kernel.rpartition(".")
    return tuple(i for i, each in enumerate(declarations(module)[name].parameters[:count]) if each.is_pointer)


def launch(
    kernel: str, grid: Extent, block: Extent, *args: Argument, shared: int = 0, **template: object
) -> None:
    """Start "topic.file.kernel" on the current stream of its arrays' device.

    Template types follow from the arrays; other template parameters are keywords. Numbers take the declared
    type, and a `Values<type, length>` takes a sequence of at most that many. A `const` pointer may be
    strided, and any pointer may be None. `shared` is in bytes.
    """
    dtypes = [getattr(args[i], "dtype", None) for i in _pointer_slots(kernel, len(args))]
    key = (kernel, *map(type, args), *dtypes, *template.items())
    if (plan := driver.plans.get(key)) is None:
        plan = driver.plans[key] = _make_plan(kernel, args, template)

    packed: list[Any] = list(args)
    for i, pack in plan.packers:
        packed[i] = pack(packed[i])
    first = packed[plan.arrays[0][0]]
    device_id = driver.device_id(first)
    for i, parameter in plan.arrays:
        if driver.device_id(packed[i]) != device_id:
            namespace(first, packed[i])  # raises
        if not driver.is_contiguous(packed[i]):
            if not parameter.is_const:
                raise ValueError(f"{kernel}: the output {parameter.name} must be contiguous")
            packed[i] = driver.contiguous_copy(packed[i])

    grid = grid if isinstance(grid, tuple) else (grid,)
    if 0 not in grid:  # CuPy would run an empty grid as one block
        if (function := plan.functions.get(device_id)) is None:
            module = kernel.rpartition(".")[0]
            function = plan.functions[device_id] = driver.compile(module, plan.expression, device_id)
        function(grid, block if isinstance(block, tuple) else (block,), tuple(packed), shared)


def launch_each(kernel: str, count: int, *args: Argument, **template: object) -> None:
    """`launch` with one thread for each of `count` items; `thread_index()` is the item."""
    launch(kernel, blocks(count, BLOCK), BLOCK, *args, shared=0, **template)


def blocks(count: int, size: int) -> int:
    return -(-count // size)


def empty(shape: Extent, dtype: DType, reference: Array) -> Array:
    """An array on the device of `reference`, which `@public` has made current. `dtype` may be a name."""
    if is_cupy(reference):
        return type(reference)(shape, dtype)  # type: ignore[call-arg]
    xp = namespace(reference)
    return xp.empty(shape, dtype=getattr(xp, dtype_name(dtype)), device=device(reference))


def zeros(shape: Extent, dtype: DType, reference: Array) -> Array:
    """Filling is a launch of its own: where it counts, let an earlier kernel clear the array."""
    xp = namespace(reference)
    return xp.zeros(shape, dtype=getattr(xp, dtype_name(dtype)), device=device(reference))
