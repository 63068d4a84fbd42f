"""Exceptions and warnings."""

import errno
import inspect
import os
import warnings
from collections.abc import Iterable


class Error(Exception):
    """The base of imgcache's errors. A call that raises one leaves every image as it was."""


class InvalidArgument(Error, ValueError):
    """A wrong shape, range or option."""


class FileError(Error, OSError):
    """A file cannot be read or written. It is also a FileNotFoundError or a PermissionError, if that fits."""


class MissingFileError(FileError, FileNotFoundError):
    pass


class ForbiddenFileError(FileError, PermissionError):
    pass


class CacheFull(Error, MemoryError):
    """The cache's limits are too small for the work, or exported arrays lock too much of it."""


class Busy(Error, BufferError):
    """An exported array locks the image: it has many readers or one writer."""


class DeviceError(Error, RuntimeError):
    """A call to the device failed."""


class DeviceUnavailable(DeviceError):
    """The device does not exist, has no driver, or is not part of this build."""


class OutOfMemory(DeviceError, MemoryError):
    """The device has less free memory than one image's work needs."""


class DeviceLost(DeviceError):
    """The process cannot use the device again, and pixels that were only there are gone."""


def from_library(name: str, message: str) -> Error:
    if name == "FileError":
        for code, kind in (errno.ENOENT, MissingFileError), (errno.EACCES, ForbiddenFileError):
            if message.endswith(f": {os.strerror(code)}"):
                return kind(message)
    if name == "Busy":
        message += "; delete the arrays that were made from it, or copy them"
    error: Error = globals()[name](message)
    return error


def warn(notes: Iterable[str]) -> None:
    """Names the user's own line as the source."""
    for note in notes:
        frame, level = inspect.currentframe(), 1
        while frame and frame.f_globals.get("__package__") == __package__:
            frame, level = frame.f_back, level + 1
        warnings.warn(note, stacklevel=level)
