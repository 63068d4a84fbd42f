"""What a stack remembers of its files, so that a table is applied to the images that it is about."""

import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import InvalidArgument

Path = str | os.PathLike[str]


def name_of(path: Path) -> str:
    name = os.fsdecode(path)
    if "\0" in name:
        raise InvalidArgument(f"{name!r} is no file's name")
    return name


class Origin(NamedTuple):
    """It does not keep the files open, so a copy of their images may replace them."""

    paths: list[str]
    options: dict[str, Any]
    inputs: list[tuple[int, str]]  # each one's first number, and its tiff_rows or ""
    table: _core.Table | None = None  # that names the images, in place of the paths
    numbers: NDArray[np.int64] | None = None  # of the image of each of its rows

    def tiff_rows(self, numbers: NDArray[np.int64]) -> NDArray[np.str_] | None:
        """How each of these images was read, if any of the files is TIFF."""
        firsts, orders = zip(*self.inputs, strict=True)
        return np.array(orders)[np.searchsorted(firsts, numbers, "right") - 1] if any(orders) else None


NO_FILES = Origin([], dict.fromkeys(["volume", "stack", "signed_bytes", "skip_bad", "tiff_rows"]), [])
