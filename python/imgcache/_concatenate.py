"""Puts images, the results of batches, or the rows of tables one after another."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, overload

from . import _core, _tables
from ._builders import copy_of_parts
from ._image import Image
from ._operands import Images, call_on_batch, take
from ._origins import Path
from ._pixels import working_on
from ._progress import Progress, meter
from ._stack import Stack
from ._tables import Table


def _is_table(part: object) -> bool:
    is_structured = getattr(getattr(part, "dtype", None), "names", None) is not None
    return isinstance(part, Mapping) or hasattr(part, "columns") or is_structured


@overload
def concatenate(parts: Iterable[Table]) -> Table: ...
@overload
def concatenate(parts: Iterable[Image | Stack | Path]) -> Stack: ...
@overload
def concatenate(parts: Iterable[Any]) -> Any: ...
def concatenate(parts: Iterable[Any]) -> Any:
    """A writable stack of all the images of some images, stacks, files or arrays, with their headers.

    Of tables of one format, it is a Table of all their rows. Optics groups stay apart unless they agree.
    """
    members = list(parts)
    if not members or _is_table(members[0]):
        return _tables.concatenate(members)
    stacks, _ = take(*members)
    cache = stacks[0].cache
    return Stack._of(copy_of_parts([stack._part() for stack in stacks], cache), cache)


def map_batches(images: Images, function: Callable[[Stack], Images], *, progress: Progress = None) -> Stack:
    """The results of `function(batch)` for each batch in turn, as one stack.

    A chain of operations in it reads and uploads each image once, and its intermediate stacks take the memory
    of one batch. If there is a result for each image, they keep the images' `indices`.
    """
    (stack,), _ = take(images)
    one_for_each = True
    with working_on(stack) as context, meter("map_batches", progress) as report:

        def process(first: int, last: int) -> _core.Stack:
            nonlocal one_for_each
            results = call_on_batch(function, stack[first:last])
            one_for_each &= results.size() == last - first
            report(last, len(stack))
            return results

        whole = Stack._of(_core.map_batches(context, stack._native, process), stack.cache)
    return whole._numbered_from(stack, stack.indices) if one_for_each else whole
