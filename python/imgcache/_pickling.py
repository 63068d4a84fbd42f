"""What the pickle of a file's stack holds in place of pixels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._cache import default_cache
from ._errors import from_library

if TYPE_CHECKING:
    from ._stack import Stack

# A slice, a selection, edits of the headers, or other axes.
Step = slice | NDArray[np.int64] | list[dict[str, Any]] | dict[str, int]


@dataclass(frozen=True, eq=False)
class Recipe:
    """Opens the files again, and repeats what was done to their stack."""

    paths: list[str]  # absolute
    options: dict[str, Any]
    shape: tuple[int, ...]  # of the whole stack
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> Recipe:
        return replace(self, steps=(*self.steps, step))

    def follow(self) -> Stack:
        from ._reading import open_files  # it imports Stack, which imports this module

        stack = open_files(self.paths, default_cache(), self.options)
        if stack.shape != self.shape:
            cause = f"holds {stack.shape}, but held {self.shape} when its stack was pickled"
            raise from_library("FileError", f"{self.paths[0]}: {cause}", 0, self.paths[0])
        for step in self.steps:
            if isinstance(step, dict):
                stack = stack.with_axes(step)
            else:
                stack = stack._with_edits(step) if isinstance(step, list) else stack[step]
        return stack
