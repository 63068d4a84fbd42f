"""Takes other libraries' arrays, and translates shapes."""

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._cache import Cache
from ._errors import InvalidArgument

# DLPack's numbers for kinds of device.
CPU = 1
CUDA = 2

NARROW_TYPES = "uint8", "int8", "uint16", "int16", "float16"


def to_axes(lengths: Sequence[int], missing: int = 1) -> list[int]:
    """From NumPy's order to x, y and z."""
    if np.ndim(lengths) != 1:
        raise InvalidArgument(f"a number is needed for each axis, such as (64, 64), not {lengths!r}")
    if not 1 <= len(lengths) <= 3:
        raise InvalidArgument(f"an image has 1 to 3 axes, so {tuple(lengths)} does not fit one")
    return [operator.index(length) for length in reversed(lengths)] + [missing] * (3 - len(lengths))


def to_shape(axes: Sequence[int]) -> tuple[int, ...]:
    nx, ny, nz = axes
    return (nz, ny, nx) if nz > 1 else (ny, nx) if ny > 1 else (nx,)


def to_pairs(axes: Mapping[str, int]) -> list[tuple[str, int]]:
    """Of a stack's axes."""
    if not isinstance(axes, Mapping) or not all(
        isinstance(name, str) and len(name.encode()) == 1 for name in axes
    ):
        raise InvalidArgument(f"axes are letters with lengths, such as {{'t': 5, 'c': 2}}, not {axes!r}")
    return [(name, operator.index(length)) for name, length in axes.items()]


def request_capsule(array: Any, cache: Cache) -> object:
    """Also makes this thread's stream wait for the work on the current stream of the array's library."""
    stream = cache._context.stream()
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        return array.__dlpack__(stream=stream)


class Borrowed(NamedTuple):
    native: _core.Array
    writable: bool
    lender: object | None  # the array, if it is on a GPU

    def axes(self, *, stack: bool, nx: int | None = None) -> list[int]:
        """Of one image, in real space."""
        shape = self.native.shape()
        if not 1 <= len(shape) - stack <= 3 or math.prod(shape[stack:]) == 0:
            raise InvalidArgument(f"an array of shape {tuple(shape)} is no {'stack' if stack else 'image'}")
        axes = to_axes(shape[stack:])
        columns = axes[0]
        if self.native.fourier():
            axes[0] = max(2 * (columns - 1), 1) if nx is None else nx
        if nx is not None and columns != (nx // 2 + 1 if self.native.fourier() else nx):
            raise InvalidArgument(f"an array of {columns} columns does not fit nx={nx}")
        return axes


def device_of(array: Any) -> tuple[int, int]:
    """DLPack's kind of device, and its number."""
    if hasattr(array, "__dlpack_device__") and not isinstance(array, np.ndarray):
        kind, number = array.__dlpack_device__()
        return kind, number
    return CPU, 0


def host_array(array: Any) -> NDArray[Any]:
    if isinstance(array, list | tuple):  # NumPy 1 takes each Image of a list for a number
        array = [np.array(member) if hasattr(member, "__array__") else member for member in array]
    only_dlpack = hasattr(array, "__dlpack__") and not hasattr(array, "__array__")
    return np.from_dlpack(array) if only_dlpack else np.asarray(array)


def borrow(array: Any, cache: Cache, *, convert: bool) -> Borrowed:
    """With `convert`, an array on the host is copied if it is not laid out as images are."""
    kind, number = device_of(array)
    if kind == CUDA:
        if number != cache._gpu:
            raise InvalidArgument(f"the array is on cuda:{number}, but the cache is on {cache.device}")
        native = _core.Array(request_capsule(array, cache))
        if not native.usable():
            raise InvalidArgument("an array on the GPU must be float32 or complex64, and C-contiguous")
        return Borrowed(native, True, array)

    given = host_array(array)
    if given.dtype.kind not in "biufc":
        raise TypeError(f"pixels must be an array of numbers, not {type(array).__name__} of {given.dtype}")
    dtype = np.complex64 if given.dtype.kind == "c" else np.float32
    if given.dtype != dtype or not given.flags.c_contiguous or not given.flags.aligned:
        if not convert:
            raise InvalidArgument("a view needs an array that is float32 or complex64, and C-contiguous")
        given = np.array(given, dtype, order="C")
    return Borrowed(_core.Array(given), given.flags.writeable, None)
