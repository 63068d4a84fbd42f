"""Aligns, averages and classifies 2D particles. See docs/alignment.md and docs/classification.md."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import warn
from ._operands import Images, take
from ._pixels import working_on
from ._poses import Poses
from ._progress import Progress, meter
from ._results import Rows, pose_table, read_rows, to_rows
from ._stack import Stack

CtfMode = Literal["auto", "weight", "flip", "none"]


class _ClassTables(NamedTuple):
    averages: Stack
    classes: Rows
    poses: Rows


class Classification(_ClassTables):
    """What classify() finds. It unpacks as averages, classes and poses.

    Attributes:
        averages: One for each class, the largest first.
        classes: A table of class, size, resolution, unit, quality and good. The resolution is NaN for a class
            that shows no more than noise would.
        poses: As from align(), with the probability that the particle belongs to its reference, which is its
            class. One that an earlier round dropped has the status "rejected".
        diameter: Of the mask, in pixels, as given or estimated.
    """

    diameter: float = np.nan

    @property
    def selected(self) -> NDArray[np.int64]:
        """The positions of the particles that are in good classes, for particles[selected]."""
        good = self.classes["class"][self.classes["good"]]
        return np.flatnonzero(np.isin(self.poses["reference"], good))


def align(
    particles: Images,
    references: Images,
    *,
    method: Literal["exhaustive", "footprint"] = "exhaustive",
    max_shift: int | None = None,
    mirror: bool = True,
    exact: bool = False,
    top: int = 1,
    diameter: float | None = None,
    lowpass: float | None = None,
    highpass: float | None = None,
    bin: int = 1,
    invert: bool = False,
    pixel_size: float | None = None,
    ctf: CtfMode = "auto",
    phase_flipped: bool = False,
    progress: Progress = None,
) -> Rows:
    """Each particle's best reference, and the pose that maps it there.

    Args:
        references: They are rescaled to the particles. Blank ones are passed over, with a warning.
        method: "footprint" is EMAN2's, for particles with little noise.
        max_shift: A particle's largest offset on each axis. Default: an eighth of the box, or a quarter
            with footprints.
        mirror: Searches mirror images too.
        exact: Searches a finer grid and refines every reference, which is slower.
        top: Gives each particle this many rows, best first.
        diameter: Of the soft circular mask, in pixels. Default: the box.
        lowpass: Compares no detail finer than this, in angstroms.
        highpass: Compares no detail coarser than this, in angstroms.
        bin: Compares in a box this many times smaller. Poses stay in the input's pixels.
        invert: The particles' contrast is the opposite of the references'.
        pixel_size: The particles', in angstroms, in place of their headers'.
        ctf: "auto" is "weight" if the particles have a CTF. "flip" corrects the sign alone.
        phase_flipped: The particles' phases are flipped already, although they do not say so.
        progress: A function of (done, total), which may raise to stop the call; or whether to show a line
            on standard error. Default: on a terminal.

    Returns:
        A structured array of image, reference, alpha, tx, ty, mirror, score and status. Unless the status is
        "ok", the reference is -1 and the floats are NaN. Images and references go by their Stack.indices,
        so a reference of references[2:] is looked up in the whole of references.
    """
    (stack, others), _ = take(particles, references)
    with working_on(stack, others) as context, meter("align", progress) as report:
        rows, notes = _core.align(
            context,
            stack._native,
            others._native,
            report,
            method=method,
            max_shift=max_shift,
            mirror=mirror,
            exact=exact,
            top=top,
            diameter=diameter,
            lowpass=lowpass,
            highpass=highpass,
            bin=bin,
            invert=invert,
            pixel_size=pixel_size,
            ctf=ctf,
            phase_flipped=phase_flipped,
        )
    warn(notes)
    return pose_table(rows, stack, others)


def average(
    particles: Images,
    poses: Any,
    classes: int | None = None,
    *,
    by_position: bool = False,
    diameter: float | None = None,
    invert: bool = False,
    pixel_size: float | None = None,
    ctf: CtfMode = "auto",
    phase_flipped: bool = False,
    progress: Progress = None,
) -> Stack:
    """The mean of each reference's particles: normalised, moved, and Wiener-corrected if they have a CTF.

    "ptcl_repr" in an average's header counts its particles. The keywords are those of align().

    Args:
        poses: As for transform(), with a reference: average k is of the rows whose reference is k, and is
            blank if there are none. A particle without a row, or with -1, is left out.
        classes: How many averages to make. Default: up to the highest reference.
        by_position: As for transform().
    """
    (stack,), single = take(particles)
    table = Poses(poses, stack, single=single, by_position=by_position)
    references, rows = np.full(len(stack), -1, np.int64), np.zeros((len(stack), 4))
    references[table.positions], rows[table.positions] = table.references(), table.matched()
    with working_on(stack) as context, meter("average", progress) as report:
        averages = _core.average(
            context,
            stack._native,
            references,
            rows,
            report,
            classes=table.classes() if classes is None else classes,
            diameter=diameter,
            lowpass=None,
            highpass=None,
            bin=1,
            invert=invert,
            pixel_size=pixel_size,
            ctf=ctf,
            phase_flipped=phase_flipped,
        )
    return Stack._of(averages, stack.cache)


def classify(
    particles: Images,
    classes: int,
    *,
    iterations: int = 25,
    rounds: int = 1,
    detail: float | None = None,
    seed: int = 1,
    max_shift: int | None = None,
    mirror: bool = False,
    diameter: float | None = None,
    lowpass: float | None = None,
    highpass: float | None = None,
    bin: int = 1,
    invert: bool = False,
    pixel_size: float | None = None,
    ctf: CtfMode = "auto",
    phase_flipped: bool = False,
    progress: Progress = None,
) -> Classification:
    """Sorts particles into classes, with no references. The other keywords are those of align().

    Args:
        classes: How many to make.
        iterations: Updates of the classes in each round. Progress counts the particles of them all.
        rounds: Each round after the first classifies the particles of the good classes again.
        detail: The finest detail that the averages must keep, in angstroms. Default: 6.
        seed: Chooses the first classes. The same seed gives the same result.
        mirror: Puts mirror images in one class.
        diameter: Of the soft circular mask, in pixels. Default: estimated from the particles.
    """
    (stack,), _ = take(particles)
    with working_on(stack) as context, meter("classify", progress) as report:
        averages, summaries, rows, probabilities, used_diameter = _core.classify(
            context,
            stack._native,
            report,
            classes=classes,
            iterations=iterations,
            rounds=rounds,
            detail=detail,
            seed=seed,
            max_shift=max_shift,
            mirror=mirror,
            diameter=diameter,
            lowpass=lowpass,
            highpass=highpass,
            bin=bin,
            invert=invert,
            pixel_size=pixel_size,
            ctf=ctf,
            phase_flipped=phase_flipped,
        )
    means = Stack._of(averages, stack.cache)
    found = read_rows(summaries, "size resolution quality good")
    columns = {
        "class": np.arange(classes),
        "size": found["size"].astype(np.int64),
        "resolution": found["resolution"],
        "unit": np.full(classes, "angstroms" if means[0].pixel_size else "pixels"),
        "quality": found["quality"],
        "good": found["good"] != 0,
    }
    poses = pose_table(rows, stack, None, np.frombuffer(probabilities, np.float32))
    result = Classification(means, to_rows(columns), poses)
    result.diameter = used_diameter
    return result
