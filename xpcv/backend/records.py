"""Results: frozen records of arrays, and the base of those that hold one row per detection."""

import dataclasses
import importlib
import operator
from collections.abc import Iterator, Sequence
from typing import Self, dataclass_transform

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Array, ArrayLike, T
from xpcv.backend.arrays import (
    as_array,
    dtype_name,
    is_array,
    is_dask,
    is_host,
    like,
    map_arrays,
    namespace,
    on_device,
    to_numpy,
)

_COLUMN_NAMES = {
    "xy": ("x", "y"),
    "xyz": ("x", "y", "z"),
    "centers": ("x", "y"),
    "boxes": ("x0", "y0", "x1", "y1"),
    "pairs": ("first", "second"),
}


def _summary(value: object) -> str:
    """Numbers in full if there are few and no device must be waited for, and otherwise only their shape."""
    if isinstance(value, np.ndarray | np.generic | float) and np.size(value) <= 12:
        text = np.array2string(np.asarray(value), separator=", ", formatter={"float_kind": "{:.4g}".format})
        return " ".join(text.split())
    if is_array(value):
        return f"<{dtype_name(value.dtype)} {' × '.join(map(str, value.shape)) or 'scalar'}>"
    if isinstance(value, list | tuple) and value and not isinstance(value[0], int):
        return f"<{len(value)} × {type(value[0]).__name__}>"
    return repr(value)


def _short_repr(result: object) -> str:
    fields = (f"{name}={_summary(value)}" for name, value in vars(result).items() if name[0] != "_")
    return f"{type(result).__name__}({', '.join(fields)})"


@dataclass_transform(eq_default=False, frozen_default=True)
def record(cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass of arrays, with a short `repr` unless it inherits or has its own."""
    if cls.__repr__ is object.__repr__:
        cls.__repr__ = _short_repr  # type: ignore[method-assign]
    return dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)


@record
class Rows:
    """A frozen record whose arrays all have one row per detection.

    An integer picks one row; a slice, a mask or an array of indices picks several.
    """

    def _leading(self) -> Array:
        column = getattr(self, dataclasses.fields(self)[0].name)
        if is_dask(column):
            raise TypeError("this result is lazy, so its rows are unknown; call .compute() first")
        return column

    def __len__(self) -> int:
        if self._leading().ndim == 0:
            raise TypeError("a single row has no length; for a table, call columns() on the whole result")
        return int(self._leading().shape[0])

    def __iter__(self) -> Iterator[Self]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, rows: int | slice | Sequence[int] | Array) -> Self:
        if isinstance(rows, slice):
            picked = range(len(self))[rows]
            rows = slice(picked.start, picked.stop) if picked.step == 1 and picked else list(picked)
        if isinstance(rows, list) or (is_array(rows) and rows.ndim):
            with on_device(self._leading()):
                return self._take(rows)
        index = rows if isinstance(rows, slice) else operator.index(int(rows) if is_array(rows) else rows)  # type: ignore[arg-type]
        return map_arrays(lambda column: column[index, ...], self)

    def columns(self) -> dict[str, NDArray | list[NDArray]]:
        """The rows as a table on the host, as `pandas.DataFrame` takes it.

        Returns
        -------
        columns : dict
            One column for each field. Points become `x` and `y`, boxes `x0`, `y0`, `x1` and `y1`, and the
            pairs of matches `first` and `second`. Descriptors and parts stay arrays, one in each cell.
        """
        table: dict[str, NDArray | list[NDArray]] = {}
        for name, values in to_numpy(vars(self)).items():
            if name in _COLUMN_NAMES:
                table.update(zip(_COLUMN_NAMES[name], values.T, strict=True))
            elif values is not None and 0 not in values.shape[1:]:
                table[name] = values if values.ndim == 1 else list(values)
        return table

    def compute(self, **options: object) -> Self:
        """Compute all the arrays of a lazy result together.

        Parameters
        ----------
        **options : keywords
            For `dask.compute`, such as `scheduler`.

        Returns
        -------
        computed : the same record
            With its arrays in memory.
        """
        return importlib.import_module("dask").compute(self, **options)[0]

    def _take(self, given: ArrayLike) -> Self:
        leading = self._leading()
        # Indices from the host are checked there, which spares a wait.
        rows = as_array(given, "rows") if is_host(given) else like(given, leading)
        xp = namespace(rows)
        if rows.dtype == xp.bool:
            if rows.shape != (len(self),):
                raise IndexError(f"a mask of shape {rows.shape} does not fit {len(self)} rows")
            rows = xp.nonzero(rows)[0]
        elif xp.any((rows >= len(self)) | (rows < -len(self))):  # CuPy would wrap around
            raise IndexError(f"a row index is out of range for {len(self)} rows")
        indices = like(rows, leading, namespace(leading).int64)
        return map_arrays(lambda column: namespace(column).take(column, indices, axis=0), self)
