"""A stack of images."""

from __future__ import annotations

import operator
import secrets
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import borrow, to_axes, to_pairs
from ._builders import (
    cache_for,
    copy_of,
    copy_of_parts,
    keep_geometry,
    keep_headers,
    members_of,
    narrow_copy_of,
    parts_of,
    view_of,
)
from ._cache import Cache, or_default
from ._errors import InvalidArgument, warn
from ._headers import Ctf, ctf_of, edits_for_each, from_native, to_edits, to_header
from ._image import Image
from ._operators import Operators
from ._origins import Origin
from ._pickling import Recipe, Step
from ._pixels import Part, working_on
from ._unseen import STORE_IT, Loop, is_temporary

Selection = slice | Sequence[int] | NDArray[Any]


class Stack(Operators):
    """Images of one shape, cached in chunks. open_stack() gives one of a file.

    stack[3] and stack[10:20] copy nothing. stack[[7, 2, 5]], a mask or a step gathers copies on the device.
    torch.from_dlpack(stack), cupy.from_dlpack(stack) and numpy.asarray(stack) give the pixels, to read.

    Args:
        pixels: An array to copy, whose first axis counts the images. A Stack, or a list of Images and Stacks,
            is copied with its headers, and by default stays in its cache. The rest is as for an Image.
    """

    __slots__ = (
        "_handle",
        "_indices",
        "_is_part",
        "_offset",
        "_origin",
        "_recipe",
        "_sharers",
        "_skipping_file",
    )

    _handle: _core.Stack
    _indices: NDArray[np.int64] | None  # of images that were gathered, copied or computed
    _is_part: bool  # its file or first stack may have more images
    _offset: int  # of its first image in what it is a slice of
    _recipe: Recipe | None  # how to make it again from its files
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
        if parts and nx in (None, parts[0].native.shape()[0]):
            copy = copy_of_parts(parts, cache, pixel_size)
        elif nx is None and (narrow := narrow_copy_of(pixels, cache, pixel_size)) is not None:
            copy = narrow
        else:
            array = borrow(Stack(pixels) if parts else pixels, cache, convert=True)
            copy = copy_of(array, cache, array.axes(stack=True, nx=nx), pixel_size)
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
        view = view_of(array, cache, array.axes(stack=True, nx=nx), pixel_size)
        stack = cls._of(view, cache, array.lender)
        stack._borrowed = True
        return stack

    @classmethod
    def zeros(cls, shape: Sequence[int], *, cache: Cache | None = None) -> Stack:
        """A stack of shape[0] images that takes no memory until it is used."""
        cache = or_default(cache)
        axes = to_axes(shape[1:])
        return cls._of(_core.Stack(cache._native, axes, shape[0]), cache)

    @classmethod
    def _of_part(cls, part: Part) -> Stack:
        return cls._of(part.native, part.cache, part._lender)

    @classmethod
    def _of(cls, native: _core.Stack, cache: Cache, lender: object | None = None) -> Stack:
        stack = cls.__new__(cls)
        stack._adopt(native, cache, lender)
        return stack

    def _adopt(self, native: _core.Stack, cache: Cache, lender: object | None = None) -> None:
        self._handle, self._cache, self._lender = native, cache, lender
        self._borrowed = self._taken_out = self._is_part = False
        self._indices = self._origin = self._recipe = self._skipping_file = None
        self._offset = 0
        self._sharers = weakref.WeakSet([self])

    @property
    def _native(self) -> _core.Stack:
        return self._handle

    @property
    def writable(self) -> bool:
        """False for a file, and for what with_headers() gives."""
        return self._native.writable()

    @property
    def indices(self) -> NDArray[np.int64]:
        """Each image's number in its file, or in the stack that it comes from. Tables use these."""
        return self._indices_at(np.arange(len(self)))

    @property
    def axes(self) -> dict[str, int]:
        """How the images are arranged, the slowest axis first: {"t": 5, "c": 2}, or plainly {"n": 10}."""
        return self._native.axes()

    def with_axes(self, axes: Mapping[str, int]) -> Stack:
        """A read-only view with other axes, whose lengths multiply to the number of images."""
        view = self._view(self._native.with_axes(to_pairs(axes)), dict(axes))
        return view._numbered_from(self, self._indices)

    def batches(
        self,
        size: int = 256,
        *,
        shuffle: bool = False,
        seed: int | None = None,
        drop_last: bool = False,
        buffer: int | None = None,
    ) -> Batches:
        """One epoch: each image once, in stacks on the device whose `indices` tell which they are.

        Args:
            shuffle: A stack that the device cannot hold is then read once, in long runs in random order, into
                a buffer from which the batches are drawn.
            seed: Makes the order repeatable. Default: another one for each call.
            drop_last: Leaves out a last batch that is not full.
            buffer: How many images are shuffled together. Default: all if the device can hold them, and
                otherwise a quarter of its budget.
        """
        seed = secrets.randbits(64) if seed is None else operator.index(seed) % 2**64
        with working_on(self) as context:
            epoch = _core.Epoch(
                context,
                self._native,
                size=size,
                shuffle=shuffle,
                seed=seed,
                drop_last=drop_last,
                buffer=buffer,
            )
        return Batches(self, epoch)

    def header(self, position: int) -> dict[str, Any]:
        """A copy of one image's attributes, under EMAN2's names. set_header() stores a changed one."""
        return from_native(self._header_at(position))

    def set_header(self, position: int, header: Mapping[str, Any]) -> None:
        """Replaces one image's attributes. For a file's stack, there is with_headers()."""
        if is_temporary(self):
            self._require_witness(header=True)
        self._store_header(position, to_header(header))

    def ctf(self, position: int) -> Ctf | None:
        """One image's CTF, if its header has one."""
        return ctf_of(self._header_at(position))

    def set_ctf(self, position: int, ctf: Ctf | None) -> None:
        """Replaces or removes one image's CTF. For a file's stack, there is with_headers()."""
        if is_temporary(self):
            self._require_witness(header=True)
        self._store_header(position, self._header_at(position).edited(to_edits({"ctf": ctf})))

    def with_headers(
        self,
        attributes: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        *,
        pixel_size: float | Sequence[float] | NDArray[Any] | None = None,
        ctf: Ctf | Sequence[Ctf | None] | None = None,
    ) -> Stack:
        """A read-only view of the same pixels with edited headers. It copies nothing, and changes no file.

        Each argument is one value for all images, or a list with one for each.

        Args:
            attributes: Those to set. A value of None removes one, and those that are not named stay.
            pixel_size: In angstroms.
        """
        return self._with_edits(edits_for_each(len(self), attributes, pixel_size, ctf))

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
    def __getitem__(self, which: Selection) -> Stack: ...
    def __getitem__(self, which: Any) -> Image | Stack:
        """An image follows its stack until a write to it detaches it. stack[i] = image writes the stack."""
        chosen = self._chosen(which)
        if isinstance(chosen, int):
            return self._image_at(chosen)
        if not isinstance(chosen, range):
            return self._gather(chosen)
        indices = None if self._indices is None else self._indices[which]
        view = self._view(self._native.slice(chosen.start, chosen.start + len(chosen)), which)
        view._offset += chosen.start
        return view._numbered_from(self, indices, chosen=True)

    def __setitem__(self, which: int | np.integer[Any] | Selection, images: object) -> None:
        """Copies the pixels, and the header unless it is an array. Several positions may take one Image."""
        chosen = self._chosen(which)
        is_done = isinstance(chosen, range) and self._has_at(chosen, images)  # as in stack[2:5] *= 2
        if is_temporary(self, assigned=True):
            self._require_witness(passing=1 + is_done)
        if is_done:
            return
        sources: Sequence[Image] | Stack
        if isinstance(chosen, int):
            chosen, sources = range(chosen, chosen + 1), [self._as_image(images)]
        elif isinstance(images, Image):
            sources = [images.clone()] * len(chosen)
        else:
            sources = Stack(images, cache=self.cache, nx=self.shape[-1])  # a copy, as they may be our own
        if len(sources) != len(chosen):
            raise InvalidArgument(f"{len(sources)} images do not fit {len(chosen)} positions")
        has_headers = any(isinstance(part, Image | Stack) for part in members_of(images))
        self._will_write()
        for position, source in zip(map(int, chosen), sources, strict=True):
            header = None if has_headers else self._native.header(position)
            with working_on(self, source):
                self._native.set(position, source._native)
            if header is not None:
                self._native.set_header(position, header)

    def __reduce__(self) -> Any:
        if self._recipe is None:
            raise TypeError(
                "this imgcache.Stack cannot be pickled, as only the unchanged images of files that were "
                "opened by name can; write it to a file, or pass an array"
            )
        return Recipe.follow, (self._recipe,)

    def _as_image(self, pixels: object) -> Image:
        return pixels if isinstance(pixels, Image) else Image(pixels, cache=self.cache)

    def _has_at(self, positions: range, images: object) -> bool:
        return (
            isinstance(images, Stack)
            and images.writable
            and images._sharers is self._sharers
            and (images._offset - self._offset, len(images)) == (positions.start, len(positions))
        )

    def _chosen(self, which: Any) -> int | range | NDArray[np.int64]:
        """A range has no step."""
        if isinstance(which, slice):
            positions = range(len(self))[which]
            return positions if positions.step == 1 else np.array(positions, np.int64)
        if isinstance(which, tuple):
            raise IndexError("a stack has one index; for pixels, make an array of it first")
        array = np.asarray(which)
        return self._position(which) if array.ndim == 0 else self._positions(array)

    def _view(self, native: _core.Stack, step: Step) -> Stack:
        view = Stack._of(native, self.cache, self._lender)
        view._borrowed, view._taken_out, view._offset = self._borrowed, self._taken_out, self._offset
        view._recipe, view._sharers = self._recipe and self._recipe.then(step), self._sharers
        self._sharers.add(view)
        return view

    def _with_edits(self, edits: list[dict[str, Any]]) -> Stack:
        view = self._view(_core.with_headers(self._native, [to_edits(each) for each in edits]), edits)
        return view._numbered_from(self, self._indices)

    def _header_at(self, position: int) -> _core.Header:
        header = self._native.header(self._position(position))
        warn(self.cache._native.take_warnings())
        return header

    def _store_header(self, position: int, header: _core.Header) -> None:
        if not self.writable:
            raise InvalidArgument("the stack is read-only; with_headers() gives a view with other headers")
        self._native.set_header(self._position(position), header)
        self._will_write()

    def _will_write(self) -> None:
        if self.writable:
            for each in self._sharers:
                each._recipe = None

    def _part(self) -> Part:
        return Part(self._native, self.cache, self._lender)

    def _image_at(self, position: int, loop: Loop | None = None) -> Image:
        image = Image._of(self._native.at(position), self.cache, self._lender)
        image._taken_out, image._loop = True, loop
        return image

    def _require_witness(self, *, header: bool = False, passing: int = 1) -> None:
        """`passing` counts the sharers that end with the statement."""
        if self.writable and len(self._sharers) <= passing and (header or not self._borrowed):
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
            return self._gathered(_core.select(context, self._native, positions), positions)

    def _gathered(self, native: _core.Stack, positions: NDArray[np.int64]) -> Stack:
        stack = Stack._of(native, self.cache)
        stack._taken_out, stack._recipe = True, self._recipe and self._recipe.then(positions)
        return stack._numbered_from(self, self._indices_at(positions), chosen=True)

    def _numbered_from(self, source: Stack, indices: NDArray[np.int64] | None, chosen: bool = False) -> Stack:
        self._indices, self._origin, self._skipping_file = indices, source._origin, source._skipping_file
        self._is_part = chosen or source._is_part
        return self

    def _is_scattered(self) -> bool:
        return not self._native.contiguous()

    def _copy(self) -> Stack:
        return self._gather(np.arange(len(self)))


class Batches(Iterator[Stack]):
    """What Stack.batches() gives. Its length is the number of batches."""

    def __init__(self, images: Stack, epoch: _core.Epoch) -> None:
        self._images, self._epoch, self._turn = images, epoch, threading.Lock()

    def __len__(self) -> int:
        return self._epoch.size()

    def __next__(self) -> Stack:
        with self._turn, working_on(self._images) as context:
            batch = self._epoch.next(context)
        if batch is None:
            raise StopIteration
        return self._images._gathered(batch[0], np.frombuffer(batch[1], np.int64))
