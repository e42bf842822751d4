"""The base of results that hold one row per finding."""

import dataclasses
import importlib
import operator
from collections.abc import Iterator
from typing import Any, Self

from xpcv.backend.arrays import is_array, is_dask, like, map_arrays, namespace


@dataclasses.dataclass(frozen=True, eq=False)
class Rows:
    """A frozen record whose arrays all have one row per finding.

    An integer picks one finding; a slice, a mask or an array of indices picks several.
    """

    def _leading(self) -> Any:
        column = getattr(self, dataclasses.fields(self)[0].name)
        if is_dask(column):
            raise TypeError("this result is lazy, so its rows are unknown; call .compute() first")
        return column

    def __len__(self) -> int:
        return int(self._leading().shape[0])

    def __iter__(self) -> Iterator[Self]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, rows: Any) -> Self:
        if isinstance(rows, slice):
            picked = range(len(self))[rows]
            rows = slice(picked.start, picked.stop) if picked.step == 1 and picked else list(picked)
        if isinstance(rows, list) or (is_array(rows) and rows.ndim):
            return self._take(rows)
        index = rows if isinstance(rows, slice) else operator.index(rows if not is_array(rows) else int(rows))
        return map_arrays(lambda column: column[index, ...], self)

    def compute(self, **options: Any) -> Self:
        """For a result of Dask arrays: all of them computed together."""
        return importlib.import_module("dask").compute(self, **options)[0]

    def _take(self, rows: Any) -> Self:
        xp = namespace(self._leading())
        rows = like(rows, self._leading())
        if rows.dtype == xp.bool:
            if rows.shape != (len(self),):
                raise IndexError(f"a mask of shape {rows.shape} does not fit {len(self)} rows")
            rows = xp.nonzero(rows)[0]
        elif xp.any((rows >= len(self)) | (rows < -len(self))):  # CuPy would wrap around
            raise IndexError(f"a row index is out of range for {len(self)} rows")
        indices = xp.astype(rows, xp.int64)
        return map_arrays(lambda column: xp.take(column, indices, axis=0), self)
