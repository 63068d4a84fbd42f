"""Keeps cryo-EM images on the GPU, and correlates, aligns and classifies them there.

    poses = imgcache.align("particles.star", "classes.mrcs")

Functions take paths, an `Image`, a `Stack`, or arrays of NumPy, PyTorch or CuPy. Shapes and corners are in
NumPy's order, with x last. Any thread may call anything.
"""

from . import _libraries  # noqa: F401

# isort: split
from . import _core
from ._alignment import Classification, align, average, classify
from ._arithmetic import Statistics, add, fill, multiply, scale, statistics, subtract
from ._cache import Cache, default_cache, devices, set_default_cache
from ._errors import (
    Busy,
    CacheFull,
    DeviceError,
    DeviceLost,
    DeviceUnavailable,
    Error,
    FileError,
    InvalidArgument,
    OutOfMemory,
)
from ._images import Currency, Image, Stack
from ._maps import ccf, ccfx, clip, column_sum, fft, footprint, ifft, insert_clip, transform, unwrap
from ._measures import ScoreMatrix, ccf_matrix, ccf_peaks, edge_mean, find_peak
from ._reading import FileInfo, info, open_stack
from ._tables import Table, concatenate, join, list_images, read_table, write_table
from ._writing import write_stack

__version__: str = _core.version

__all__ = [
    "Busy",
    "Cache",
    "CacheFull",
    "Classification",
    "Currency",
    "DeviceError",
    "DeviceLost",
    "DeviceUnavailable",
    "Error",
    "FileError",
    "FileInfo",
    "Image",
    "InvalidArgument",
    "OutOfMemory",
    "ScoreMatrix",
    "Stack",
    "Statistics",
    "Table",
    "add",
    "align",
    "average",
    "ccf",
    "ccf_matrix",
    "ccf_peaks",
    "ccfx",
    "classify",
    "clip",
    "column_sum",
    "concatenate",
    "default_cache",
    "devices",
    "edge_mean",
    "fft",
    "fill",
    "find_peak",
    "footprint",
    "ifft",
    "info",
    "insert_clip",
    "join",
    "list_images",
    "multiply",
    "open_stack",
    "read_table",
    "scale",
    "set_default_cache",
    "statistics",
    "subtract",
    "transform",
    "unwrap",
    "write_stack",
    "write_table",
]

# Tracebacks and help() then show the names that are supported.
for _name in __all__:
    globals()[_name].__module__ = __name__
