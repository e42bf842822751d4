"""The base of results that hold one row per detection."""

import dataclasses
import importlib
import operator
from collections.abc import Iterator, Sequence
from typing import Self

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, is_array, is_dask, is_host, like, map_arrays, namespace, on_device


@dataclasses.dataclass(frozen=True, eq=False)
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
