import pytest

from xpcv.fit import _problem


@pytest.fixture(autouse=True)
def stay_on_the_device(monkeypatch):
    """These tests' inputs are small enough for the host, whose path the contract tests take."""
    monkeypatch.setattr(_problem, "MAX_HOST_POINTS", 0)
