"""Fits CTFs to micrographs. docs/ctf.md describes the method."""

from __future__ import annotations

import math
import os
from typing import Any, NamedTuple

from . import _core
from ._errors import count_images, warn
from ._headers import Ctf, public_ctf
from ._image import Image
from ._operands import Images, take
from ._pixels import working_on
from ._progress import Progress, meter
from ._results import STATUSES


class CtfEstimate(NamedTuple):
    """What estimate_ctf() finds.

    Attributes:
        ctf: None if there are no rings. The score and the resolution are then NaN.
        score: The correlation of the rings with the fit, from -1 to 1.
        resolution: In angstroms, as far as the rings follow the fit.
        status: "ok", also without rings, or else "blank" or "not_finite".
        picture: If it was asked for: the spectrum less its background, with the fit in its left half.
    """

    ctf: Ctf | None
    score: float
    resolution: float
    status: str
    picture: Image | None


def power_spectrum(images: Images, *, pixel_size: float | None = None, size: int = 512) -> Image:
    """The mean amplitude spectrum of the images, as RELION stores it, with frequency 0 at its centre.

    That of finer pixels is cut to about 1.4 angstroms a pixel, which its header gives.

    Args:
        pixel_size: Of the images, in angstroms. Default: the first one's.
        size: The side of the result.
    """
    (stack,), _ = take(images)
    with working_on(stack) as context:
        native = _core.power_spectrum(context, stack._native, pixel_size=pixel_size, size=size)
    return Image._of(native, stack.cache)


def estimate_ctf(
    micrographs: Images,
    *,
    pixel_size: float | None = None,
    voltage: float = 300,
    spherical_aberration: float = 2.7,
    amplitude_contrast: float = 0.1,
    min_defocus: float = 2000,
    max_defocus: float = 60000,
    phase_shift: bool = False,
    spectrum: bool = False,
    picture: bool = False,
    progress: Progress = None,
) -> Any:
    """Fits both defoci and their angle to the Thon rings. A CTF in the header is ignored.

    An image, or the path of a file that has one, gives a CtfEstimate. A stack or a list gives a list of them.

    Args:
        pixel_size: In angstroms. Default: each image's.
        voltage: In kV.
        spherical_aberration: In mm.
        min_defocus: The least mean defocus to search, in angstroms.
        max_defocus: The most.
        phase_shift: Fits that too, for a phase plate.
        spectrum: The images are stored spectra, as from power_spectrum().
        picture: Also draws the spectrum beside the fit.
    """
    (stack,), single = take(micrographs)
    options = {"pixel_size": pixel_size, "voltage": voltage, "spherical_aberration": spherical_aberration}
    options |= {
        "amplitude_contrast": amplitude_contrast,
        "min_defocus": min_defocus,
        "max_defocus": max_defocus,
    }
    options |= {"phase_shift": phase_shift, "spectrum": spectrum, "picture": picture}
    with working_on(stack) as context, meter("estimate_ctf", progress) as report:
        found = _core.estimate_ctf(context, stack._native, report, **options)
    estimates = [
        CtfEstimate(
            None if ctf is None else public_ctf(ctf),
            math.nan if ctf is None else score,
            math.nan if ctf is None else resolution,
            str(STATUSES[status]),
            None if drawn is None else Image._of(drawn, stack.cache),
        )
        for ctf, score, resolution, status, drawn in found
    ]
    if lacking := sum(estimate.ctf is None for estimate in estimates):
        warn([f"no Thon rings, and so no CTF, in {lacking} of {count_images(len(stack))}"])
    is_one = single or (isinstance(micrographs, str | os.PathLike) and len(stack) == 1)
    return estimates[0] if is_one else estimates
