"""Makes the library's stacks of arrays, and of other images and stacks."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from . import _core
from ._arrays import NARROW_TYPES, Borrowed, borrow, to_axes, to_shape
from ._cache import Cache, or_default
from ._errors import InvalidArgument
from ._headers import check_pixel_size, pixel_size_attributes
from ._pixels import Part, Pixels, working_on


def members_of(pixels: object) -> Sequence[object]:
    """What a list or the like holds, or else the thing itself."""
    return pixels if isinstance(pixels, Sequence) and not isinstance(pixels, str | bytes) else [pixels]


def cache_for(cache: Cache | None, *operands: object) -> Cache:
    """The given one, or that of the first Image or Stack, even in a list, or else the default one."""
    members = (member for each in operands for member in members_of(each))
    ours = (member.cache for member in (*operands, *members) if isinstance(member, Pixels))
    return or_default(next(ours, None) if cache is None else cache)


def parts_of(pixels: object, cache: Cache) -> list[Part]:
    """A Stack, or each member of a list that holds an Image or a Stack. Nothing for an Image or an array."""
    members = members_of(pixels)
    model = next((member for member in members if isinstance(member, Pixels)), None)
    if model is None or (model is pixels and isinstance(model._native, _core.Image)):
        return []
    shape = to_shape(model._native.shape())

    def part(member: object) -> Part:
        if isinstance(member, Pixels):
            return member._part()
        array = borrow(member, cache, convert=True)
        nx = shape[-1] if array.native.fourier() else None
        return read_only(array, cache, array.axes(stack=len(array.native.shape()) > len(shape), nx=nx))

    return [part(member) for member in members]


def copy_of_parts(parts: list[Part], cache: Cache, pixel_size: float | None = None) -> _core.Stack:
    """It keeps neither them nor their files. They may be of any caches."""
    natives = [part.native for part in parts]
    if edits := pixel_size_attributes(pixel_size):
        natives = [_core.with_headers(native, [edits]) for native in natives]
    by_cache: dict[Cache, list[Part]] = {}
    for part in parts:
        by_cache.setdefault(part.cache, []).append(part)
    with ExitStack() as work:
        for of_one_cache in by_cache.values():
            work.enter_context(working_on(*of_one_cache))
        return _core.concatenate(cache._context, natives)


def keep_headers(copy: _core.Stack, parts: list[Part]) -> None:
    """A pixel size that the copy was given wins."""
    headers = (part.native.header(position) for part in parts for position in range(part.native.size()))
    for position, header in enumerate(headers):
        copy.set_header(position, header.edited(copy.header(position).attributes()))


def keep_geometry(copy: _core.Stack, header: _core.Header) -> None:
    """What holds for a volume and for its sections alike."""
    names = "apix_", "imgcache.bottom_up"
    shared = {name: value for name, value in header.attributes().items() if name.startswith(names)}
    for position in range(copy.size()):
        copy.set_header(position, _core.Header().edited(shared | copy.header(position).attributes()))


def _imported(
    array: Borrowed, cache: Cache, axes: list[int], mode: str, pixel_size: float | None = None
) -> _core.Stack:
    check_pixel_size(pixel_size)
    return array.native.import_stack(cache._native, axes, mode=mode, pixel_size=pixel_size)


def read_only(array: Borrowed, cache: Cache, axes: list[int]) -> Part:
    """For an array that will not change while the stack lives."""
    if array.lender is not None and not array.native.aligned():
        return Part(copy_of(array, cache, axes), cache)
    return Part(_imported(array, cache, axes, "unchanging"), cache, array.lender)


def view_of(array: Borrowed, cache: Cache, axes: list[int], pixel_size: float | None) -> _core.Stack:
    if array.lender is not None and not array.native.aligned():
        raise InvalidArgument("a view needs GPU memory that is aligned to 8 bytes")
    return _imported(array, cache, axes, "view" if array.writable else "read_only_view", pixel_size)


def narrow_copy_of(pixels: object, cache: Cache, pixel_size: float | None) -> _core.Stack | None:
    """None unless it is a stack, as NumPy's array, of a type that the cache keeps."""
    if not isinstance(pixels, np.ndarray) or pixels.dtype.name not in NARROW_TYPES:
        return None
    if not 2 <= pixels.ndim <= 4 or pixels.size == 0:
        return None
    check_pixel_size(pixel_size)
    native = np.ascontiguousarray(pixels, pixels.dtype.name).view(np.uint8)
    return _core.narrow_stack(cache._native, to_axes(pixels.shape[1:]), native, pixels.dtype.name, pixel_size)


def copy_of(array: Borrowed, cache: Cache, axes: list[int], pixel_size: float | None = None) -> _core.Stack:
    if array.lender is None:
        return _imported(array, cache, axes, "copy", pixel_size)
    view = _imported(array, cache, axes, "unchanging", pixel_size)  # select() reads it at any alignment
    with working_on(Part(view, cache, array.lender)) as context:
        return _core.select(context, view, np.arange(view.size()))
