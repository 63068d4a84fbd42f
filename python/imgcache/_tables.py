"""Tables with all their columns, in memory and in files. docs/tables.md describes the formats."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args, overload

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._columns import Columns, with_column
from ._errors import InvalidArgument, warn
from ._origins import Path, name_of
from ._poses import Poses, unpack_poses
from ._results import STATUSES, Rows, to_rows
from ._stack import Stack
from ._unseen import is_temporary

TableFormat = Literal["csv", "star", "lst"]
_FORMATS: tuple[TableFormat, ...] = get_args(TableFormat)


class Table:
    """Named columns of one length. read_table() reads one, and open_stack() gives the images it names.

    table["name"] is a read-only array, and table["name"] = values sets or adds a column. A mask, a list of
    rows or a slice gives a table of those rows, and a list of names one of those columns.
    pandas.DataFrame(dict(table)) copies the columns.

    Args:
        columns: A dictionary, a DataFrame or a structured array, such as align() gives.
    """

    __slots__ = ("_native",)

    _native: _core.Table

    def __init__(self, columns: Any = ()) -> None:
        if isinstance(columns, Table):
            self._native = columns._native
        else:
            given = Columns(columns)
            self._native = given.copy(given.length() or 1)
            if "rlnImageName" in self and not any(name in self for name in ("file", "alpha", "dx")):
                self._native = self._native.convert(_FORMATS.index("star"))

    @classmethod
    def _of(cls, native: _core.Table) -> Table:
        warn(native.notes())
        table = cls.__new__(cls)
        table._native = native
        return table

    @property
    def format(self) -> TableFormat:
        """Whose conventions its columns follow."""
        return _FORMATS[self._native.format()]

    @property
    def columns(self) -> list[str]:
        """Their names. A column is found in any letter case."""
        return self._native.columns()

    @property
    def blocks(self) -> list[str]:
        """The names of a STAR file's other tables, such as "optics"."""
        return self._native.blocks()

    def keys(self) -> list[str]:
        """The columns' names, for dict(table)."""
        return self.columns

    def __len__(self) -> int:
        return self._native.size()

    def __contains__(self, name: str) -> bool:
        return self._native.contains(name)

    def __repr__(self) -> str:
        return f"<imgcache.Table of {len(self)} rows, {self.format}: {', '.join(self.columns)}>"

    @overload
    def __getitem__(self, which: str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, which: slice | Sequence[int] | list[str] | NDArray[Any]) -> Table: ...
    def __getitem__(self, which: Any) -> NDArray[Any] | Table:
        if isinstance(which, str):
            kind, values = self._native.column(which)
            column = np.array(values, str) if kind == "str" else np.frombuffer(values, kind)
            column.flags.writeable = False  # a write to it would not reach the table
            return column
        if isinstance(which, list) and which and all(isinstance(name, str) for name in which):
            return self._with_only(which)
        rows = np.arange(len(self))[which]
        if rows.ndim != 1:
            raise TypeError("a table takes a column's name, a mask, a list of rows or a slice")
        return Table._of(self._native.select(np.ascontiguousarray(rows)))

    def _with_only(self, names: list[str]) -> Table:
        for name in names:
            if name not in self:
                self._native.column(name)  # for the library's error
        table = Table(self)
        for name in self.columns:
            if name.lower() not in map(str.lower, names):
                del table[name]
        return table

    def __copy__(self) -> Table:
        return Table(self)

    def __deepcopy__(self, memo: object) -> Table:
        return Table(self)

    def __setitem__(self, name: str, values: Any) -> None:
        if is_temporary(self, assigned=True):
            raise InvalidArgument(
                "nobody could see this write, as the table is a temporary copy; give it a name"
            )
        self._native = with_column(self._native, name, values, len(self))

    def __delitem__(self, name: str) -> None:
        self._native = self._native.without(name)

    def block(self, name: str) -> Table:
        """A copy of one of a STAR file's other tables. set_block() stores a changed one."""
        return Table._of(self._native.block(name))

    def set_block(self, name: str, block: Table) -> None:
        """Replaces or adds one of a STAR file's other tables."""
        self._native = self._native.with_block(name, block._native)

    def convert(self, format: TableFormat) -> Table:
        """With another format's columns for the images, poses, classes and scores, and all other columns."""
        if format not in _FORMATS:
            raise InvalidArgument(f"format cannot be {format!r}; there are: {', '.join(_FORMATS)}")
        return Table._of(self._native.convert(_FORMATS.index(format)))

    def poses(self) -> Rows:
        """A structured array like align()'s with one row for each of the table's, which `image` counts."""
        reference, alpha, tx, ty, mirror, score, status = unpack_poses(self._native.poses()).T
        alpha, tx, ty = np.where(status == 0, [alpha, tx, ty], np.nan)
        return to_rows(
            {
                "image": np.arange(len(self)),
                "reference": reference.astype(np.int64),
                "alpha": alpha,
                "tx": tx,
                "ty": ty,
                "mirror": mirror != 0,
                "score": score,
                "status": STATUSES[status.astype(np.int64)],
            }
        )

    def with_poses(self, poses: Any, images: Stack, *, by_position: bool = False) -> Table:
        """A copy with new poses, classes and scores. STAR and LST leave out the rows without a result.

        Args:
            poses: What align() gave for `images`, or any table that transform() would take for them.
            images: Those of the rows, in any order. They may be binned, but not moved.
            by_position: Row n goes with image n, as for an array or a processed copy of the files.
        """
        matched = Poses(poses, images, single=False, by_position=False)
        rows = np.tile([-1, 0, 0, 0, 0, np.nan, list(STATUSES).index("no_pose")], (len(images), 1))
        rows[matched.positions] = matched.rows
        positions = None if by_position else self._positions_in(images)
        if positions is not None and not np.array_equal(positions, np.arange(len(images))):
            rows, images = rows[positions], images[positions]
        return Table._of(self._native.with_poses(rows, images._native))

    def _positions_in(self, images: Stack) -> NDArray[np.int64] | None:
        """Of each row's image, or None if the rows do not say which images they are about."""
        if not any(name in self for name in ("rlnImageName", "rlnReferenceImage", "file", "image")):
            return None
        names = self
        if self.format == "csv":  # only its names count, whatever poses it has
            kept = [name for name in ("image", "file", "index", "tiff_rows", "checksum") if name in self]
            names = self[kept]
            for name in "alpha", "tx", "ty":
                names._native = with_column(names._native, name, 0, len(self))
        matched = Poses(names, images, single=False, by_position=False)
        if not np.array_equal(np.sort(matched.sources), np.arange(len(self))):
            raise InvalidArgument(
                "the images are not those of the table's rows, one for each; open_stack(table) gives those, "
                "and by_position=True takes these in order"
            )
        return matched.positions[np.argsort(matched.sources)]


