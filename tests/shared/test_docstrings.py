import doctest
import importlib
import pkgutil

import pytest

import xpcv


@pytest.mark.parametrize("topic", [topic for topic in dir(xpcv) if topic not in ("FitError", "cli")])
def test_examples_run(topic):
    package = getattr(xpcv, topic)
    for found in pkgutil.walk_packages(getattr(package, "__path__", []), f"xpcv.{topic}."):
        assert doctest.testmod(importlib.import_module(found.name)).failed == 0
