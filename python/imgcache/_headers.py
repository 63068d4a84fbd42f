"""Headers as dictionaries, and the CTF. A transform is a 3x4 array."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any, Literal, get_args

import numpy as np

from . import _core
from ._errors import InvalidArgument
from ._unseen import STORE_IT, refusing_temporaries

Correction = Literal["none", "phase_flipped", "premultiplied", "corrected"]  # in the library's order


@dataclass(frozen=True)
class Ctf:
    """A contrast transfer function, in RELION's terms. dataclasses.replace() gives a changed one.

    Attributes:
        defocus_u: In angstroms, positive for underfocus.
        defocus_v: At right angles to defocus_u.
        defocus_angle: In degrees, from x towards y, of defocus_u.
        voltage: In kV.
        spherical_aberration: In mm.
        phase_shift: In degrees.
        correction: What has been done to the pixels about it.
    """

    defocus_u: float
    defocus_v: float
    defocus_angle: float = 0.0
    voltage: float = 300.0
    spherical_aberration: float = 2.7
    amplitude_contrast: float = 0.1
    phase_shift: float = 0.0
    correction: Correction = "none"

    def __post_init__(self) -> None:
        if self.correction not in get_args(Correction):
            choices = ", ".join(get_args(Correction))
            raise InvalidArgument(f"correction cannot be {self.correction!r}; there are: {choices}")


def public_ctf(ctf: _core.Ctf) -> Ctf:
    fields: list[Any] = [*ctf.numbers(), get_args(Correction)[ctf.correction()]]
    return Ctf(*fields)


def ctf_of(header: _core.Header) -> Ctf | None:
    ctf = header.ctf()
    return None if ctf is None else public_ctf(ctf)


_OF_A_COPY = (
    "this would change a copy of the header, which nothing keeps; name the copy, change it, and store it "
    "with stack.set_header(i, header) or image.header = header"
)
_DICTIONARY_EDITS = "__setitem__ __delitem__ update setdefault pop popitem clear"
_Attributes = refusing_temporaries(dict, _DICTIONARY_EDITS, _OF_A_COPY)
_Values = refusing_temporaries(
    list, "__setitem__ __delitem__ append extend insert remove pop clear sort reverse", _OF_A_COPY
)


def from_native(header: _core.Header) -> dict[str, Any]:
    def public(value: Any) -> Any:
        if not isinstance(value, _core.Transform):
            return _Values(value) if isinstance(value, list) else value
        matrix = np.array(value.matrix, np.float32).reshape(3, 4)
        matrix.flags.writeable = False
        return matrix

    shown: dict[str, Any] = _Attributes({name: public(value) for name, value in header.attributes().items()})
    return shown


def to_edits(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """For the library, which removes an attribute whose value is None."""

    def plain(value: Any) -> Any:
        if isinstance(value, Ctf):
            return _core.Ctf(astuple(value)[:-1], get_args(Correction).index(value.correction))
        if isinstance(value, np.ndarray) and value.shape == (3, 4):
            return _core.Transform(value.ravel().tolist())
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else value

    return {name: plain(value) for name, value in attributes.items()}


def _refuse_none(attributes: Mapping[str, Any]) -> None:
    for name, value in attributes.items():
        if value is None:
            raise TypeError(f"a header cannot hold {name!r}: None")


def to_header(attributes: Mapping[str, Any]) -> _core.Header:
    _refuse_none(attributes)
    return _core.Header().edited(to_edits(attributes))


def check_pixel_size(pixel_size: float | None) -> None:
    if pixel_size is not None and not 0 < pixel_size < np.inf:
        raise InvalidArgument(f"pixel_size cannot be {pixel_size}")


def pixel_size_attributes(pixel_size: float | None) -> dict[str, Any]:
    check_pixel_size(pixel_size)
    return {} if pixel_size is None else dict.fromkeys(["apix_x", "apix_y", "apix_z"], float(pixel_size))


def edits_for_each(count: int, attributes: Any, pixel_size: Any, ctf: Any) -> list[dict[str, Any]]:
    """From the arguments of Stack.with_headers(): one dictionary for all `count` images, or one for each."""

    def listed(name: str, value: Any, edits: Callable[[Any], Mapping[str, Any]]) -> list[Mapping[str, Any]]:
        if value is None:
            return [{}]
        if not isinstance(value, Sequence) and np.ndim(value) == 0:
            return [edits(value)]
        if len(value) != count:
            raise InvalidArgument(f"{name} has {len(value)} values for a stack of {count}")
        return [edits(each) for each in value] or [{}]

    columns = [
        listed("attributes", attributes, lambda each: copy.deepcopy(dict(each))),
        listed("pixel_size", pixel_size, pixel_size_attributes),
        listed("ctf", ctf, lambda each: {"ctf": each}),
    ]
    return [
        {name: value for column in columns for name, value in column[row % len(column)].items()}
        for row in range(max(map(len, columns)))
    ]


class ImageHeader(dict[str, Any]):
    """An image's attributes as they were when it was asked. A change to it changes that image too.

    It does not keep the image alive, so a change that nobody could see is known.
    """

    def __init__(
        self, header: _core.Header, editor: Callable[[], Callable[..., _core.Header] | None]
    ) -> None:
        super().__init__(from_native(header))
        self._editor = editor

    def _change(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        edit = self._editor()
        if edit is None:
            raise InvalidArgument(f"nobody could see this write, as the header's image is gone; {STORE_IT}")
        wanted = dict(self)
        result = getattr(wanted, method)(*arguments, **keywords)
        _refuse_none(wanted)
        # All that is assigned counts, also a list that was changed in place.
        assigned = dict([arguments[:2]]) if method == "__setitem__" else {}
        changed = {name: value for name, value in wanted.items() if value is not self.get(name)}
        header = edit(dict.fromkeys(self.keys() - wanted.keys()) | changed | assigned)
        super().clear()
        super().update(from_native(header))
        return self if method == "__ior__" else result

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


for _method in [*_DICTIONARY_EDITS.split(), "__ior__"]:
    setattr(ImageHeader, _method, functools.partialmethod(ImageHeader._change, _method))
