"""Turns whatever a function is given into stacks of one cache."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from . import _core
from ._arrays import borrow
from ._cache import Cache, default_cache
from ._images import Image, Stack, copy_of, images_in
from ._pixels import Pixels
from ._progress import Report
from ._reading import Paths, open_stack


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


class SupportsArray(Protocol):
    def __array__(self) -> Any: ...


Images = Image | Stack | Sequence[Image] | Paths | SupportsDLPack | SupportsArray


def _is_paths(operand: Any) -> bool:
    first = operand[0] if isinstance(operand, list | tuple) and operand else operand
    return isinstance(first, str | os.PathLike)


def _take_one(operand: Any, cache: Cache) -> tuple[Stack, bool]:
    if isinstance(operand, Stack):
        return operand, False
    if isinstance(operand, Image):
        return Stack._of(operand._native.as_stack(), operand.cache, operand._lender), True
    if _is_paths(operand):
        return open_stack(operand, cache=cache), False
    if images_in(operand):
        return Stack(operand, cache=cache), False
    array = borrow(operand, cache, convert=True)
    single = len(array.native.shape()) < 3
    axes = array.axes(stack=not single)
    if array.lender is not None and not array.native.aligned():
        return Stack._of(copy_of(array, cache, axes), cache), single
    return Stack._of(array.native.read(cache._native, axes), cache, array.lender), single


def take(*operands: Images) -> tuple[list[Stack], bool]:
    """Also tells whether the first is a single image, as an array of one or two axes is."""
    listed = [image for each in operands for image in images_in(each).values()]
    ours = (each for each in (*operands, *listed) if isinstance(each, Pixels))
    cache = next((each.cache for each in ours), None) or default_cache()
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
