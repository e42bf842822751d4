"""The one way to start a CUDA kernel. CuPy checks no argument, so this checks each against the source."""

import functools
import importlib
import math
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xpcv.backend.arrays import Array, DType, device, dtype_name, is_host, like, namespace

FOLDER = Path(__file__).parents[1]
BLOCK = 256

# common.cuh defines the short names.
_C_TYPES = {
    "bool": "bool", "float": "float32", "double": "float64", "int": "int32",
    "i8": "int8", "i16": "int16", "i64": "int64",
    "u8": "uint8", "u16": "uint16", "u32": "uint32", "u64": "uint64",
}  # fmt: skip
_C_NAMES = {name: c_type for c_type, name in _C_TYPES.items()}
_DECLARATION = (
    r"(?:template\s*<([^>]*)>\s*)?__global__\s+void\s+"
    r"(?:__launch_bounds__\([^)]*\)\s+)?(\w+)\s*\(([^)]*)\)"
)


class Parameter(NamedTuple):
    name: str
    type: str
    is_pointer: bool
    is_const: bool


class CupyDriver:
    """The part of a launch that needs a GPU. The test suite puts a simulator in its place."""

    def __init__(self) -> None:
        self._functions: dict[tuple[str, str, int], Any] = {}

    def contiguous(self, array: Array) -> Array:
        return array if array.flags.c_contiguous else array.copy(order="C")

    def run(
        self, family: str, expression: str, grid: Any, block: Any, args: Any, shared: int, place: Any
    ) -> None:
        with place:
            key = (family, expression, place.id)
            if key not in self._functions:
                cupy = importlib.import_module("cupy")
                module = cupy.RawModule(
                    code=source(family), options=("-std=c++17",), name_expressions=[expression]
                )
                self._functions[key] = module.get_function(expression)
            self._functions[key](grid, block, args, shared_mem=shared)


driver: Any = CupyDriver()


@functools.cache
def source(family: str) -> str:
    """A .cu file with its headers pasted in, since CuPy's cache would not notice a change to them."""

    def paste(path: Path) -> str:
        text = path.read_text(encoding="utf-8")
        return re.sub(r'#include "([\w./]+)"', lambda found: paste(FOLDER / found[1]), text)

    return paste(FOLDER / f"{family.replace('.', '/')}.cu")


@functools.cache
def declarations(family: str) -> dict[str, tuple[list[str], list[Parameter]]]:
    """Each kernel's template parameters and its ordinary parameters."""
    found = {}
    for template, name, parameters in re.findall(_DECLARATION, re.sub(r"//.*", "", source(family))):
        parsed = []
        for text in parameters.split(","):
            words = [
                word for word in re.findall(r"\w+", text) if word not in ("const", "__restrict__", "volatile")
            ]
            parsed.append(Parameter(words[-1], " ".join(words[:-1]), "*" in text, text.split()[0] == "const"))
        found[name] = [part.split()[-1] for part in template.split(",") if part], parsed
    return found


def launch(
    kernel: str,
    grid: int | tuple[int, ...],
    block: int | tuple[int, ...],
    *args: Any,
    shared: int = 0,
    **template: Any,
) -> None:
    """Start "family.name" on the current stream of its arrays' device.

    Template types follow from the arrays; other template parameters are keywords. Numbers take the
    declared type. A `const` pointer may be strided, and any pointer may be None. `shared` is in bytes.
    """
    family, _, name = kernel.rpartition(".")
    template_names, parameters = declarations(family)[name]
    if len(args) != len(parameters):
        raise TypeError(f"{kernel} takes {len(parameters)} arguments, got {len(args)}")
    bound = {
        key: str(value).lower() if isinstance(value, int) else _C_NAMES[dtype_name(value)]
        for key, value in template.items()
    }
    arrays = []
    for parameter, arg in zip(parameters, args, strict=True):
        if parameter.is_pointer and arg is not None:
            if is_host(arg):
                raise TypeError(
                    f"{kernel}: {parameter.name} must be a device array, got {type(arg).__name__}"
                )
            arrays.append(arg)
            if parameter.type in template_names:
                bound.setdefault(parameter.type, _C_NAMES[dtype_name(arg.dtype)])
    namespace(*arrays)
    packed = tuple(
        _pack(kernel, parameter, _C_TYPES[bound.get(parameter.type, parameter.type)], arg)
        for parameter, arg in zip(parameters, args, strict=True)
    )
    grid, block = ((size,) if isinstance(size, int) else size for size in (grid, block))
    if math.prod(grid):  # CuPy would run an empty grid as one block
        expression = f"{name}<{', '.join(bound[key] for key in template_names)}>" if template_names else name
        driver.run(family, expression, grid, block, packed, shared, device(arrays[0]))


def _pack(kernel: str, parameter: Parameter, wanted: str, arg: Any) -> Any:
    if not parameter.is_pointer:
        if not is_host(arg) or (isinstance(arg, float) and not wanted.startswith("float")):
            raise TypeError(f"{kernel}: {parameter.name} must be a host {wanted}, got {arg!r}")
        return np.dtype(wanted).type(arg.item() if isinstance(arg, np.generic) else arg)
    if arg is None:
        return None
    if dtype_name(arg.dtype) != wanted:
        raise TypeError(f"{kernel}: {parameter.name} must be {wanted}, got {dtype_name(arg.dtype)}")
    contiguous = driver.contiguous(arg)
    if contiguous is not arg and not parameter.is_const:
        raise ValueError(f"{kernel}: the output {parameter.name} must be contiguous")
    return contiguous


def launch_each(kernel: str, count: int, *args: Any, **template: Any) -> None:
    """`launch` with one thread for each of `count` items; `thread_index()` is the item."""
    launch(kernel, blocks(count, BLOCK), BLOCK, *args, **template)


def blocks(count: int, size: int) -> int:
    return -(-count // size)


def empty(shape: int | tuple[int, ...], dtype: DType, reference: Array) -> Array:
    """An array on the device of `reference`. `dtype` may be a name."""
    xp = namespace(reference)
    return xp.empty(shape, dtype=getattr(xp, dtype_name(dtype)), device=device(reference))


def zeros(shape: int | tuple[int, ...], dtype: DType, reference: Array) -> Array:
    xp = namespace(reference)
    return xp.zeros(shape, dtype=getattr(xp, dtype_name(dtype)), device=device(reference))


_tables: dict[Any, Array] = {}


def table(values: tuple[Any, ...] | bytes, dtype: DType, reference: Array) -> Array:
    """A small constant table on the device of `reference`, uploaded once."""
    key = (values, dtype_name(dtype), type(reference), str(device(reference)))
    if (found := _tables.get(key)) is None:
        if len(_tables) > 512:
            _tables.clear()
        found = _tables[key] = like(list(values), reference, dtype)
    return found
