"""Exceptions and warnings."""

import errno
import inspect
import os
import re
import warnings
from collections.abc import Iterable
from typing import Any


class Error(Exception):
    """The base of imgcache's errors. A call that raises one leaves every image as it was."""


class InvalidArgument(Error, ValueError):
    """A wrong shape, range or option."""


class FileError(Error, OSError):
    """A file cannot be read or written. It is also a FileNotFoundError or a PermissionError, if that fits."""

    def __str__(self) -> str:
        return Exception.__str__(self)  # OSError's would put errno and filename in place of the message


def _also(builtin: type[OSError]) -> type[FileError]:
    """A kind of FileError that shows that name, as it has no public one of its own."""

    def reduce(error: FileError) -> tuple[Any, ...]:
        return _file_error, (str(error), error.errno, error.filename), vars(error)

    return type("FileError", (FileError, builtin), {"__module__": __package__, "__reduce__": reduce})


_FILE_ERRORS = {errno.ENOENT: _also(FileNotFoundError), errno.EACCES: _also(PermissionError)}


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


def _printable(text: str) -> str:
    from . import _core  # it imports this module as it is loaded

    # Bytes that are not UTF-8 stay as os.fsdecode() has them, which no terminal is sent.
    return re.sub(r"[^\udc80-\udcff]+", lambda run: _core.printable(run[0]), text)


def _file_error(message: str, code: int, path: str) -> FileError:
    error = _FILE_ERRORS.get(code, FileError)(_printable(message))
    if code != 0:
        error.errno, error.strerror, error.filename = code, os.strerror(code), path
    return error


def from_library(name: str, message: str, code: int, path: str) -> Error:
    """`code` is the errno of a FileError, or 0, and `path` is its file."""
    if name == "FileError":
        return _file_error(message, code, path)
    if name == "Busy":
        message += "; delete the arrays that were made from it, or copy them"
    error: Error = globals()[name](_printable(message))
    return error


def count_images(count: int) -> str:
    return f"{count} image{'' if count == 1 else 's'}"


def warn(notes: Iterable[str]) -> None:
    """Names the user's own line as the source."""
    for note in notes:
        frame, level = inspect.currentframe(), 1
        while frame and frame.f_globals.get("__name__", "").startswith((f"{__package__}.", "contextlib")):
            frame, level = frame.f_back, level + 1
        warnings.warn(_printable(note), stacklevel=level)
