"""Images and stacks."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from types import MappingProxyType
from typing import Any, NamedTuple, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Borrowed, borrow, to_axes
from ._cache import Cache, or_default
from ._errors import InvalidArgument, warn
from ._headers import from_native, to_native
from ._origins import Origin
from ._pixels import Pixels, working_on
from ._unseen import STORE_IT, Loop, is_temporary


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
        cache: Default: that of the Image, or else default_cache().
        pixel_size: In angstroms.
        nx: The width of a spectrum's real image. Default: the even one.
    """

    __slots__ = ("_handle", "_loop", "_unseen")

    _handle: _core.Image
    _loop: Loop | None  # that gave it
    _unseen: bool  # it was written, and has not been used since

    def __init__(
        self,
        pixels: object,
        *,
        cache: Cache | None = None,
        pixel_size: float | None = None,
        nx: int | None = None,
    ) -> None:
        cache = cache_for(cache, pixels)
        if isinstance(pixels, Image) and nx in (None, pixels.shape[-1]):
            copy = copy_of_stacks([pixels._as_stack()], cache, pixel_size)
        else:
            array = borrow(pixels, cache, convert=True)
            copy = with_pixel_size(copy_of(array, cache, array.axes(stack=False, nx=nx)), pixel_size)
            if isinstance(pixels, Image):
                keep_headers(copy, [pixels._as_stack()])
            elif parts := parts_of(pixels, cache):
                keep_geometry(copy, parts[0]._native.header(0))
        self._adopt(copy.only_image(), cache)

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
        cache = cache_for(cache, pixels)
        array = borrow(pixels, cache, convert=False)
        view = with_pixel_size(view_of(array, cache, array.axes(stack=False, nx=nx)), pixel_size)
        image = cls._of(view.only_image() if array.writable else view.at(0), cache, array.lender)
        image._borrowed, image._taken_out = array.writable, not array.writable
        return image

    @classmethod
    def zeros(cls, shape: Sequence[int], *, cache: Cache | None = None) -> Image:
        """An image that takes no memory until it is used."""
        cache = or_default(cache)
        return cls._of(_core.Stack(cache._native, to_axes(shape), 1).only_image(), cache)

    @classmethod
    def _of(cls, native: _core.Image, cache: Cache, lender: object | None = None) -> Image:
        image = cls.__new__(cls)
        image._adopt(native, cache, lender)
        return image

    def _adopt(self, native: _core.Image, cache: Cache, lender: object | None = None) -> None:
        self._handle, self._cache, self._lender = native, cache, lender
        self._borrowed = self._taken_out = self._unseen = False
        self._loop = None

    def __del__(self) -> None:
        if getattr(self, "_loop", None) is not None and self._unseen:
            self._loop.lost_a_write = True  # type: ignore[union-attr]

    @property
    def _native(self) -> _core.Image:
        self._unseen = False
        return self._handle

    @property
    def header(self) -> Mapping[str, Any]:
        """The attributes, under EMAN2's names. To change one: image.header = {**image.header, name: value}"""
        return MappingProxyType(from_native(self._native.header()))

    @header.setter
    def header(self, attributes: Mapping[str, Any]) -> None:
        if is_temporary(self, assigned=True):
            self._require_witness(header=True)
        self._native.set_header(to_native(attributes))
        self._note_write()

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

    def _as_stack(self) -> Stack:
        return Stack._of(self._native.as_stack(), self.cache, self._lender)

    def _require_witness(self, *, header: bool = False) -> None:
        if header or not self._borrowed:
            raise InvalidArgument(
                f"nobody could see this write, as the image is a temporary copy; {STORE_IT}"
            )

    def _note_write(self) -> None:
        self._unseen = True

    def _copy(self) -> Image:
        return self.clone()


