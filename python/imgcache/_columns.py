"""Copies the columns of NumPy, pandas or a dictionary into one of the library's tables."""

import numbers
import os
from collections.abc import Container
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import InvalidArgument


def _is_missing(value: object) -> bool:
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT"))


def with_column(table: _core.Table, name: str, values: Any, size: int) -> _core.Table:
    """A single value serves all `size` rows."""
    array = np.asarray(values)
    if array.ndim > 1:
        raise InvalidArgument(f"the column '{name}' must have one value in each row")
    if array.ndim == 0:
        array = np.broadcast_to(array, size)
    if array.dtype.kind == "O":
        cells = [np.nan if _is_missing(cell) else cell for cell in array]
        if not all(isinstance(cell, numbers.Real) for cell in cells):
            return table.with_texts(name, ["" if _is_missing(cell) else str(cell) for cell in cells])
        array = np.array(cells)
    if array.dtype.kind in "biu" and array.max(initial=0) <= np.iinfo(np.int64).max:
        return table.with_integers(name, np.ascontiguousarray(array, np.int64))
    if array.dtype.kind == "f":
        return table.with_reals(name, np.ascontiguousarray(array, np.float64))
    return table.with_texts(name, array.astype(str).tolist())


class Columns:
    """Of a structured array, a DataFrame, a dictionary, or one row of any. An index's named levels count too.

    Attributes:
        labels: The index of a DataFrame, or of a dictionary's Series, if there is one.
        concatenated: Whether that counts rows and starts again, as after pandas.concat().
    """

    def __init__(self, table: Any) -> None:
        if isinstance(table, str | bytes | os.PathLike):
            raise InvalidArgument(
                f"{os.fsdecode(table)}: poses must be a table, not a file; imgcache.read_table() reads one"
            )
        names = getattr(getattr(table, "dtype", None), "names", None) or getattr(table, "keys", tuple)()
        given = [(name, table[name]) for name in names]
        indexes = [column.index for _, column in given if hasattr(column, "iloc")]
        if not all(index.equals(indexes[0]) for index in indexes):
            raise InvalidArgument("the columns differ in their index, so their rows may be mixed up")
        self.labels: NDArray[Any] | None = np.asarray(indexes[0]) if indexes else None
        levels = [
            (name, index.get_level_values(name)) for index in indexes[:1] for name in index.names if name
        ]
        self.concatenated = bool(indexes) and not levels and not indexes[0].is_unique
        self._columns = {str(name).strip(): column for name, column in (*levels, *given)}

    def get(self, name: str) -> Any:
        """By its name in lower case, or None."""
        return next((column for own, column in self._columns.items() if own.lower() == name), None)

    def length(self) -> int | None:
        """None if each column is a single value."""
        return next((len(column) for column in self._columns.values() if np.ndim(column) > 0), None)

    def copy(self, size: int, wanted: Container[str] | None = None) -> _core.Table:
        table = _core.Table()
        for name, column in self._columns.items():
            if wanted is None or name.lower() in wanted:
                table = with_column(table, name, column, size)
        if self.concatenated:  # the library knows that only of tables that it concatenated
            return _core.concatenate_tables([table, table.select(np.empty(0, np.int64))])
        return table
