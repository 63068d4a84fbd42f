"""Asks the library for the row of each image in a user's table of poses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._columns import Columns
from ._errors import FileError, InvalidArgument, warn
from ._origins import NO_FILES, Origin
from ._stack import Stack

_READ = frozenset(
    "image file index tiff_rows checksum reference alpha tx ty dx dy mirror score status".split()
)


def unpack_poses(buffer: bytearray) -> NDArray[np.float64]:
    """Rows of reference, alpha, tx, ty, mirror, score and status."""
    return np.frombuffer(buffer).reshape(-1, 7)


class Poses:
    """Of a Table, a structured array, a DataFrame or a dictionary, in which one number may serve all rows.

    Attributes:
        positions: Of the images that have a row, in the table's order.
        rows: For each of them, as from unpack_poses().
        sources: For each of them, which of the table's rows that is.
    """

    def __init__(self, table: Any, images: Stack, *, single: bool, by_position: bool) -> None:
        own = getattr(table, "_native", None)
        self._table = (
            own if isinstance(own, _core.Table) else _copy(Columns(table), images, single or by_position)
        )
        names_files = self._table.format() != 0 or self._table.contains("file")

        def match(origin: Origin) -> tuple[bytearray, bytearray, bytearray, list[str]]:
            return self._table.match(
                images.indices,
                paths=origin.paths,
                listed=origin.table,
                is_part=images._is_part,
                shape=images._native.shape(),
                pixel_size=images._native.at(0).pixel_size() if names_files and len(images) > 0 else None,
                by_position=by_position or single,  # an Image has no number, so it takes any one image's rows
                **origin.options,
            )

        # To a table that names no files, they matter only if there are several, or if any is TIFF.
        origin = images._origin or NO_FILES
        matters = names_files or len(origin.paths) > 1 or any(order for _, order in origin.inputs)
        try:
            positions, sources, rows, notes = match(origin if matters else NO_FILES)
        except FileError:
            if names_files:
                raise
            positions, sources, rows, notes = match(NO_FILES)  # a copy of the images may outlive their files
        warn(notes)
        self.positions, self.rows = np.frombuffer(positions, np.int64), unpack_poses(rows)
        self.sources = np.frombuffer(sources, np.int64)

    def matched(self) -> NDArray[np.float64]:
        """alpha, tx, ty and mirror for each of `positions`. They are NaN in a row without a result."""
        return np.where(self.rows[:, 6:] == 0, self.rows[:, 1:5], np.nan)

    def classes(self) -> int:
        """Up to the highest reference in all of the table."""
        return int(unpack_poses(self._table.poses())[:, 0].max(initial=0)) + 1

    def references(self) -> NDArray[np.int64]:
        """For each of `positions`; -1 in a row without a result."""
        references = np.where(self.rows[:, 6] == 0, self.rows[:, 0], -1).astype(np.int64)
        if not self._table.contains("reference") and not np.any(references >= 0):
            raise InvalidArgument("the poses have no column 'reference'")
        return references


def _copy(columns: Columns, images: Stack, by_position: bool) -> _core.Table:
    length = columns.length()
    if all(columns.get(name) is None for name in ("image", "file")):
        if not by_position:
            _check_order(columns, images)
        return columns.copy(len(images) if length is None else length, _READ)
    if length is None and len(images) > 1:
        raise InvalidArgument(
            f"this row is one image's, but there are {len(images)}; give a table of that row to move "
            "that image, or only alpha, tx, ty and mirror to move them all"
        )
    return columns.copy(1 if length is None else length, _READ)


def _check_order(columns: Columns, images: Stack) -> None:
    """An index that is out of step shows that the rows were sorted or filtered."""
    for labels in columns.labels, columns.get("index"):  # as reset_index() keeps it
        if labels is None or np.shape(labels) != (len(images),):
            continue
        if np.array_equal(labels, np.arange(len(images))) or np.array_equal(labels, images.indices):
            continue
        raise InvalidArgument(
            "the poses have no column 'image', and their index shows that they were sorted or filtered; "
            "name that index 'image' to match them by it; by_position=True takes them in order"
        )
