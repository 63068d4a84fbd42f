"""Keeps cryo-EM images on the GPU, and filters, correlates, aligns and classifies them there.

    small = imgcache.bin(imgcache.apply_ctf("particles.star", "flip"), 2)
    poses = imgcache.align(small, "classes.mrcs")

Functions take paths, an `Image`, a `Stack`, or arrays of NumPy, PyTorch or CuPy. Shapes and corners are in
NumPy's order, with x last. Any thread may call anything. `imgcache.jobs` runs the command's subcommands.
"""

# ruff: noqa: F401 - __all__ is computed, and __init__.pyi lists it for type checkers

from . import _libraries

# isort: split
import builtins as _builtins

from . import _core, _operations, jobs
from ._alignment import Classification, align, average, classify
from ._arithmetic import add, divide, fill, insert_clip, multiply, scale, subtract
from ._cache import Cache, default_cache, devices, set_default_cache
from ._concatenate import concatenate, map_batches
from ._ctf import CtfEstimate, estimate_ctf, power_spectrum
from ._drift import Registration, find_drift, register, undo_drift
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
from ._headers import Ctf
from ._image import Currency, Image
from ._matching import BestMatches, Matches, best_matches, extract, match
from ._measures import (
    ScoreMatrix,
    Statistics,
    ccf_matrix,
    ccf_peaks,
    edge_mean,
    find_peak,
    mean,
    resolution,
    statistics,
    sum,
    variance,
)
from ._movies import CorrectedMovie, GainFinding, GainUse, correct_motion, orient_gain, recognise_gain
from ._projection import even_directions, project
from ._reading import FileInfo, info, open_stack
from ._stack import Stack
from ._tables import Table, join, list_images, read_table, write_table
from ._transform import transform
from ._writing import StackWriter, write_stack

__version__: str = _core.version

globals().update(_operations.functions())
_public = sorted(_name for _name in globals() if not _name.startswith("_"))

# Tracebacks and help() then show the names that are supported.
for _name in _public:
    if callable(globals()[_name]):
        globals()[_name].__module__ = __name__

# `from imgcache import *` leaves bin, filter and sum as Python has them.
__all__ = [_name for _name in _public if not hasattr(_builtins, _name)]
