"""Turns whatever a function is given into stacks of one cache."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from . import _core
from ._arrays import borrow
from ._cache import Cache
from ._images import Image, Stack, cache_for, copy_of_stacks, members_of, parts_of, read_only
from ._progress import Report
from ._reading import Paths, open_stack


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


class SupportsArray(Protocol):
    def __array__(self) -> Any: ...


Images = Image | Stack | Sequence[Image | Stack] | Paths | SupportsDLPack | SupportsArray


def _join(parts: list[Stack], cache: Cache) -> Stack:
    """Stacks are read where they are, but single images are copied, to make batches of them."""
    if all(len(part) > 1 and part.cache is cache and part._lender is None for part in parts):
        return Stack._of(_core.concatenate([part._native for part in parts]), cache)
    return Stack._of(copy_of_stacks(parts, cache), cache)


def _take_one(operand: Any, cache: Cache) -> tuple[Stack, bool]:
    if isinstance(operand, Stack):
        return operand, False
    if isinstance(operand, Image):
        return operand._as_stack(), True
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
    return read_only(array, cache, array.axes(stack=not single)), single


def take(*operands: Images) -> tuple[list[Stack], bool]:
    """Also tells whether the first is a single image, as an array of one or two axes is."""
    cache = cache_for(None, *operands)
    taken = [_take_one(operand, cache) for operand in operands]
    return [stack for stack, _ in taken], taken[0][1]


def batches(stack: Stack, report: Report) -> Iterator[slice]:
    """Each chunk in turn, while the next is uploaded. Python sees Ctrl-C between them."""
    if len(stack) == 0:
        yield slice(0, 0)
    position = 0
    while position < len(stack):
        sweep = _core.Sweep(stack._native, position)
        yield slice(position, sweep.end)
        position = sweep.end
        del sweep
        report(position, len(stack))
