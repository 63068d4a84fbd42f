"""Opens files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from . import _core
from ._arrays import to_shape
from ._boxes import Contrast, Length, box_keywords
from ._cache import Cache, or_default
from ._errors import warn
from ._origins import Origin, Path, name_of
from ._pickling import Recipe
from ._stack import Stack
from ._tables import Table

Paths = Path | list[str] | tuple[Path, ...] | Sequence[os.PathLike[str]]
TiffRows = Literal["top", "bottom"] | None
Resident = Literal["float32", "float16"] | None


@dataclass(frozen=True)
class FileInfo:
    """What a file's header says. `shape` is one image's, and `notes` tell what had to be assumed.

    `axes` is as for a Stack, but empty for a plain one.
    """

    format: str
    pixel_type: str
    count: int
    shape: tuple[int, ...]
    pixel_size: float | None
    notes: list[str]
    axes: dict[str, int] = field(default_factory=dict)


def names_of(paths: Paths) -> list[str]:
    return [name_of(path) for path in ([paths] if isinstance(paths, str | bytes | os.PathLike) else paths)]


def info(
    path: Paths,
    *,
    volume: bool = False,
    stack: bool = False,
    signed_bytes: bool | None = None,
    skip_bad: bool = False,
    tiff_rows: TiffRows = None,
    axes: str | None = None,
    eer_grouping: int | None = None,
    eer_upsampling: int = 1,
) -> FileInfo:
    """Reads a file's header. The options are those of open_stack()."""
    file = _core.File(
        names_of(path),
        volume=volume,
        stack=stack,
        signed_bytes=signed_bytes,
        skip_bad=skip_bad,
        tiff_rows=tiff_rows,
        axes=axes,
        eer_grouping=eer_grouping,
        eer_upsampling=eer_upsampling,
    )
    format_name, pixel_type, count, lengths, pixel_size, notes, stack_axes = file.info()
    warn(file.skipped())
    return FileInfo(format_name, pixel_type, count, to_shape(lengths), pixel_size, notes, stack_axes)


def open_stack(
    path: Paths | Table,
    *,
    cache: Cache | None = None,
    volume: bool = False,
    stack: bool = False,
    signed_bytes: bool | None = None,
    skip_bad: bool = False,
    tiff_rows: TiffRows = None,
    axes: str | None = None,
    resident: Resident = None,
    eer_grouping: int | None = None,
    eer_upsampling: int = 1,
    box: int | None = None,
    bin: int = 1,
    rescale: int | None = None,
    background: Length | None = None,
    normalise: bool = True,
    contrast: Contrast | None = None,
    recentre: bool = True,
    micrographs: Path | None = None,
    micrograph_pixel_size: float | None = None,
) -> Stack:
    """A read-only stack whose pixels are read when they are needed. What had to be assumed is a warning.

    Args:
        path: MRC, EMAN HDF, HDF5 (also as "file.h5:/dataset"), SPIDER, TIFF, EER, STAR, .cs or LST. A list
            acts as one. The name of a dataset, or of a TIFF, EER or MRC file, may end in a slice, as
            "cells.tif[::2, 1]". A Table gives the image of each of its rows.
        cache: Default: default_cache().
        volume: Takes the whole file as one 3D image.
        stack: Takes the sections of a file as 2D images, even if it looks like a volume.
        signed_bytes: How MRC files of mode 0 are read. Default: as the header suggests.
        skip_bad: Damaged images read as NaN, with a warning, and have the status "unreadable" in tables.
        tiff_rows: Which row of a TIFF page is y = 0. Default: "top" for the files of ImageJ, OME and
            tifffile, and otherwise "bottom", as in RELION.
        axes: A letter for each axis of a dataset or TIFF file: x, y and z for an image's, and any other for
            the stack's, as in "yxn" or "tcyx". Default: as the file says.
        resident: With "float16", the cache keeps float32 pixels in half precision, each image scaled to fit.
        eer_grouping: The raw frames of an EER movie that are summed into each image. Default: 1.
        eer_upsampling: 1, 2 or 4: how many pixels along each axis an EER camera's pixel becomes.
        box: Takes `path` for a table of picks, and gives a box of this side at each, which is cut when it is
            needed. The keywords from `bin` on are those of jobs.extract().
    """
    cache = or_default(cache)
    options: dict[str, object] = {
        "volume": volume,
        "stack": stack,
        "signed_bytes": signed_bytes,
        "skip_bad": skip_bad,
        "tiff_rows": tiff_rows,
        "axes": axes,
        "resident": resident,
        "eer_grouping": eer_grouping,
        "eer_upsampling": eer_upsampling,
    }
    listed = micrographs and os.path.abspath(micrographs)  # noqa: PTH100 - a pickle may be loaded elsewhere
    options |= box_keywords(
        box, bin, rescale, background, normalise, contrast, recentre, listed, micrograph_pixel_size
    )
    if isinstance(path, Table):
        images = Stack._of(path._native.open(cache._native, **options), cache)
        if box is None:
            order = max(path["tiff_rows"].tolist()) if "tiff_rows" in path else ""
            inputs = [(0, order if order in ("top", "bottom") else "")]
            images._origin = Origin([], options, inputs, path._native, images.indices)
        warn(cache._native.take_warnings())
        return images
    return open_files(names_of(path), cache, options | {"working_folder": os.getcwd()})  # noqa: PTH109


def open_files(names: list[str], cache: Cache, options: dict[str, Any]) -> Stack:
    file = _core.File(names, **options)
    images = Stack._of(file.stack(cache._native), cache)
    absolute = [os.path.join(options["working_folder"], name) for name in names]  # noqa: PTH118
    if "boxes" not in options:  # no file holds those
        images._origin = Origin(absolute, options, file.inputs())
    images._recipe = Recipe(absolute, options, images.shape)
    images._skipping_file = file if options["skip_bad"] else None
    warn(cache._native.take_warnings())
    return images
