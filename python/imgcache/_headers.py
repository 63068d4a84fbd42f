"""Translates the attributes of headers. A transform is a 3x4 array."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core


def from_native(attributes: dict[str, Any]) -> dict[str, Any]:
    return {
        name: np.array(value.matrix, np.float32).reshape(3, 4)
        if isinstance(value, _core.Transform)
        else value
        for name, value in attributes.items()
    }


def to_native(attributes: Mapping[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.shape == (3, 4):
            return _core.Transform(value.ravel().tolist())
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else value

    return {name: plain(value) for name, value in attributes.items()}
