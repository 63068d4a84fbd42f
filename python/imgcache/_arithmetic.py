"""Arithmetic, and the other changes in place. Image.view() makes an image of an array."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np

from . import _core
from ._arrays import CUDA, borrow, device_of, host_array, to_axes
from ._builders import read_only
from ._errors import InvalidArgument
from ._image import Image
from ._operands import Images, result_like, take
from ._pixels import working_on
from ._stack import Stack
from ._unseen import is_temporary

Term = float | tuple[Stack, bool]  # a number, or images and whether they are a single Image


def _fitted(array: Any, model: Image | Stack, shape: tuple[int, ...]) -> Any:
    """A host array, broadcast to one image of `shape` or to a stack of them."""
    if array.dtype.kind == "c" and model.domain == "real":
        raise InvalidArgument("real images take no complex numbers")
    try:
        array = np.broadcast_to(array, shape if array.ndim <= len(shape) else (len(array), *shape))
    except ValueError:
        raise InvalidArgument(
            f"an array of shape {array.shape} does not fit images of shape {shape}"
        ) from None
    return np.ascontiguousarray(array, model.dtype)


def _term(model: Image | Stack, other: Any) -> Term | None:
    """Nothing unless `other` is a number, an array, an Image or a Stack."""
    if isinstance(other, Image | Stack):
        (stack,), single = take(other)
        return stack, single
    shape = model._array_shape()[isinstance(model, Stack) :]
    if device_of(other)[0] == CUDA:
        if len(other.shape) == 0:
            return float(other)
    elif isinstance(other, Number) or hasattr(other, "__array__") or hasattr(other, "__dlpack__"):
        array = host_array(other)
        if array.ndim == 0 and (
            array.dtype.kind in "biuf" or (array.dtype == object and isinstance(other, Number))
        ):
            return float(other if array.dtype == object else array)
        if array.dtype.kind not in "biufc":
            return None
        other = _fitted(array, model, shape)
    else:
        return None
    borrowed = borrow(other, model.cache, convert=True)
    single = len(borrowed.native.shape()) <= len(shape)
    axes = borrowed.axes(stack=not single, nx=model.shape[-1] if borrowed.native.fourier() else None)
    return Stack._of_part(read_only(borrowed, model.cache, axes)), single


def calculate(
    own: Image | Stack, sign: str, other: Any, *, reflected: bool = False, or_numpy: bool = False
) -> Any:
    """`own sign other`, or the reverse. With `or_numpy`, an array that does not fit is left to NumPy."""
    try:
        term = _term(own, other)
    except InvalidArgument:
        if not or_numpy:
            raise
        term = None
    if term is None:
        return NotImplemented
    (stack,), single = take(own)
    reflected = reflected and sign in "-/"
    model, operands = stack, [stack]
    value: float | _core.Stack
    if isinstance(term, float):
        value = term
    else:
        others, value = term[0], term[0]._native
        operands.append(others)
        # The result has the headers and the numbers of the term with more images, or of the first.
        if len(stack) == 1 and (len(others) != 1 or (single and not term[1])):
            model = others
        if not isinstance(other, Image | Stack) and (
            model is others or (reflected and len(others) == len(stack))
        ):
            headers = [stack._native.header(i).attributes() for i in range(len(stack))]
            value = _core.with_headers(value, headers)  # as an array has none
        single = single and term[1]
    with working_on(*operands) as context:
        first, second = (value, stack._native) if reflected else (stack._native, value)
        return result_like(model, _core.calculate(context, first, sign, second), single=single)


def _apply(target: Image | Stack, sign: str, term: Term) -> None:
    operands = [target] if isinstance(term, float) else [target, term[0]]
    value: float | _core.Image | _core.Stack = term if isinstance(term, float) else term[0]._native
    if isinstance(target, Image) and isinstance(value, _core.Stack):
        if value.size() != 1:
            raise InvalidArgument(f"one image is needed, not a stack of {value.size()}")
        value = value.at(0)
    target._will_write()
    with working_on(*operands) as context:
        _core.change(context, target._native, sign, value)
    target._note_write()


def assign(target: Image | Stack, sign: str, other: Any) -> Any:
    """`target sign= other`."""
    term = _term(target, other)
    if term is None:
        return NotImplemented
    _apply(target, sign, term)
    return target


def _require_target(name: str, target: Image | Stack, temporary: bool) -> None:
    if not isinstance(target, Image | Stack):
        raise TypeError(f"{name} changes an Image or a Stack; Image.view() makes one of an array")
    if temporary:
        target._require_witness()


def _change(name: str, temporary: bool, target: Image | Stack, sign: str, other: Images | float) -> None:
    _require_target(name, target, temporary)
    term = _term(target, other)
    if term is None:
        others: Any = other  # a path or a list
        term = take(target, others)[0][1], False
    _apply(target, sign, term)


def fill(image: Image | Stack, value: float) -> None:
    """Gives every pixel of an image, or of a writable stack, one value."""
    _change("fill", is_temporary(image), image, "=", float(value))


def add(image: Image | Stack, other: Images | float) -> None:
    """Adds a number or an image in place, as += does. A stack takes one image for all, or one for each."""
    _change("add", is_temporary(image), image, "+", other)


def subtract(image: Image | Stack, other: Images | float) -> None:
    """Subtracts in place, as -= does. It takes what add() does."""
    _change("subtract", is_temporary(image), image, "-", other)


def scale(image: Image | Stack, factor: float) -> None:
    """Multiplies by a number, in place."""
    _change("scale", is_temporary(image), image, "*", float(factor))


def multiply(image: Image | Stack, other: Images | float) -> None:
    """Multiplies in place, as *= does. It takes what add() does. Fourier images are complex numbers."""
    _change("multiply", is_temporary(image), image, "*", other)


def divide(image: Image | Stack, other: Images | float) -> None:
    """Divides in place, as /= does. It takes what add() does."""
    _change("divide", is_temporary(image), image, "/", other)


def insert_clip(images: Image | Stack, patches: Images, corner: Sequence[int]) -> None:
    """Writes a patch into an image, or into each of a writable stack. What falls outside is left out.

    Args:
        patches: One for all images, or one for each.
        corner: Where the patch's first pixel goes, such as (y, x).
    """
    temporary = is_temporary(images)
    _require_target("insert_clip", images, temporary)
    stack = take(images, patches)[0][1]
    if isinstance(images, Image) and len(stack) != 1:
        raise InvalidArgument(f"one image takes one patch, not {len(stack)}")
    images._will_write()
    with working_on(images, stack) as context:
        _core.insert_clip(context, images._native, stack._native, to_axes(corner, 0))
    images._note_write()
