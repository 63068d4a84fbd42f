"""Gives the columns of a user's table, whichever kind it is."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgument


class Columns:
    """Of a structured array, a DataFrame, a dictionary, or one row of any. An index's named levels count too.

    Attributes:
        labels: The index of a DataFrame, or of a dictionary's Series, if there is one.
        joined: Whether that counts rows and starts again, as after pandas.concat().
    """

    def __init__(self, table: Any) -> None:
        if isinstance(table, str | bytes | os.PathLike):
            raise InvalidArgument(
                f"{os.fsdecode(table)}: poses must be a table, not a file; pandas.read_csv() reads CSV, "
                "and `imgcache select` makes CSV of STAR or LST"
            )
        names = getattr(getattr(table, "dtype", None), "names", None) or getattr(table, "keys", tuple)()
        given = [(name, table[name]) for name in names]
        indexes = [column.index for _, column in given if hasattr(column, "iloc")]
        if not all(index.equals(indexes[0]) for index in indexes):
            raise InvalidArgument("the poses' columns differ in their index, so their rows may be mixed up")
        self.labels: NDArray[Any] | None = np.asarray(indexes[0]) if indexes else None
        levels = [
            (name, index.get_level_values(name)) for index in indexes[:1] for name in index.names if name
        ]
        self.joined = bool(indexes) and not levels and not indexes[0].is_unique
        self._columns = {str(name).strip().lower(): column for name, column in (*levels, *given)}

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise InvalidArgument(f"the poses have no column '{name}'")
        return self._columns[name]

    def length(self) -> int | None:
        """None if each column is a single value."""
        return next((len(column) for column in self._columns.values() if np.ndim(column) > 0), None)