class Stack(Pixels):
    """Images of one shape, cached in chunks. open_stack() gives one of a file.

    stack[3] and stack[10:20] copy nothing. stack[[7, 2, 5]], a mask or a step gathers copies on the device.
    torch.from_dlpack(stack), cupy.from_dlpack(stack) and numpy.asarray(stack) give the pixels, to read.

    Args:
        pixels: An array to copy, whose first axis counts the images. A Stack, or a list of Images and Stacks,
            is copied with its headers, and by default stays in its cache. The rest is as for an Image.
    """

    __slots__ = ("_handle", "_indices", "_is_part", "_origin", "_sharers", "_skipping_file")

    _handle: _core.Stack
    _indices: NDArray[np.int64] | None  # of images that were gathered, copied or computed
    _is_part: bool  # its file or first stack may have more images
    _origin: Origin | None  # the files in which `indices` count
    _sharers: weakref.WeakSet[Stack]  # it, its slices, and what it is a slice of
    _skipping_file: _core.File | None  # under skip_bad, knows which images are unreadable

    def __init__(
        self,
        pixels: object,
        *,
        cache: Cache | None = None,
        pixel_size: float | None = None,
        nx: int | None = None,
    ) -> None:
        cache = cache_for(cache, pixels)
        parts = parts_of(pixels, cache)
        if parts and nx in (None, parts[0].shape[-1]):
            copy = copy_of_stacks(parts, cache, pixel_size)
        else:
            array = borrow(Stack(parts) if parts else pixels, cache, convert=True)
            copy = with_pixel_size(copy_of(array, cache, array.axes(stack=True, nx=nx)), pixel_size)
            keep_headers(copy, parts)
            if isinstance(pixels, Image):
                keep_geometry(copy, pixels._native.header())
        self._adopt(copy, cache)
        if isinstance(pixels, Stack):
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
        cache = cache_for(cache, pixels)
        array = borrow(pixels, cache, convert=False)
        view = view_of(array, cache, array.axes(stack=True, nx=nx))
        stack = cls._of(with_pixel_size(view, pixel_size), cache, array.lender)
        stack._borrowed = True
        return stack

    @classmethod
    def zeros(cls, shape: Sequence[int], *, cache: Cache | None = None) -> Stack:
        """A stack of shape[0] images that takes no memory until it is used."""
        cache = or_default(cache)
        axes = to_axes(shape[1:])
        return cls._of(_core.Stack(cache._native, axes, shape[0]), cache)

    @classmethod
    def _of(cls, native: _core.Stack, cache: Cache, lender: object | None = None) -> Stack:
        stack = cls.__new__(cls)
        stack._adopt(native, cache, lender)
        return stack

    def _adopt(self, native: _core.Stack, cache: Cache, lender: object | None = None) -> None:
        self._handle, self._cache, self._lender = native, cache, lender
        self._borrowed = self._taken_out = self._is_part = False
        self._indices = self._origin = self._skipping_file = None
        self._sharers = weakref.WeakSet([self])

    @property
    def _native(self) -> _core.Stack:
        return self._handle

    @property
    def writable(self) -> bool:
        """False for a file."""
        return self._native.writable()

    @property
    def indices(self) -> NDArray[np.int64]:
        """Each image's number in its file, or in the stack that it comes from. Tables use these."""
        return self._indices_at(np.arange(len(self)))

    def header(self, position: int) -> dict[str, Any]:
        """A copy of one image's attributes, under EMAN2's names. set_header() stores a changed one."""
        attributes = self._native.header(self._position(position))
        warn(self.cache._native.take_warnings())
        return from_native(attributes)

    def set_header(self, position: int, header: Mapping[str, Any]) -> None:
        """Replaces one image's attributes."""
        if is_temporary(self):
            self._require_witness(header=True)
        self._native.set_header(self._position(position), to_native(header))

    def __len__(self) -> int:
        return self._native.size()

    def __iter__(self) -> Iterator[Image]:
        loop = Loop()
        for position in range(len(self)):
            yield self._image_at(position, loop)
            loop.check()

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
            view = Stack._of(part, self.cache, self._lender)._numbered_from(self, indices, chosen=True)
            view._borrowed, view._taken_out, view._sharers = self._borrowed, self._taken_out, self._sharers
            self._sharers.add(view)
            return view
        if isinstance(which, tuple):
            raise IndexError("a stack has one index; for pixels, make an array of it first")
        positions = np.asarray(which)
        if positions.ndim == 0:
            return self._image_at(self._position(which))
        return self._gather(self._positions(positions))

    def __setitem__(self, position: int, image: object) -> None:
        """Copies an image's pixels and header, or an array."""
        if is_temporary(self, assigned=True):
            self._require_witness()
        source = image if isinstance(image, Image) else Image(image, cache=self.cache)
        with working_on(self, source):
            self._native.set(self._position(position), source._native)

    def _image_at(self, position: int, loop: Loop | None = None) -> Image:
        image = Image._of(self._native.at(position), self.cache, self._lender)
        image._taken_out, image._loop = True, loop
        return image

    def _require_witness(self, *, header: bool = False) -> None:
        if self.writable and len(self._sharers) == 1 and (header or not self._borrowed):
            raise InvalidArgument(
                "nobody could see this write, as the stack is a temporary copy, such as a list, a mask or "
                f"a step selects; give it a name, or, {STORE_IT}"
            )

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
        stack._taken_out = True
        return stack._numbered_from(self, self._indices_at(positions), chosen=True)

    def _numbered_from(self, source: Stack, indices: NDArray[np.int64] | None, chosen: bool = False) -> Stack:
        self._indices, self._origin, self._skipping_file = indices, source._origin, source._skipping_file
        self._is_part = chosen or source._is_part
        return self

    def _is_scattered(self) -> bool:
        return self._native.scattered()

    def _copy(self) -> Stack:
        return self._gather(np.arange(len(self)))


