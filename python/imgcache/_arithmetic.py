"""Changes images in place, where they are. Image.view() makes an image of an array."""

from collections.abc import Callable
from numbers import Real
from typing import NamedTuple

from . import _core
from ._errors import InvalidArgument
from ._images import Image
from ._operands import Images, take
from ._pixels import working_on
from ._unseen import is_temporary


class Statistics(NamedTuple):
    """Of an image. All four are NaN if a pixel is not finite."""

    minimum: float
    maximum: float
    mean: float
    sigma: float


def _last_as_image(*operands: Images) -> Image:
    stack = take(*operands)[0][-1]
    if len(stack) != 1:
        raise InvalidArgument(f"one image is needed, not a stack of {len(stack)}")
    return stack[0]


def _change(function: Callable[..., None], temporary: bool, image: Image, other: Images | float) -> None:
    if not isinstance(image, Image):
        raise TypeError(f"{function.__name__} changes an Image; Image.view() makes one of an array")
    if temporary:
        image._require_witness()
    if isinstance(other, Real | float | int):
        with working_on(image) as context:
            function(context, image._native, float(other))
    else:
        operand = other if isinstance(other, Image) else _last_as_image(image, other)
        with working_on(image, operand) as context:
            function(context, image._native, operand._native)
    image._note_write()


def fill(image: Image, value: float) -> None:
    """Gives every pixel one value."""
    _change(_core.fill, is_temporary(image), image, float(value))


def add(image: Image, other: Images | float) -> None:
    """Adds a number, or an image of the same shape, in place."""
    _change(_core.add, is_temporary(image), image, other)


def subtract(image: Image, other: Images | float) -> None:
    """Subtracts a number, or an image of the same shape, in place."""
    _change(_core.subtract, is_temporary(image), image, other)


def scale(image: Image, factor: float) -> None:
    """Multiplies by a number, in place."""
    _change(_core.scale, is_temporary(image), image, float(factor))


def multiply(image: Image, other: Images) -> None:
    """Multiplies by an image of the same shape, in place. Fourier images are complex numbers."""
    _change(_core.scale if isinstance(other, Real) else _core.multiply, is_temporary(image), image, other)


def statistics(image: Images) -> Statistics:
    """The range, the mean and the root of the mean squared deviation of one real image."""
    one = _last_as_image(image)
    with working_on(one) as context:
        return Statistics(*_core.statistics(context, one._native))
