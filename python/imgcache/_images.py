"""Images and stacks."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Borrowed, borrow, to_axes
from ._cache import Cache, or_default
from ._errors import InvalidArgument
from ._headers import from_native, to_native
from ._pixels import Pixels, working_on


class Currency(NamedTuple):
    """Which of an image's copies are current. With none, the pixels are read from a file on demand."""

    cpu: bool
    gpu_rw: bool
    gpu_ro: bool


class Image(Pixels):
    """A 1D, 2D or 3D image of floats, whose copies a cache keeps current.

    torch.from_dlpack(image), cupy.from_dlpack(image) and numpy.asarray(image) give its own memory, to read.

    Args:
        pixels: An array to copy, on the host or on the cache's GPU. A complex one is a half spectrum.
            An Image is copied with its header.
        cache: Default: default_cache().
        pixel_size: In angstroms.
        nx: The width of a spectrum's real image. Default: the even one.
    """

    _native: _core.Image

    def __init__(
        self,
        pixels: object,
        *,
        cache: Cache | None = None,
        pixel_size: float | None = None,
        nx: int | None = None,
    ) -> None:
        cache = or_default(cache)
        array = borrow(pixels, cache, convert=True)
        if isinstance(pixels, Image) and nx is None:
            nx = pixels.shape[-1]
        copy = with_pixel_size(copy_of(array, cache, array.axes(stack=False, nx=nx)), pixel_size)
        if isinstance(pixels, Image):
            keep_header(copy, 0, pixels._native.header())
        self._native, self._cache, self._lender = copy.only_image(), cache, None

    @classmethod
    def view(
        cls,
        pixels: object,
        *,
        cache: Cache | None = None,
        pixel_size: float | None = None,
        nx: int | None = None,
    ) -> Image:
        """An image in the memory of a C-contiguous float32 or complex64 array: each sees the other's writes.

        The cache keeps no other copy, so an array on the host is uploaded for each use on a GPU.
        """
        cache = or_default(cache)
        array = borrow(pixels, cache, convert=False)
        view = with_pixel_size(view_of(array, cache, array.axes(stack=False, nx=nx)), pixel_size)
        return cls._of(view.only_image() if array.writable else view.at(0), cache, array.lender)

    @classmethod
    def zeros(cls, shape: Sequence[int], *, cache: Cache | None = None) -> Image:
        """An image that takes no memory until it is used."""
        cache = or_default(cache)
        return cls._of(_core.Stack(cache._native, to_axes(shape), 1).only_image(), cache)

    @classmethod
    def _of(cls, native: _core.Image, cache: Cache, lender: object | None = None) -> Image:
        image = cls.__new__(cls)
        image._native, image._cache, image._lender = native, cache, lender
        return image

    @property
    def header(self) -> Mapping[str, Any]:
        """The attributes, under EMAN2's names. To change one: image.header = {**image.header, name: value}"""
        return MappingProxyType(from_native(self._native.header()))

    @header.setter
    def header(self, attributes: Mapping[str, Any]) -> None:
        self._native.set_header(to_native(attributes))

    @property
    def pixel_size(self) -> float | None:
        """In angstroms, if the header has one."""
        return self._native.pixel_size()

    def currency(self) -> Currency:
        """Which copies are current."""
        return Currency(*self._native.currency())

    def clone(self, cache: Cache | None = None) -> Image:
        """New pixels and a new header, in this cache or in another."""
        cache = or_default(cache or self.cache)
        with working_on(self):
            return Image._of(self._native.clone(cache._native), cache)

    def _copy(self) -> Image:
        return self.clone()


