"""Projects 3D maps. docs/conventions.md defines the angles."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._columns import Columns
from ._errors import InvalidArgument
from ._image import Image
from ._operands import Images, only_image, take
from ._pixels import working_on
from ._reading import open_stack
from ._results import Rows, read_rows, to_rows
from ._stack import Stack

_ANGLES = ("rot", "tilt", "psi")


def even_directions(step: float = 15, symmetry: str = "C1") -> Rows:
    """Directions that cover the sphere once with their copies: RELION's rot and tilt, and a psi of 0.

    Args:
        step: About how many degrees they are apart, from 0.1 to 180.
        symmetry: Cn, Dn, T, O, I, or I1 to I4, on RELION's axes.
    """
    return to_rows(read_rows(_core.even_directions(step, symmetry), " ".join(_ANGLES)))


def _angles_of(orientations: Any) -> NDArray[np.float64]:
    if isinstance(orientations, str | os.PathLike):
        raise InvalidArgument("the orientations must be a table, not a file; imgcache.read_table() reads one")
    if hasattr(orientations, "keys") or getattr(getattr(orientations, "dtype", None), "names", None):
        columns = Columns(orientations)
        found = [
            columns.get(name if columns.get(name) is not None else f"rlnangle{name}") for name in _ANGLES
        ]
        if found[0] is None and found[1] is None:
            raise InvalidArgument("the orientations need the columns rot and tilt, or RELION's for those")
        orientations = np.column_stack(np.broadcast_arrays(*(0 if each is None else each for each in found)))
    angles = np.ascontiguousarray(np.atleast_2d(orientations), np.float64)
    if angles.ndim != 2 or angles.shape[1] != len(_ANGLES):
        raise InvalidArgument(
            f"the orientations must be rows of rot, tilt and psi, not of shape {angles.shape}"
        )
    return angles


def project(map: Images, orientations: Any = None) -> Stack:
    """The map's sums along each direction, in its box and pixel size, centred whatever a table's origins say.

    The headers have the angles, as "xform.projection".

    Args:
        map: A volume, an array of three axes, or a file that is read as one volume.
        orientations: Rows of rot, tilt and psi in degrees, or a table with those columns or with RELION's.
            Default: even_directions().
    """
    if isinstance(map, str | os.PathLike):
        map = open_stack(map, volume=not os.fspath(map).lower().endswith((".mrcs", ".star")))
    elif not isinstance(map, Image | Stack) and len(getattr(map, "shape", ())) == 3:
        map = Image(map)
    angles = _angles_of(even_directions() if orientations is None else orientations)
    (stack,), _ = take(map)
    with working_on(stack) as context:
        return Stack._of(_core.project(context, only_image("the map", stack), angles), stack.cache)
