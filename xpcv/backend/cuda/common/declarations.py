"""The .cu files as text, and what their kernels declare."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parents[1]

_KERNEL = (
    r"(?:template\s*<([^>]*)>\s*)?__global__\s+void\s+"
    r"(?:__launch_bounds__\([^)]*\)\s+)?(\w+)\s*\(([^)]*)\)"
)
_PARAMETER = re.compile(
    r"(?P<const>const\s+)?(?:volatile\s+)?(?:__grid_constant__\s+)?"
    r"(?:Values<(?P<item>\w+),\s*(?P<length>\w+)>|(?P<type>\w+))"
    r"\s*(?P<pointer>\*)?\s*(?:__restrict__\s+)?(?P<name>\w+)"
)


class Parameter(NamedTuple):
    """`length` is that of `Values<type, length>`: a number or a template parameter."""

    name: str
    type: str
    is_pointer: bool
    is_const: bool
    length: str | None


class Declaration(NamedTuple):
    template: tuple[str, ...]
    parameters: tuple[Parameter, ...]


@functools.cache
def source(module: str) -> str:
    """The file "topic.name" with its headers pasted in, since CuPy's cache would miss a change to them."""
    pasted = set()

    def paste(name: str) -> str:
        if name in pasted:
            return ""
        pasted.add(name)
        text = (FOLDER / name).read_text(encoding="utf-8")
        return re.sub(r'#include "([\w./]+)"', lambda found: paste(found[1]), text)

    return paste(f"{module.replace('.', '/')}.cu")


def _parameter(text: str) -> Parameter:
    if not (found := _PARAMETER.fullmatch(text.strip())):
        raise TypeError(f"cannot read the kernel parameter {text.strip()!r}")
    kind = found["item"] or found["type"]
    return Parameter(found["name"], kind, bool(found["pointer"]), bool(found["const"]), found["length"])


@functools.cache
def declarations(module: str) -> dict[str, Declaration]:
    return {
        name: Declaration(
            tuple(part.split()[-1] for part in template.split(",") if part),
            tuple(map(_parameter, re.split(r",(?![^<>]*>)", parameters))),
        )
        for template, name, parameters in re.findall(_KERNEL, re.sub(r"//.*", "", source(module)))
    }