class Stack(Pixels):
    """Images of one shape, cached in chunks. open_stack() gives one of a file.

    stack[3] and stack[10:20] copy nothing. stack[[7, 2, 5]], a mask or a step gathers copies on the device.
    torch.from_dlpack(stack), cupy.from_dlpack(stack) and numpy.asarray(stack) give the pixels, to read.

    Args:
        pixels: An array to copy, whose first axis counts the images. A Stack or a list of Images is copied
            with its headers. The rest is as for an Image.
    """

    _native: _core.Stack
    _indices: NDArray[np.int64] | None = None  # of images that were gathered, copied or computed
    _is_part = False  # its file or first stack may have more images
    _skipping_file: _core.File | None = None  # under skip_bad, knows which images are unreadable

    def __init__(
        self,
        pixels: object,
        *,
        cache: Cache | None = None,
        pixel_size: float | None = None,
        nx: int | None = None,
    ) -> None:
        cache = or_default(cache)
        array = borrow(pixels, cache, convert=True)
        listed = images_in(pixels)
        model = listed.get(0, pixels)
        if isinstance(model, Pixels) and nx is None:
            nx = model.shape[-1]
        copy = with_pixel_size(copy_of(array, cache, array.axes(stack=True, nx=nx)), pixel_size)
        self._native, self._cache, self._lender = copy, cache, None
        for position, image in listed.items():
            keep_header(copy, position, image._native.header())
        if isinstance(pixels, Stack):
            for position in range(len(pixels)):
                keep_header(copy, position, pixels._native.header(position))
            self._numbered_from(pixels, pixels.indices)

    @classmethod
    def view(
        cls,
        pixels: object,
        *,
        cache: Cache | None = None,
        pixel_size: float | None = None,
        nx: int | None = None,
    ) -> Stack:
        """A stack in an array's own memory, as Image.view()."""
        cache = or_default(cache)
        array = borrow(pixels, cache, convert=False)
        view = view_of(array, cache, array.axes(stack=True, nx=nx))
        return cls._of(with_pixel_size(view, pixel_size), cache, array.lender)

    @classmethod
    def zeros(cls, shape: Sequence[int], *, cache: Cache | None = None) -> Stack:
        """A stack of shape[0] images that takes no memory until it is used."""
        cache = or_default(cache)
        axes = to_axes(shape[1:])
        return cls._of(_core.Stack(cache._native, axes, shape[0]), cache)

    @classmethod
    def _of(cls, native: _core.Stack, cache: Cache, lender: object | None = None) -> Stack:
        stack = cls.__new__(cls)
        stack._native, stack._cache, stack._lender = native, cache, lender
        return stack

    @property
    def writable(self) -> bool:
        """False for a file."""
        return self._native.writable()

    @property
    def indices(self) -> NDArray[np.int64]:
        """Each image's number in its file, or in the stack that it comes from. Tables use these."""
        return self._indices_at(np.arange(len(self)))

    def header(self, position: int) -> dict[str, Any]:
        """A copy of one image's attributes, under EMAN2's names."""
        return from_native(self._native.header(self._position(position)))

    def set_header(self, position: int, header: Mapping[str, Any]) -> None:
        """Replaces one image's attributes."""
        self._native.set_header(self._position(position), to_native(header))

    def __len__(self) -> int:
        return self._native.size()

    def __iter__(self) -> Iterator[Image]:
        return (self[position] for position in range(len(self)))

    @overload
    def __getitem__(self, which: int | np.integer[Any]) -> Image: ...
    @overload
    def __getitem__(self, which: slice | Sequence[int] | NDArray[Any]) -> Stack: ...
    def __getitem__(self, which: Any) -> Image | Stack:
        """An image follows its stack until a write to it detaches it. stack[i] = image writes the stack."""
        if isinstance(which, slice):
            chosen = range(len(self))[which]
            if chosen.step != 1:
                return self._gather(np.array(chosen, np.int64))
            part = self._native.slice(chosen.start, chosen.start + len(chosen))
            indices = None if self._indices is None else self._indices[which]
            return Stack._of(part, self.cache, self._lender)._numbered_from(self, indices, chosen=True)
        if isinstance(which, tuple):
            raise IndexError("a stack has one index; for pixels, make an array of it first")
        positions = np.asarray(which)
        if positions.ndim == 0:
            return Image._of(self._native.at(self._position(which)), self.cache, self._lender)
        return self._gather(self._positions(positions))

    def __setitem__(self, position: int, image: object) -> None:
        """Copies an image's pixels and header, or an array."""
        source = image if isinstance(image, Image) else Image(image, cache=self.cache)
        with working_on(self, source):
            self._native.set(self._position(position), source._native)

    def _position(self, which: SupportsIndex) -> int:
        position = operator.index(which)
        if not -len(self) <= position < len(self):
            raise IndexError(f"there is no image {position} in a stack of {len(self)}")
        return position % len(self)

    def _positions(self, which: NDArray[Any]) -> NDArray[np.int64]:
        if which.ndim != 1 or (which.size > 0 and which.dtype.kind not in "biu"):
            raise IndexError("a stack takes one list of whole numbers, or a mask")
        if which.size == 0:
            return np.empty(0, np.int64)
        if which.dtype.kind == "b":
            if len(which) != len(self):
                raise IndexError(f"a mask of {len(which)} does not fit a stack of {len(self)}")
            return np.flatnonzero(which).astype(np.int64)
        for extreme in which.min(), which.max():
            self._position(extreme)
        return which.astype(np.int64) % len(self)

    def _indices_at(self, positions: NDArray[np.int64]) -> NDArray[np.int64]:
        if self._indices is not None:
            return self._indices[positions]
        return np.frombuffer(self._native.indices(positions), np.int64)

    def _gather(self, positions: NDArray[np.int64]) -> Stack:
        with working_on(self) as context:
            stack = Stack._of(_core.gather(context, self._native, positions), self.cache)
        return stack._numbered_from(self, self._indices_at(positions), chosen=True)

    def _numbered_from(self, source: Stack, indices: NDArray[np.int64] | None, chosen: bool = False) -> Stack:
        self._indices, self._skipping_file = indices, source._skipping_file
        self._is_part = chosen or source._is_part
        return self

    def _is_scattered(self) -> bool:
        return len(self) > 0 and _core.Sweep(self._native, 0).end < len(self)

    def _copy(self) -> Stack:
        return self._gather(np.arange(len(self)))


def images_in(pixels: object) -> dict[int, Image]:
    """The Images of a list or a tuple, by position."""
    members = pixels if isinstance(pixels, list | tuple) else ()
    return {position: each for position, each in enumerate(members) if isinstance(each, Image)}


def keep_header(copy: _core.Stack, position: int, header: dict[str, Any]) -> None:
    """A pixel size that the copy was given wins."""
    copy.set_header(position, header | copy.header(position))


def view_of(array: Borrowed, cache: Cache, axes: list[int]) -> _core.Stack:
    if array.lender is not None and not array.native.aligned():
        raise InvalidArgument("a view needs GPU memory that is aligned to 8 bytes")
    return array.native.view(cache._native, axes, array.writable)


def copy_of(array: Borrowed, cache: Cache, axes: list[int]) -> _core.Stack:
    if array.lender is None:
        return array.native.copy(cache._native, axes)
    return Stack._of(array.native.read(cache._native, axes), cache, array.lender)._copy()._native


def with_pixel_size(new: _core.Stack, pixel_size: float | None) -> _core.Stack:
    if pixel_size is not None:
        if not 0 < pixel_size < np.inf:
            raise InvalidArgument(f"pixel_size cannot be {pixel_size}")
        new.give_pixel_size(pixel_size)
    return new
