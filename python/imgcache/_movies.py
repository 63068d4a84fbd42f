"""Corrects cryo-EM movies for their detector's gain and their motion."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._drift import drift_table, require_series
from ._errors import InvalidArgument
from ._image import Image
from ._operands import Images, only_image, take
from ._pixels import working_on
from ._results import Rows


class GainUse(NamedTuple):
    """What must be done to a stored gain reference, in this order, before it multiplies the frames.

    Attributes:
        rotation: Quarter turns, as RELION's --gain_rot.
        flip: 1 in y and 2 in x, as RELION's --gain_flip.
        divides: Its reciprocal is taken, and 0 stays 0.
    """

    rotation: int = 0
    flip: int = 0
    divides: bool = False


class GainFinding(NamedTuple):
    """What recognise_gain() finds.

    Attributes:
        use: None if the frames do not tell the ways apart, as when they are already corrected.
        flat: The gain has no pattern to speak of, so every way gives the same and `use` is the plain one.
    """

    use: GainUse | None
    flat: bool


class CorrectedMovie(NamedTuple):
    """What correct_motion() makes. The sums lie as the first frame does.

    Attributes:
        sum: Weighted by dose.
        unweighted: The plain sum, if it was asked for.
        power_spectrum: As from power_spectrum(), if it was asked for.
        drift: Of each frame from the first, in unbinned pixels, as from find_drift().
        hot_pixels: A row of y and x for each.
    """

    sum: Image
    unweighted: Image | None
    power_spectrum: Image | None
    drift: Rows
    hot_pixels: NDArray[np.int64]


def recognise_gain(
    frames: Images,
    gain: Images,
    *,
    rotation: int | None = None,
    flip: int | None = None,
    divides: bool | None = None,
) -> GainFinding:
    """Finds the use of a gain reference that removes the detector's pattern from the sum of the frames.

    The keywords are the parts of a GainUse that are known.
    """
    (stack, stored), _ = take(frames, gain)
    known = {"rotation": rotation, "flip": flip, "divides": None if divides is None else bool(divides)}
    with working_on(stack, stored) as context:
        use, flat = _core.recognise_gain(context, stack._native, only_image("the gain", stored), **known)
    return GainFinding(None if use is None else GainUse(*use), flat)


def orient_gain(gain: Images, use: GainUse | GainFinding | None) -> Image:
    """A gain reference turned, flipped and inverted as a GainUse says, or as recognise_gain() found."""
    use = use.use if isinstance(use, GainFinding) else use
    if use is None:
        raise InvalidArgument("the frames did not tell how the gain is used; give a GainUse")
    rotation, flip, divides = GainUse(*use)
    (stored,), _ = take(gain)
    with working_on(stored) as context:
        native = _core.orient_gain(context, only_image("the gain", stored), rotation, flip, bool(divides))
    return Image._of(native, stored.cache)


def correct_motion(
    frames: Images,
    *,
    dose: float = 0,
    pre_exposure: float = 0,
    pixel_size: float | None = None,
    voltage: float = 300,
    gain: Images | None = None,
    defects: Images | None = None,
    local: bool = True,
    bin: float = 1,
    unweighted: bool = False,
    power_spectrum: bool = False,
) -> CorrectedMovie:
    """Aligns the frames of a cryo-EM movie, weights them by their dose and sums them.

    Args:
        dose: Electrons a square angstrom in each frame. With 0, the frames are not weighted.
        pre_exposure: The dose before the first frame.
        pixel_size: In angstroms. Default: the first frame's.
        voltage: In kV.
        gain: It multiplies each frame, and lies as they do: see recognise_gain() and orient_gain().
        defects: An image that is not 0 at the pixels to mend, beside the hot ones and those whose gain is 0.
        local: Also fits the bending of the specimen.
        bin: The sums' pixels are so many times as large. Their sides are rounded to be even.
        unweighted: Also gives the plain sum.
        power_spectrum: Also gives the spectrum that estimate_ctf() takes with spectrum=True.
    """
    given = {name: image for name, image in (("gain", gain), ("defects", defects)) if image is not None}
    (stack, *others), _ = take(frames, *given.values())
    require_series("correct_motion", stack)
    options: dict[str, object] = {"dose": dose, "pre_exposure": pre_exposure, "pixel_size": pixel_size}
    options |= {"voltage": voltage, "gain": None, "defects": None, "local": local, "bin": bin}
    options |= {"unweighted": unweighted, "power_spectrum": power_spectrum}
    options |= {name: only_image(f"the {name}", other) for name, other in zip(given, others, strict=True)}
    with working_on(stack, *others) as context:
        weighted, plain, spectrum, drift, hot_pixels = _core.correct_motion(context, stack._native, **options)
    return CorrectedMovie(
        Image._of(weighted, stack.cache),
        None if plain is None else Image._of(plain, stack.cache),
        None if spectrum is None else Image._of(spectrum, stack.cache),
        drift_table(drift, stack),
        np.frombuffer(hot_pixels, np.int64).reshape(-1, 2),
    )