def members_of(pixels: object) -> Sequence[object]:
    """What a list or the like holds, or else the thing itself."""
    return pixels if isinstance(pixels, Sequence) and not isinstance(pixels, str | bytes) else [pixels]


def cache_for(cache: Cache | None, *operands: object) -> Cache:
    """The given one, or that of the first Image or Stack, even in a list, or else the default one."""
    members = (member for each in operands for member in members_of(each))
    ours = (member.cache for member in (*operands, *members) if isinstance(member, Pixels))
    return or_default(next(ours, None) if cache is None else cache)


def parts_of(pixels: object, cache: Cache) -> list[Stack]:
    """A Stack, or each member of a list that holds an Image or a Stack. Nothing for an array."""
    members = members_of(pixels)
    model = next((member for member in members if isinstance(member, Pixels)), None)
    if model is None or isinstance(pixels, Image):
        return []
    shape = model.shape[isinstance(model, Stack) :]

    def part(member: object) -> Stack:
        if isinstance(member, Image | Stack):
            return member._as_stack() if isinstance(member, Image) else member
        array = borrow(member, cache, convert=True)
        nx = shape[-1] if array.native.fourier() else None
        return read_only(array, cache, array.axes(stack=len(array.native.shape()) > len(shape), nx=nx))

    return [part(member) for member in members]


def copy_of_stacks(parts: list[Stack], cache: Cache, pixel_size: float | None = None) -> _core.Stack:
    check_pixel_size(pixel_size)
    by_cache: dict[Cache, list[Stack]] = {}
    for part in parts:
        by_cache.setdefault(part.cache, []).append(part)
    with ExitStack() as work:
        for of_one_cache in by_cache.values():
            work.enter_context(working_on(*of_one_cache))
        return _core.copy_stacks(cache._native, [part._native for part in parts], pixel_size)


def keep_headers(copy: _core.Stack, parts: list[Stack]) -> None:
    """A pixel size that the copy was given wins."""
    headers = (part._native.header(position) for part in parts for position in range(len(part)))
    for position, header in enumerate(headers):
        copy.set_header(position, header | copy.header(position))


def keep_geometry(copy: _core.Stack, header: dict[str, Any]) -> None:
    """What holds for a volume and for its sections alike."""
    shared = {
        name: value for name, value in header.items() if name.startswith(("apix_", "imgcache.bottom_up"))
    }
    for position in range(copy.size()):
        copy.set_header(position, shared | copy.header(position))


def read_only(array: Borrowed, cache: Cache, axes: list[int]) -> Stack:
    """For an array that will not change while the stack lives."""
    if array.lender is not None and not array.native.aligned():
        return Stack._of(copy_of(array, cache, axes), cache)
    return Stack._of(array.native.read(cache._native, axes), cache, array.lender)


def view_of(array: Borrowed, cache: Cache, axes: list[int]) -> _core.Stack:
    if array.lender is not None and not array.native.aligned():
        raise InvalidArgument("a view needs GPU memory that is aligned to 8 bytes")
    return array.native.view(cache._native, axes, array.writable)


def copy_of(array: Borrowed, cache: Cache, axes: list[int]) -> _core.Stack:
    if array.lender is None:
        return array.native.copy(cache._native, axes)
    return Stack._of(array.native.read(cache._native, axes), cache, array.lender)._copy()._native


def check_pixel_size(pixel_size: float | None) -> None:
    if pixel_size is not None and not 0 < pixel_size < np.inf:
        raise InvalidArgument(f"pixel_size cannot be {pixel_size}")


def with_pixel_size(new: _core.Stack, pixel_size: float | None) -> _core.Stack:
    check_pixel_size(pixel_size)
    if pixel_size is not None:
        new.give_pixel_size(pixel_size)
    return new
