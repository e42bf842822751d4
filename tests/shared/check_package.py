"""Install the wheel, the sdist and the git checkout into clean environments, and run the main job from each.

python tests/shared/check_package.py [PYTHON]

With another Python than this one, only the wheel is tried.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import skimage.data

ROOT = Path(__file__).resolve().parents[2]
PHOTO = Path(skimage.data.data_dir, "rocket.jpg")


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(
        command,
        check=True,
        stdout=subprocess.PIPE,
        text=True,
        env=environment | options.pop("env", {}),
        **options,
    ).stdout


def unprivileged():
    """Root ignores file permissions, so it must give up that power to try a read-only install."""
    return ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []


def check(interpreter, source, folder, read_only):
    environment, work = folder / "environment", folder / "work"
    shutil.rmtree(environment, ignore_errors=True)
    run(interpreter, "-m", "venv", environment)
    run(environment / "bin" / "pip", "install", "-q", "--no-compile", source)
    (installed,) = environment.glob("lib/*/site-packages/xpcv")
    for pattern in ("backend/cuda/*.cu*", "edges/forest.npz", "py.typed"):
        assert {path.name for path in installed.glob(pattern)} == {
            path.name for path in (ROOT / "xpcv").glob(pattern)
        }
    command, options = [environment / "bin" / "xpcv"], {"cwd": work}
    if read_only:
        run("chmod", "-R", "a-w", environment)
        command = [*unprivileged(), *command]
        options["env"] = {"HOME": str(environment), "XDG_CACHE_HOME": str(environment)}
    picture = shutil.copy(PHOTO, work)
    lines = json.loads(run(*command, "lines", picture, "-o", "lines.png", "--json", **options))["lines"]
    edges = json.loads(run(*command, "edges", picture, "--method", "forest", "--json", **options))
    expected = json.loads(run(sys.executable, "-m", "xpcv", "lines", picture, "--json", cwd=ROOT))["lines"]
    assert [line["votes"] for line in lines] == [line["votes"] for line in expected] != []
    assert edges["edge_pixels"] > 1000
    assert any(environment.rglob("*.kernel")) != read_only
    run("chmod", "-R", "u+w", environment)
    (work / "lines.png").unlink()
    print(f"{source}: works{', read-only' * read_only}")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "work").mkdir()
        run(sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT)
        sources = [*sorted((folder / "dist").iterdir()), f"git+{ROOT.as_uri()}"]
        for source in sources[:1] if sys.argv[1:] else sources:
            check(
                sys.argv[1] if sys.argv[1:] else sys.executable, source, folder, str(source).endswith(".whl")
            )


if __name__ == "__main__":
    main()
