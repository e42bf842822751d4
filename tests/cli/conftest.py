import json
import types

import pytest

import xpcv
from xpcv import cli


@pytest.fixture
def command(request, capsys, tmp_path, monkeypatch):
    """Run `xpcv ...` in a temporary folder, for its `status`, `out`, `errors` (lines) and parsed `json`.

    `--backend auto` takes the session's back end.
    """
    if request.config.getoption("backend") == "numpy":
        monkeypatch.setattr(xpcv.backend, "available", lambda: ("numpy",))
    elif "cupy" not in xpcv.backend.available():
        pytest.skip("no GPU answers through CuPy")
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = cli.run([str(argument) for argument in arguments])
        out, errors = capsys.readouterr()
        parsed = json.loads(out) if "--json" in arguments and out else None
        return types.SimpleNamespace(status=status, out=out, errors=errors.splitlines(), json=parsed)

    return run
