"""What a stack remembers of its files, so that a table is applied to the images that it is about."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core


class Origin(NamedTuple):
    """It does not keep the files open, so a copy of their images may replace them."""

    paths: list[str]
    options: dict[str, Any]
    inputs: list[tuple[int, str]]  # each one's first number, and its tiff_rows or ""

    def open(self) -> _core.File:
        return _core.File(self.paths, **self.options)

    def tiff_rows(self, numbers: NDArray[np.int64]) -> NDArray[np.str_] | None:
        """How each of these images was read, if any of the files is TIFF."""
        firsts, orders = zip(*self.inputs, strict=True)
        return np.array(orders)[np.searchsorted(firsts, numbers, "right") - 1] if any(orders) else None
