"""Writing files atomically, and the .npz format of saved models and cameras."""

import contextlib
import io
import os
import secrets
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from xpcv._typing import PathLike
from xpcv.backend.arrays import to_numpy
from xpcv.backend.checks import within_limit

T = TypeVar("T")


@contextlib.contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A temporary path, with the same suffix, that replaces `path` only if the block succeeds."""
    target = Path(path).resolve() if os.path.islink(path) else Path(path).absolute()
    if not os.path.isdir(folder := os.path.dirname(target)):
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    mode = target.stat().st_mode & 0o7777 if os.path.isfile(target) else None
    # Replacing a file asks only for the right to change its folder.
    if mode is not None and not (mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(f"cannot write {path}: it is read-only")
    temporary = Path(folder, f".xpcv-{secrets.token_hex(6)}{os.path.splitext(path)[1]}")
    try:
        yield temporary
        if mode is not None:
            temporary.chmod(mode)
        os.replace(temporary, target)
    except BaseException as error:
        temporary.unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise type(error)(f"cannot write {path}: {error.strerror or error}") from error
        raise


def save_model(path: PathLike, kind: str, version: int, fields: Mapping[str, object]) -> None:
    """Write arrays, numbers and text as an .npz that records what it is and its format version."""
    arrays = {name: np.asarray(to_numpy(value)) for name, value in fields.items()}
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, kind=kind, format_version=version, **arrays)


def load_model(path: PathLike, kind: str, version: int, build: Callable[[dict[str, Any]], T]) -> T:
    """Read what `save_model` wrote, at `version` or earlier, and make the model with `build`.

    `build` gets host arrays, and Python values for numbers and text. It must check whatever a kernel
    will trust; its KeyError, TypeError, IndexError or ValueError is reported as damage to the file.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        within_limit("XPCV_MAX_MODEL_BYTES", size, "its unpacked size")
        with np.load(path, allow_pickle=False) as arrays:
            fields = {name: x.item() if (x := arrays[name]).ndim == 0 else x for name in arrays.files}
        if fields["kind"] != kind:
            raise ValueError(f"it holds a {fields['kind']}")
        if fields["format_version"] > version:
            raise ValueError(f"its format {fields['format_version']} is newer than {version}; upgrade xpcv")
        return build(fields)
    except KeyError as error:
        raise ValueError(
            f"cannot load {path} as a {kind}: it is damaged or foreign, and lacks {error}"
        ) from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        TypeError,
        IndexError,
        AttributeError,
        MemoryError,
    ) as error:
        raise ValueError(f"cannot load {path} as a {kind}: it is damaged ({error})") from error
    except ValueError as error:
        raise ValueError(f"cannot load {path} as a {kind}: {error}") from error


def saved_kind(path: PathLike) -> str | None:
    """What `save_model` was told that a file holds, or None, which leaves `load_model` to say what
    is wrong.
    """
    try:
        with zipfile.ZipFile(path) as archive, archive.open("kind.npy") as member:
            return str(np.load(io.BytesIO(member.read(4096)), allow_pickle=False))
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError):
        return None
