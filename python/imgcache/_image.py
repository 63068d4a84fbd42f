"""One image."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import _core
from ._arrays import borrow, to_axes
from ._builders import cache_for, copy_of, copy_of_parts, keep_geometry, keep_headers, parts_of, view_of
from ._cache import Cache, or_default
from ._errors import InvalidArgument
from ._headers import Ctf, ImageHeader, ctf_of, pixel_size_attributes, to_edits, to_header
from ._operators import Operators
from ._pixels import Part, working_on
from ._unseen import STORE_IT, Loop, is_temporary


class Currency(NamedTuple):
    """Which of an image's copies are current. With none, the pixels are read from a file on demand."""

    cpu: bool
    gpu_rw: bool
    gpu_ro: bool


class Image(Operators):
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
            copy = copy_of_parts([pixels._part()], cache, pixel_size)
        else:
            array = borrow(pixels, cache, convert=True)
            copy = copy_of(array, cache, array.axes(stack=False, nx=nx), pixel_size)
            if isinstance(pixels, Image):
                keep_headers(copy, [pixels._part()])
            elif parts := parts_of(pixels, cache):
                keep_geometry(copy, parts[0].native.header(0))
        self._adopt(copy.as_image(), cache)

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
        view = view_of(array, cache, array.axes(stack=False, nx=nx), pixel_size)
        image = cls._of(view.as_image(), cache, array.lender)
        image._borrowed, image._taken_out = array.writable, not array.writable
        return image

    @classmethod
    def zeros(cls, shape: Sequence[int], *, cache: Cache | None = None) -> Image:
        """An image that takes no memory until it is used."""
        cache = or_default(cache)
        return cls._of(_core.Stack(cache._native, to_axes(shape), 1).as_image(), cache)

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
    def header(self) -> dict[str, Any]:
        """The attributes, under EMAN2's names. image.header[name] = value changes one."""
        return ImageHeader(self._native.header(), weakref.WeakMethod(self._edit_header))

    @header.setter
    def header(self, attributes: Mapping[str, Any]) -> None:
        if is_temporary(self, assigned=True):
            self._require_witness(header=True)
        self._native.set_header(to_header(attributes))
        self._note_write()

    @property
    def pixel_size(self) -> float | None:
        """In angstroms, if the header has one. It can be changed."""
        return self._native.pixel_size()

    @pixel_size.setter
    def pixel_size(self, angstroms: float | None) -> None:
        if is_temporary(self, assigned=True):
            self._require_witness(header=True)
        self._edit_header(pixel_size_attributes(angstroms) or dict.fromkeys(pixel_size_attributes(1)))

    @property
    def ctf(self) -> Ctf | None:
        """The header's CTF, if it has one. It can be replaced."""
        return ctf_of(self._native.header())

    @ctf.setter
    def ctf(self, ctf: Ctf | None) -> None:
        if is_temporary(self, assigned=True):
            self._require_witness(header=True)
        self._edit_header({"ctf": ctf})

    def currency(self) -> Currency:
        """Which copies are current."""
        return Currency(*self._native.currency())

    def clone(self, cache: Cache | None = None) -> Image:
        """New pixels and a new header, in this cache or in another."""
        cache = or_default(cache or self.cache)
        with working_on(self):
            return Image._of(self._native.clone(cache._native), cache)

    def _part(self) -> Part:
        return Part(self._native.as_stack(), self.cache, self._lender)

    def _edit_header(self, edits: Mapping[str, Any]) -> _core.Header:
        header = self._native.header().edited(to_edits(edits))
        self._native.set_header(header)
        self._note_write()
        return header

    def _require_witness(self, *, header: bool = False) -> None:
        if header or not self._borrowed:
            raise InvalidArgument(
                f"nobody could see this write, as the image is a temporary copy; {STORE_IT}"
            )

    def _note_write(self) -> None:
        self._unseen = True

    def _copy(self) -> Image:
        return self.clone()
