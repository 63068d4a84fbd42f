"""Translates the attributes of headers. A transform is a 3x4 array."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core
from ._unseen import refusing_temporaries

_OF_A_COPY = (
    "this would change a copy of the header, which nothing keeps; name the copy, change it, and store it "
    "with stack.set_header(i, header) or image.header = header"
)
_Attributes = refusing_temporaries(
    dict, "__setitem__ __delitem__ update setdefault pop popitem clear", _OF_A_COPY
)
_Values = refusing_temporaries(
    list, "__setitem__ __delitem__ append extend insert remove pop clear sort reverse", _OF_A_COPY
)


def from_native(attributes: dict[str, Any]) -> dict[str, Any]:
    def public(value: Any) -> Any:
        if not isinstance(value, _core.Transform):
            return _Values(value) if isinstance(value, list) else value
        matrix = np.array(value.matrix, np.float32).reshape(3, 4)
        matrix.flags.writeable = False
        return matrix

    copy: dict[str, Any] = _Attributes({name: public(value) for name, value in attributes.items()})
    return copy


def to_native(attributes: Mapping[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.shape == (3, 4):
            return _core.Transform(value.ravel().tolist())
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else value

    return {name: plain(value) for name, value in attributes.items()}
