"""Opens files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from . import _core
from ._arrays import to_shape
from ._cache import Cache, or_default
from ._errors import InvalidArgument, warn
from ._images import Stack

Path = str | os.PathLike[str]
Paths = Path | list[str] | tuple[Path, ...] | Sequence[os.PathLike[str]]


@dataclass(frozen=True)
class FileInfo:
    """What a file's header says. `shape` is one image's, and `notes` tell what had to be assumed."""

    format: str
    pixel_type: str
    count: int
    shape: tuple[int, ...]
    pixel_size: float | None
    notes: list[str]


def name_of(path: Path) -> str:
    name = os.fsdecode(path)
    if "\0" in name:
        raise InvalidArgument(f"{name!r} is no file's name")
    return name


def _open(paths: Paths, **options: bool | None) -> tuple[_core.File, FileInfo]:
    each = [paths] if isinstance(paths, str | bytes | os.PathLike) else paths
    file = _core.File([name_of(path) for path in each], **options)
    format_name, pixel_type, count, axes, pixel_size, notes = file.info()
    return file, FileInfo(format_name, pixel_type, count, to_shape(axes), pixel_size, notes)


def info(
    path: Paths,
    *,
    volume: bool = False,
    stack: bool = False,
    signed_bytes: bool | None = None,
    skip_bad: bool = False,
) -> FileInfo:
    """Reads a file's header. The options are those of open_stack()."""
    return _open(path, volume=volume, stack=stack, signed_bytes=signed_bytes, skip_bad=skip_bad)[1]


def open_stack(
    path: Paths,
    *,
    cache: Cache | None = None,
    volume: bool = False,
    stack: bool = False,
    signed_bytes: bool | None = None,
    skip_bad: bool = False,
) -> Stack:
    """A read-only stack whose pixels are read when they are needed. What had to be assumed is a warning.

    Args:
        path: MRC, EMAN HDF, HDF5 (also as "file.h5:/dataset"), SPIDER, TIFF, STAR or LST. A list acts as one.
        cache: Default: default_cache().
        volume: Takes the whole file as one 3D image.
        stack: Takes the sections of an MRC file as 2D images, even if it looks like a volume.
        signed_bytes: How MRC files of mode 0 are read. Default: as the header suggests.
        skip_bad: Of a list or of several files, the images of a damaged stack read as NaN, and have the
            status "unreadable" in tables.
    """
    cache = or_default(cache)
    file, found = _open(path, volume=volume, stack=stack, signed_bytes=signed_bytes, skip_bad=skip_bad)
    warn(f"{file.path()}: {note}" for note in found.notes)
    images = Stack._of(file.stack(cache._native), cache)
    images._skipping_file = file if skip_bad else None
    return images
