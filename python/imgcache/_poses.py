"""Reads a user's table of poses, and finds the row for each image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._columns import Columns
from ._errors import InvalidArgument, count_images, warn
from ._images import Stack

Numbers = NDArray[np.int64]

_SKIPPED = -1  # in place of a number, for a row whose file is
_EMPTY = ("", "nan", "none", "<na>")  # as cells read
_BY_ORDER = "or drop the column 'image' to take the rows in order"
_BY_POSITION = "by_position=True applies a table to any stack of its count"


class Poses:
    """A structured array, a DataFrame or a dictionary. A single number in place of a column serves all rows.

    Attributes:
        positions: Of the images that have a row, in the table's order.
        rows: The row of each of them.
    """

    def __init__(self, table: Any, images: Stack, *, single: bool, by_position: bool) -> None:
        self._columns = Columns(table)
        self._names_files = "file" in self._columns and ("index" in self._columns or "image" in self._columns)
        self.positions = self.rows = np.arange(len(images))
        # Which rows are about the other order of TIFF rows. Known only if the table was matched by its files.
        self._reversed: NDArray[np.bool_] | None = None
        self._ny = images._native.shape()[1]
        self._find_rows(images, single, by_position)
        self._check_tiff_rows(images)

    def _find_rows(self, images: Stack, single: bool, by_position: bool) -> None:
        if not self._names_files and "image" not in self._columns:
            self._count = len(images)
            if not by_position and not single:
                self._check_order(images)
            return

        length = self._columns.length()
        if length is None and len(images) > 1:
            raise InvalidArgument(
                f"this row is one image's, but there are {len(images)}; give a table of that row to move "
                "that image, or only alpha, tx, ty and mirror to move them all"
            )
        self._count = 1 if length is None else length
        # An Image has no number, so it takes any one image's rows.
        if single or by_position:
            numbers, indices = self._ranks(), np.arange(len(images))
            if (named := numbers.max(initial=-1) + 1) != len(images):
                need = (
                    "one image needs the pose of one image"
                    if single
                    else f"by_position needs poses of {count_images(len(images))}"
                )
                raise InvalidArgument(f"{need}, not of {named}")
        else:
            numbers = self._find_files(images) if self._names_files else self.whole_numbers("image")
            indices = images.indices
            several = images._origin is not None and len(images._origin.paths) > 1
            if (
                several
                and self._columns.joined
                and not self._names_files
                and len(np.unique(numbers)) < len(numbers)
            ):
                raise InvalidArgument(
                    "the poses join tables that use the same image numbers; add the column 'file'"
                )
        if not np.array_equal(numbers, indices):
            _check_same_numbering(
                numbers[numbers != _SKIPPED] if self._names_files else numbers, indices, images._is_part
            )
            self.positions, self.rows = self._match(numbers, indices)

    def column(self, name: str, default: float | None = None) -> NDArray[np.float64]:
        given = self._columns[name] if name in self._columns or default is None else default
        try:
            values = np.asarray(given, np.float64)
        except (TypeError, ValueError):
            raise InvalidArgument(f"the poses' column '{name}' must hold numbers") from None
        return self._for_each_row(values)

    def whole_numbers(self, name: str) -> Numbers:
        return _whole(name, self.column(name))

    def references(self) -> Numbers:
        """-1 for a row without one."""
        values = self.column("reference")
        return _whole("reference", np.where(np.isnan(values), -1, values))

    def matched(self) -> NDArray[np.float64]:
        """alpha, tx, ty and mirror for each of `positions`. alpha is NaN in a row without a result."""
        if any(name in self._columns for name in ("alpha", "tx", "ty")) or "dx" not in self._columns:
            columns = [self.column(name) for name in ("alpha", "tx", "ty")]
        else:
            dx, dy = self.column("dx"), self.column("dy")
            columns = [np.where(np.isnan(dx), np.nan, 0), -dx, -dy]
        poses = np.stack([*columns, self.column("mirror", 0)], axis=1)[self.rows]

        status = np.char.lower(self._text("status")[self.rows] if "status" in self._columns else "")
        failed = np.isnan(poses[:, :3]).all(axis=1) & (status != "ok")
        if not np.isfinite(poses[~failed]).all():
            raise InvalidArgument("a pose holds a number that is not finite")
        if np.any(~failed & ~np.isin(status, ["ok", *_EMPTY])):
            raise InvalidArgument(
                "a row's status is not ok, but it has a pose; write ok, or NaN for the pose"
            )
        if self._reversed is not None:
            chosen = self._reversed[self.rows] & ~failed
            poses[chosen] = np.frombuffer(_core.reverse_row_order(poses[chosen], self._ny)).reshape(-1, 4)
        return poses

    def _for_each_row(self, values: NDArray[Any]) -> NDArray[Any]:
        if values.ndim > 0 and values.shape != (self._count,):
            raise InvalidArgument(f"{self._count} images need a pose each, not {values.size}")
        return np.broadcast_to(values, self._count)

    def _text(self, name: str) -> NDArray[np.str_]:
        return self._for_each_row(np.asarray(self._columns[name]).astype(str))

    def _check_order(self, images: Stack) -> None:
        """An index that is out of step shows that the rows were sorted or filtered."""
        earlier = [self._columns["index"]] if "index" in self._columns else []  # as reset_index() keeps it
        for labels in self._columns.labels, *earlier:
            if labels is None or np.shape(labels) != (len(images),):
                continue
            if np.array_equal(labels, self.positions) or np.array_equal(labels, images.indices):
                continue
            raise InvalidArgument(
                "the poses have no column 'image', and their index shows that they were sorted or filtered; "
                "name that index 'image' to match them by it; by_position=True takes them in order"
            )

    def _check_tiff_rows(self, images: Stack) -> None:
        """Unless the table is known to be about this very file, only the user can say how the rows relate."""
        origin = images._origin
        if origin is None or (read := origin.tiff_rows(images.indices[self.positions])) is None:
            return
        has_column = "tiff_rows" in self._columns
        stated = np.char.lower(self._text("tiff_rows")[self.rows]) if has_column else np.full(len(read), "")
        if (
            origin.options["tiff_rows"] is None
            and (not has_column or self._reversed is not None)
            and np.any(np.isin(stated, _EMPTY) & (read == "top"))
            and all(name in self._columns for name in ("reference", "score", "status"))
        ):
            raise InvalidArgument(
                "the poses do not say in which order the rows of this TIFF file were read; open it with "
                "tiff_rows='bottom' if imgcache 0.1.0 made them from it, or else with tiff_rows='top'"
            )
        if self._reversed is None:
            differs = ~np.isin(stated, _EMPTY) & (read != "") & (stated != read)
            if differs.any():
                other = stated[differs][0]
                raise InvalidArgument(
                    f"the poses are of a TIFF file read with the {other} row first, but these are read "
                    f"the other way; open them with tiff_rows='{other}'"
                )

    def _images(self) -> tuple[Numbers, Numbers, Numbers]:
        """A row of each file, the distinct images as (file, index, image), and which of those each row has.

        Files and images are in the order in which the table first has them.
        """
        index = self.whole_numbers("index" if "index" in self._columns else "image")
        image = self.whole_numbers("image") if "image" in self._columns else index
        if np.any(index < 0):
            raise InvalidArgument("the poses have a negative index")
        described = [
            _distinct(self._text(name))[1]
            for name in ("file", "tiff_rows", "checksum")
            if name in self._columns
        ]
        examples, files = _distinct(np.stack(described, axis=1))
        keys = np.stack([files, index, image], axis=1)
        firsts, of_row = _distinct(keys)
        return examples, keys[firsts], of_row

    def _ranks(self) -> Numbers:
        """For each row, how many of the table's images come before its own."""
        if not self._names_files:
            return np.unique(self.whole_numbers("image"), return_inverse=True)[1]
        _, images, of_row = self._images()
        joined = len(np.unique(images[:, 2])) < len(images)  # each of several tables has counted from 0
        return np.argsort(np.lexsort((images[:, 2], images[:, 0] * joined)))[of_row]

    def _find_files(self, images: Stack) -> Numbers:
        """The number that each row's image has in the stack's files."""
        examples, named, of_row = self._images()
        if len(named) == 0:
            return of_row
        names = self._text("file")[examples].tolist()
        if images._origin is None:
            raise InvalidArgument(
                f"the poses are of {names[0]}, but the images are not known to be; {_BY_POSITION}"
            )
        orders = (
            np.char.lower(self._text("tiff_rows")[examples]).tolist()
            if "tiff_rows" in self._columns
            else [""] * len(names)
        )
        files = [
            {
                "name": name,
                "tiff_rows": None if order in _EMPTY else order,
                "checksum": None if np.isnan(checksum) else int(checksum),
            }
            for name, order, checksum in zip(
                names, orders, self.column("checksum", np.nan)[examples], strict=True
            )
        ]
        found = images._origin.open().find(files, named)
        numbers, other_order = np.frombuffer(found, np.int64).reshape(-1, 2)[of_row].T
        self._reversed = other_order != 0
        return np.ascontiguousarray(numbers)

    def _match(self, numbers: Numbers, indices: Numbers) -> tuple[Numbers, Numbers]:
        ranked = np.lexsort((-self.column("score", 0), numbers))  # by image, and the best first; NaN is last
        first = np.searchsorted(numbers[ranked], indices)
        end = np.searchsorted(numbers[ranked], indices, "right")
        if "score" not in self._columns and np.any(end - first > 1):
            raise InvalidArgument(
                f"the poses have several rows for image {indices[end - first > 1][0]}; "
                f"give a column 'score' to choose the best, {_BY_ORDER}"
            )
        if np.any(end - first > _earlier_copies(indices[::-1])[::-1] + _earlier_copies(indices) + 1):
            warn(["where an image has several rows, that of the highest score is used"])
        positions = np.flatnonzero(first < end)
        # Copies of an image all get its best pose, but each takes the place of another of its rows.
        turns = np.minimum(first + _earlier_copies(indices), end - 1)[positions]
        places = np.argsort(numbers, kind="stable")[turns]
        positions = positions[np.argsort(places, kind="stable")]
        return positions, ranked[first[positions]]


def _whole(name: str, values: NDArray[np.float64]) -> Numbers:
    if not np.all((np.floor(values) == values) & (np.abs(values) < 2**31)):
        raise InvalidArgument(f"the poses' column '{name}' must hold whole numbers")
    return values.astype(np.int64)


def _distinct(rows: NDArray[Any]) -> tuple[Numbers, Numbers]:
    """Where each distinct row first appears, in that order, and which of those each row is."""
    _, firsts, which = np.unique(rows, return_index=True, return_inverse=True, axis=0)
    return np.sort(firsts), np.argsort(np.argsort(firsts))[which.ravel()]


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
