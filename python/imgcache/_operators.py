"""The operators of images and stacks, and their place among NumPy's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._pixels import Pixels

if TYPE_CHECKING:
    from ._image import Image

Term: TypeAlias = "complex | np.number[Any] | NDArray[Any] | Image"

Same = TypeVar("Same", bound="Operators")

_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "true_divide": "/"}


def _arithmetic() -> Any:
    from . import _arithmetic  # it imports Image and Stack, which import this module

    return _arithmetic


def _as_arrays(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_as_arrays, value))
    return np.asarray(value) if isinstance(value, Pixels) else value


class Operators(Pixels):
    """+, -, * and / with numbers, images, stacks and arrays. The result stays on the device."""

    __slots__ = ()

    def __add__(self: Same, other: Same | Term) -> Same:
        return _arithmetic().calculate(self, "+", other)

    def __sub__(self: Same, other: Same | Term) -> Same:
        return _arithmetic().calculate(self, "-", other)

    def __mul__(self: Same, other: Same | Term) -> Same:
        return _arithmetic().calculate(self, "*", other)

    def __truediv__(self: Same, other: Same | Term) -> Same:
        return _arithmetic().calculate(self, "/", other)

    def __radd__(self: Same, other: Any) -> Same:
        return _arithmetic().calculate(self, "+", other)

    def __rsub__(self: Same, other: Any) -> Same:
        return _arithmetic().calculate(self, "-", other, reflected=True)

    def __rmul__(self: Same, other: Any) -> Same:
        return _arithmetic().calculate(self, "*", other)

    def __rtruediv__(self: Same, other: Any) -> Same:
        return _arithmetic().calculate(self, "/", other, reflected=True)

    def __iadd__(self: Same, other: Same | Term) -> Same:
        return _arithmetic().assign(self, "+", other)

    def __isub__(self: Same, other: Same | Term) -> Same:
        return _arithmetic().assign(self, "-", other)

    def __imul__(self: Same, other: Same | Term) -> Same:
        return _arithmetic().assign(self, "*", other)

    def __itruediv__(self: Same, other: Same | Term) -> Same:
        return _arithmetic().assign(self, "/", other)

    def __neg__(self: Same) -> Same:
        return self * -1

    def __pos__(self: Same) -> Same:
        return self * 1

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        """`array + image` is ours. The rest, such as `array += image` and numpy.exp(), works on arrays."""
        sign = _SIGNS.get(ufunc.__name__)
        if sign and method == "__call__" and not keywords and not isinstance(inputs[0], Pixels):
            result = _arithmetic().calculate(self, sign, inputs[0], reflected=True, or_numpy=True)
            if result is not NotImplemented:
                return result
        arrays = {name: _as_arrays(value) for name, value in keywords.items()}
        return getattr(ufunc, method)(*_as_arrays(inputs), **arrays)