def read_table(path: Path) -> Table:
    """Reads CSV, TSV, JSON, STAR, LST or "file.h5:/table", with all its columns."""
    return Table._of(_core.read_table(name_of(path)))


def write_table(table: Any, path: Path, *, force: bool = False, in_place: bool = False) -> None:
    """Writes a Table, or what Table() takes, as the extension says: .star, .lst, .json, .tsv or else CSV.

    "file.h5:/table" adds a compound dataset, for which `force` and `in_place` are as in write_stack().
    """
    warn(_core.write_table(Table(table)._native, name_of(path), force, in_place))


def list_images(images: Stack) -> Table:
    """A table that says which file each image of a stack is from. with_poses() adds results to it."""
    origin = images._origin
    if origin is None:
        raise InvalidArgument("these images are from no file, so no table can name them")
    if origin.table is not None:
        whole, numbers = origin.table, origin.numbers
    else:
        whole = _core.list_images([os.path.relpath(path) for path in origin.paths], **origin.options)
        numbers = np.frombuffer(whole.column("image")[1], np.int64)
    assert numbers is not None
    order = np.argsort(numbers, kind="stable")
    return Table._of(whole.select(order[np.searchsorted(numbers[order], images.indices)]))


def join(left: Any, right: Any, keys: str | Sequence[str] = ()) -> Table:
    """Each row of `left`, with the columns of each row of `right` that agrees in the columns `keys`.

    Without keys, rows agree if they name the same image, in any format. A column that both have with
    different values gains "_right".
    """
    names = [keys] if isinstance(keys, str) else list(keys)
    return Table._of(_core.join_tables(Table(left)._native, Table(right)._native, names))


def concatenate(tables: Iterable[Any]) -> Table:
    """The rows of tables of one format, one after another. Optics groups stay apart unless they agree."""
    return Table._of(_core.concatenate_tables([Table(table)._native for table in tables]))
