from tests.fit.conftest import stay_on_the_device  # noqa: F401
