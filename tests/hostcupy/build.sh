#!/bin/sh
# Usage: build.sh VENV. Builds CuPy for the CPU (once; the wheel is cached) and installs it into VENV.
set -eu
version=14.2.0
kit=$(cd "$(dirname "$0")" && pwd)
python=$(cd "${1:?usage: build.sh VENV}" && pwd)/bin/python
tag=$("$python" -c 'import sys; print(sys.implementation.cache_tag)')
wheels=${XDG_CACHE_HOME:-$HOME/.cache}/hostcupy/wheel-$version-$tag-$(cksum <"$kit/patch.py" | cut -d' ' -f1)

if ! ls "$wheels"/cupy-*.whl >/dev/null 2>&1; then
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    "$python" -m venv "$work/tools"
    pip="$work/tools/bin/python -m pip -q --disable-pip-version-check"
    $pip install -U pip
    $pip install 'setuptools>=77' wheel 'Cython>=3.2,<3.3,!=3.2.6' 'numpy>=2'
    export CUPY_INSTALL_USE_STUB=1 CUPY_NUM_BUILD_JOBS="${JOBS:-2}" CFLAGS='-O0 -g0 -w' CXXFLAGS='-O0 -g0 -w'
    $pip download --no-deps --no-binary cupy --no-build-isolation -d "$work" "cupy==$version"
    tar -xf "$work"/cupy-*.tar.gz -C "$work"
    "$python" "$kit/patch.py" "$work/cupy-$version"
    $pip wheel --no-deps --no-build-isolation -w "$wheels" "$work/cupy-$version"
fi

if "$python" -m pip --version >/dev/null 2>&1; then
    "$python" -m pip install -q --disable-pip-version-check "$wheels"/cupy-*.whl scipy
else
    uv pip install -q -p "$python" "$wheels"/cupy-*.whl scipy
fi
echo "$kit" >"$("$python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/hostcupy.pth"
"$python" -I -c 'import cupy; assert int((cupy.arange(1000) * 2).sum()) == 999000; print("CuPy", cupy.__version__, "runs on the CPU")'
