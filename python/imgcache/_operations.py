"""Makes a function of each processor that binding/operations.cpp declares."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from typing import Any, Concatenate, ParamSpec, Protocol, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import to_axes
from ._errors import InvalidArgument
from ._image import Image
from ._operands import Images, result_like, take
from ._pixels import working_on
from ._progress import Progress, meter
from ._reading import Paths
from ._stack import Stack

# The annotations of binding/operation.hpp.
Shape = Sequence[int]
Corner = Sequence[int]
Numbers = ArrayLike
PerImage = ArrayLike

Options = ParamSpec("Options")


class Processor(Protocol[Options]):
    @overload
    def __call__(self, images: Image, /, *args: Options.args, **kwargs: Options.kwargs) -> Image: ...
    @overload
    def __call__(self, images: Stack | Paths, /, *args: Options.args, **kwargs: Options.kwargs) -> Stack: ...
    @overload
    def __call__(self, images: Images, *args: Options.args, **kwargs: Options.kwargs) -> Any: ...


def keeps_kind(function: Callable[Concatenate[Images, Options], Image | Stack]) -> Processor[Options]:
    """Tells type checkers that an image gives an image, and a stack a stack."""
    return cast(Processor[Options], function)


def _parameter(name: str, annotation: str, positional: bool, default: object = Parameter.empty) -> Parameter:
    kind = Parameter.POSITIONAL_OR_KEYWORD if positional else Parameter.KEYWORD_ONLY
    return Parameter(name, kind, default=() if default == [] else default, annotation=annotation)


class Operation:
    """Finds the operands, their cache and the context, and wraps the result."""

    def __init__(
        self, name: str, docstring: str, described: list[tuple[Any, ...]], native: Callable[..., _core.Stack]
    ) -> None:
        self.name, self._docstring, self._native = name.lstrip("_"), docstring, native
        own = [_parameter(*each) for each in described]
        first, last = _parameter("images", "Images", True), _parameter("progress", "Progress", False, None)
        self._signature = Signature([first, *own, last], return_annotation="Image | Stack")
        self._types = {each.name: each.annotation.removesuffix(" | None") for each in own}
        self._defaults = {each.name: each.default for each in [*own, last]}

    def function(self) -> Callable[..., Image | Stack]:
        def call(*arguments: Any, **keywords: Any) -> Image | Stack:
            try:
                values = self._defaults | self._signature.bind(*arguments, **keywords).arguments
            except TypeError as error:
                raise TypeError(f"{self.name}(): {error}") from None
            progress = values.pop("progress")
            others = [
                name for name, kind in self._types.items() if kind == "Images" and self._has(name, values)
            ]
            (images, *stacks), single = take(values.pop("images"), *(values[name] for name in others))
            return self.apply(
                images, values | dict(zip(others, stacks, strict=True)), progress, single=single
            )

        call.__name__ = call.__qualname__ = self.name
        call.__doc__ = self._docstring
        call.__signature__ = self._signature  # type: ignore[attr-defined]
        return call

    def apply(
        self, images: Stack, values: dict[str, Any], progress: Progress, *, single: bool
    ) -> Image | Stack:
        """The other operands among `values` are stacks already."""
        plain = {
            name: self._plain(name, value, len(images)) if self._has(name, values) else None
            for name, value in values.items()
        }
        others = [value for value in values.values() if isinstance(value, Stack)]
        with working_on(images, *others) as context, meter(self.name, progress) as report:
            results = self._native(context, images._native, report, **plain)
        return result_like(images, results, single=single)

    def _has(self, name: str, values: dict[str, Any]) -> bool:
        """False for None where that is the default."""
        return values[name] is not None or self._defaults[name] is not None

    def _plain(self, name: str, value: Any, count: int) -> Any:
        kind = self._types[name]
        if kind in ("Shape", "Corner"):
            return to_axes(value, 1 if kind == "Shape" else 0)
        if kind in ("Numbers", "PerImage"):
            value = np.array(value, np.float64, ndmin=1)
            if value.ndim > 1:
                raise InvalidArgument(f"{name} takes a list of numbers, not an array of shape {value.shape}")
            value = value.tolist()
        if kind in ("Images", "PerImage") and len(value) not in (1, count):
            raise InvalidArgument(
                f"{self.name} of {count} images needs one for all as {name}, "
                f"or one for each, not {len(value)}"
            )
        return value._native if kind == "Images" else value


OPERATIONS = {declared[0]: Operation(*declared) for declared in _core.operations}


def functions() -> dict[str, Callable[..., Image | Stack]]:
    """Those that are public."""
    return {name: each.function() for name, each in OPERATIONS.items() if not name.startswith("_")}
