"""Reads a user's table of poses, and finds the row for each image."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgument
from ._images import Stack

Numbers = NDArray[np.int64]

_BY_ORDER = "or drop the column 'image' to take the rows in order"


class Poses:
    """A structured array, a DataFrame or a dictionary. A single number in place of a column serves all rows.

    Attributes:
        positions: Of the images that have a row, in the table's order.
        rows: The row of each of them.
    """

    def __init__(self, table: Any, images: Stack, *, single: bool) -> None:
        if isinstance(table, str | bytes | os.PathLike):
            raise InvalidArgument(
                f"{os.fsdecode(table)}: poses must be a table, not a file; pandas.read_csv() reads CSV, "
                "and `imgcache select` makes CSV of STAR or LST"
            )
        self._table = table
        self._names = getattr(getattr(table, "dtype", None), "names", None) or getattr(table, "keys", tuple)()
        numbered = "image" in self._names and np.ndim(table["image"]) > 0
        self._count = len(table["image"]) if numbered else len(images)
        self.positions = self.rows = np.arange(len(images))
        if not numbered:
            return
        numbers = self.whole_numbers("image")
        # An Image has no number, so it takes any one image's rows.
        indices = np.unique(numbers) if single else images.indices
        if len(indices) != len(images):
            raise InvalidArgument(f"one image needs the pose of one image, not of {len(indices)}")
        if not np.array_equal(numbers, indices):
            _check_same_numbering(numbers, indices, images._is_part)
            self.positions, self.rows = self._match(numbers, indices)

    def column(self, name: str, default: float | None = None) -> NDArray[np.float64]:
        if name not in self._names and default is None:
            raise InvalidArgument(f"the poses have no column '{name}'")
        values = np.asarray(self._table[name] if name in self._names else default, np.float64)
        if values.ndim > 0 and values.shape != (self._count,):
            raise InvalidArgument(f"{self._count} images need a pose each, not {values.size}")
        return np.broadcast_to(values, self._count)

    def whole_numbers(self, name: str) -> Numbers:
        values = self.column(name)
        if not np.all((np.floor(values) == values) & (np.abs(values) < 2**31)):
            raise InvalidArgument(f"the poses' column '{name}' must hold whole numbers")
        return values.astype(np.int64)

    def matched(self) -> NDArray[np.float64]:
        """alpha, tx, ty and mirror for each of `positions`."""
        columns = [self.column(name) for name in ("alpha", "tx", "ty")]
        return np.stack([*columns, self.column("mirror", 0)], axis=1)[self.rows]

    def _match(self, numbers: Numbers, indices: Numbers) -> tuple[Numbers, Numbers]:
        ranked = np.lexsort((-self.column("score", 0), numbers))  # by image, and the best first; NaN is last
        first = np.searchsorted(numbers[ranked], indices)
        end = np.searchsorted(numbers[ranked], indices, "right")
        if "score" not in self._names and np.any(end - first > 1):
            raise InvalidArgument(
                f"the poses have several rows for image {indices[end - first > 1][0]}; "
                f"give a column 'score' to choose the best, {_BY_ORDER}"
            )
        positions = np.flatnonzero(first < end)
        # Copies of an image all get its best pose, but each takes the place of another of its rows.
        turns = np.minimum(first + _earlier_copies(indices), end - 1)[positions]
        places = np.argsort(numbers, kind="stable")[turns]
        positions = positions[np.argsort(places, kind="stable")]
        return positions, ranked[first[positions]]


def _earlier_copies(indices: Numbers) -> Numbers:
    order = np.argsort(indices, kind="stable")
    counts = np.empty_like(indices)
    counts[order] = np.arange(len(indices)) - np.searchsorted(indices[order], indices[order])
    return counts


def _check_same_numbering(numbers: Numbers, indices: Numbers, is_part: bool) -> None:
    """Numbers that merely overlap suggest that one side was counted anew, as the array of a slice is."""
    foreign = numbers[~np.isin(numbers, indices)]
    if len(foreign) > 0 and not (is_part and np.isin(indices, numbers).all()):
        raise InvalidArgument(
            f"the poses name image {foreign[0]}, which is not among these {len(indices)} images "
            "(arrays and lists count from 0); keep only the rows whose image is in the stack's indices, "
            + _BY_ORDER
        )
