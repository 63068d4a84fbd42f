"""Opens files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from . import _core
from ._arrays import to_shape
from ._cache import Cache, or_default
from ._errors import warn
from ._origins import Origin, Path, name_of
from ._pickling import Recipe
from ._stack import Stack
from ._tables import Table

Paths = Path | list[str] | tuple[Path, ...] | Sequence[os.PathLike[str]]
TiffRows = Literal["top", "bottom"] | None


@dataclass(frozen=True)
class FileInfo:
    """What a file's header says. `shape` is one image's, and `notes` tell what had to be assumed."""

    format: str
    pixel_type: str
    count: int
    shape: tuple[int, ...]
    pixel_size: float | None
    notes: list[str]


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
) -> FileInfo:
    """Reads a file's header. The options are those of open_stack()."""
    file = _core.File(
        names_of(path),
        volume=volume,
        stack=stack,
        signed_bytes=signed_bytes,
        skip_bad=skip_bad,
        tiff_rows=tiff_rows,
    )
    format_name, pixel_type, count, axes, pixel_size, notes = file.info()
    warn(file.skipped())
    return FileInfo(format_name, pixel_type, count, to_shape(axes), pixel_size, notes)


def open_stack(
    path: Paths | Table,
    *,
    cache: Cache | None = None,
    volume: bool = False,
    stack: bool = False,
    signed_bytes: bool | None = None,
    skip_bad: bool = False,
    tiff_rows: TiffRows = None,
) -> Stack:
    """A read-only stack whose pixels are read when they are needed. What had to be assumed is a warning.

    Args:
        path: MRC, EMAN HDF, HDF5 (also as "file.h5:/dataset"), SPIDER, TIFF, STAR or LST. A list acts as one.
            A Table gives the image of each of its rows.
        cache: Default: default_cache().
        volume: Takes the whole file as one 3D image.
        stack: Takes the sections of an MRC file as 2D images, even if it looks like a volume.
        signed_bytes: How MRC files of mode 0 are read. Default: as the header suggests.
        skip_bad: Damaged images read as NaN, with a warning, and have the status "unreadable" in tables.
        tiff_rows: Which row of a TIFF page is y = 0. Default: "top" for the files of ImageJ, OME and
            tifffile, and otherwise "bottom", as in RELION.
    """
    cache = or_default(cache)
    options: dict[str, object] = {
        "volume": volume,
        "stack": stack,
        "signed_bytes": signed_bytes,
        "skip_bad": skip_bad,
        "tiff_rows": tiff_rows,
    }
    if isinstance(path, Table):
        images = Stack._of(path._native.open(cache._native, **options), cache)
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
    images._origin = Origin(absolute, options, file.inputs())
    images._recipe = Recipe(absolute, options, images.shape)
    images._skipping_file = file if options["skip_bad"] else None
    warn(cache._native.take_warnings())
    return images
