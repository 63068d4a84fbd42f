"""Writes files."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from types import TracebackType

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arrays import NARROW_TYPES, to_pairs
from ._errors import count_images, warn
from ._operands import Images, take
from ._origins import Path, name_of
from ._pixels import working_on
from ._progress import Progress, meter
from ._reading import TiffRows


def name_of_type(dtype: DTypeLike | None) -> str | None:
    return dtype if dtype is None or isinstance(dtype, str) else np.dtype(dtype).name


class StackWriter:
    """Writes real images batch by batch. The file appears at commit(); until then an earlier one stays.

    A `with` block commits at its end, unless an exception ends it. The arguments are those of write_stack(),
    but `type` cannot be "same". `axes` are those of all images to come, as in Stack.axes. By default, they
    are those of the first stack.
    """

    def __init__(
        self,
        path: Path,
        *,
        float16: bool = False,
        in_place: bool = False,
        force: bool = False,
        tiff_rows: TiffRows = None,
        type: DTypeLike | None = None,
        axes: Mapping[str, int] | None = None,
    ) -> None:
        self._closed, self._count, self._turn = True, 0, threading.RLock()
        self._name = name_of(path)
        self._native = _core.Writer(
            self._name,
            float16=float16,
            in_place=in_place,
            force=force,
            tiff_rows=tiff_rows,
            type=name_of_type(type),
        )
        if axes is not None:
            self._native.set_axes(to_pairs(axes))
        self._closed = False

    def append(self, images: Images, *, progress: Progress = None) -> None:
        """Adds images of the shape of those before. They may be changed as soon as this returns."""
        (stack,), _ = take(images)
        with self._turn, working_on(stack), meter("write_stack", progress) as report:
            self._native.append(stack._native, report)
            self._count += len(stack)

    def commit(self) -> None:
        """Finishes the file, which needs at least one image, and gives it its name."""
        with self._turn:
            try:
                self._native.commit()
            finally:
                self.discard()

    def discard(self) -> None:
        """Removes the unfinished file. After commit(), it does nothing."""
        with self._turn:
            self._closed = True
            self._native.close()

    def __len__(self) -> int:
        return self._count

    def __enter__(self) -> StackWriter:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: TracebackType | None) -> None:
        if kind is None and not self._closed:
            self.commit()
        self.discard()

    def __del__(self) -> None:
        if not getattr(self, "_closed", True) and self._count > 0:
            warn([f"{self._name}: {count_images(self._count)} not written, as commit() was not called"])


def write_stack(
    images: Images,
    path: Path,
    *,
    float16: bool = False,
    in_place: bool = False,
    force: bool = False,
    tiff_rows: TiffRows = None,
    type: DTypeLike | None = None,
    progress: Progress = None,
) -> None:
    """Writes real images. The file appears when it is whole; until then an earlier one stays.

    Args:
        path: Its extension chooses the format.
        float16: Short for type="float16".
        in_place: Adds "file.h5:/dataset" to the file itself, not to a copy. A kill may then destroy the file.
        force: Replaces a dataset that write_stack() did not write.
        tiff_rows: Which row of a TIFF page is y = 0. Default: "bottom", as in RELION, for images from MRC,
            EMAN HDF, SPIDER or TIFF that was read so, and otherwise "top".
        type: Rounds the pixels to uint8, int8, uint16, int16 or float16, or with "same" to their
            `stored_dtype`. A value that does not fit is an error. Default: float32.
    """
    (stack,), _ = take(images)
    if name_of_type(type) == "same":
        is_narrow = isinstance(images, np.ndarray) and images.dtype.name in NARROW_TYPES
        type = np.asarray(images).dtype if is_narrow else stack.stored_dtype
    with StackWriter(
        path, float16=float16, in_place=in_place, force=force, tiff_rows=tiff_rows, type=type
    ) as writer:
        writer.append(stack, progress=progress)
