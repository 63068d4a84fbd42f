"""Turns whatever a function is given into stacks of one cache."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from . import _core
from ._arrays import borrow
from ._builders import cache_for, copy_of_parts, members_of, parts_of, read_only
from ._cache import Cache
from ._errors import InvalidArgument
from ._image import Image
from ._pixels import Part
from ._reading import Paths, open_stack
from ._stack import Stack


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


class SupportsArray(Protocol):
    def __array__(self) -> Any: ...


Images = Image | Stack | Sequence[Image | Stack] | Paths | SupportsDLPack | SupportsArray


def _join(parts: list[Part], cache: Cache) -> Stack:
    """Stacks are read where they are, but single images are copied, to make batches of them."""
    if all(part.native.size() > 1 and part.cache is cache and part._lender is None for part in parts):
        return Stack._of(_core.concatenated_view([part.native for part in parts]), cache)
    return Stack._of(copy_of_parts(parts, cache), cache)


def _take_one(operand: Any, cache: Cache) -> tuple[Stack, bool]:
    if isinstance(operand, Stack):
        return operand, False
    if isinstance(operand, Image):
        return Stack._of_part(operand._part()), True
    members: Sequence[Any] = members_of(operand)
    paths = [isinstance(member, str | os.PathLike) for member in members]
    if any(paths):
        if all(paths):
            return open_stack(list(members), cache=cache), False
        operand = [
            open_stack(each, cache=cache) if path else each for each, path in zip(members, paths, strict=True)
        ]
    if parts := parts_of(operand, cache):
        return _join(parts, cache), False
    array = borrow(operand, cache, convert=True)
    single = len(array.native.shape()) < 3
    return Stack._of_part(read_only(array, cache, array.axes(stack=not single))), single


def take(*operands: Images) -> tuple[list[Stack], bool]:
    """Also tells whether the first is a single image, as an array of one or two axes is."""
    cache = cache_for(None, *operands)
    taken = [_take_one(operand, cache) for operand in operands]
    return [stack for stack, _ in taken], taken[0][1]


def only_image(what: str, images: Stack) -> _core.Image:
    """Of an operand that cannot be several."""
    if len(images) != 1:
        raise InvalidArgument(f"{what} must be one image, not {len(images)}")
    return images._native.at(0)


def call_on_batch(function: Callable[[Stack], Images], batch: Stack) -> _core.Stack:
    """What a user's function gives, in the batch's cache, and in no array that its owner may change."""
    result = function(batch)
    if result is None:
        raise TypeError("the function must return images, not None")
    (_, results), _ = take(batch, result)
    is_own = isinstance(result, Stack) and result.cache is batch.cache and not result._borrowed
    return results._native if is_own else copy_of_parts([results._part()], batch.cache)


def result_like(images: Stack, native: _core.Stack, *, single: bool) -> Image | Stack:
    """What was computed from each of `images`, under the same numbers."""
    if single:
        return Image._of(native.as_image(), images.cache)
    return Stack._of(native, images.cache)._numbered_from(images, images.indices)
