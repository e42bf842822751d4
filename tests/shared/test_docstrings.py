import dataclasses
import doctest
import importlib
import inspect
import pkgutil
import re

import pytest

import xpcv
from tests.shared.contracts import public_names


@pytest.mark.parametrize("topic", [topic for topic in dir(xpcv) if topic not in ("FitError", "cli")])
def test_examples_run(topic):
    package = getattr(xpcv, topic)
    for found in pkgutil.walk_packages(getattr(package, "__path__", []), f"xpcv.{topic}."):
        assert doctest.testmod(importlib.import_module(found.name)).failed == 0


def section(value, title):
    """The names that a numpydoc section describes, or None if there is no such section."""
    found = re.search(
        rf"^{title}\n-+\n(.*?)(?=\n\n\S|\Z)", inspect.getdoc(value) or "", re.MULTILINE | re.DOTALL
    )
    return found and re.findall(r"\w+", " ".join(re.findall(r"^(\S[^:\n]*).*\n +\S", found[1], re.MULTILINE)))


def assert_described(name, function):
    signature = inspect.signature(function)
    parameters = [parameter for parameter in signature.parameters if parameter not in ("self", "cls")]
    assert sorted(section(function, "Parameters") or []) == sorted(parameters), name
    # Where there is nothing to pass, the summary says what comes back.
    if parameters and signature.return_annotation is not None:
        assert section(function, "Returns") or section(function, "Yields"), name


@pytest.mark.parametrize("name", public_names())
def test_every_parameter_and_result_is_described(name):
    value = public_names()[name]
    if not inspect.isclass(value):
        return assert_described(name, value)
    fields = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    described = (section(value, "Parameters") or []) + (section(value, "Attributes") or [])
    assert {field for field in fields if not field.startswith("_")} <= set(described)
    for member, method in inspect.getmembers(value, inspect.isroutine):
        if not member.startswith("_") and (getattr(method, "__module__", None) or "").startswith("xpcv"):
            assert inspect.getdoc(method), f"{name}.{member}"
            assert_described(f"{name}.{member}", method)
