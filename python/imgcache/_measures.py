"""The processors that give numbers, or one image for a whole stack."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._image import Image
from ._operands import Images, take
from ._pixels import working_on
from ._progress import Progress, meter
from ._results import Rows, match_table, read_rows, to_rows


class ScoreMatrix(NamedTuple):
    """What ccf_matrix() finds: a row of `scores` for each image, and `matches` as from ccf_peaks()."""

    scores: NDArray[np.float32]
    matches: Rows


class Statistics(NamedTuple):
    """Numbers for one image, and arrays for several. All four are NaN where a pixel is not finite."""

    minimum: Any
    maximum: Any
    mean: Any
    sigma: Any


def _accumulate(what: str, images: Images, progress: Progress) -> Image:
    (stack,), _ = take(images)
    with working_on(stack) as context, meter(what, progress) as report:
        return Image._of(_core.accumulate(context, stack._native, report, what), stack.cache)


def sum(images: Images, *, progress: Progress = None) -> Image:
    """Each pixel over all images, added in double precision. "ptcl_repr" in the header counts the images."""
    return _accumulate("sum", images, progress)


def mean(images: Images, *, progress: Progress = None) -> Image:
    """Each pixel's mean over all images, as sum() adds them."""
    return _accumulate("mean", images, progress)


def variance(images: Images, *, progress: Progress = None) -> Image:
    """Each pixel's mean squared deviation from its mean over all images."""
    return _accumulate("variance", images, progress)


def statistics(image: Images, *, progress: Progress = None) -> Statistics:
    """The range, the mean and the root of the mean squared deviation of a real image, or of each image."""
    (stack,), _ = take(image)
    with working_on(stack) as context, meter("statistics", progress) as report:
        rows = np.frombuffer(_core.statistics(context, stack._native, report)).reshape(-1, 4)
    return Statistics(*(rows[0].tolist() if len(stack) == 1 else rows.T))


def resolution(curve: Images, threshold: float = 0.143) -> Any:
    """Where a curve of frc() first falls below the threshold, or else its last ring, in angstroms or pixels.

    A stack of curves gives an array.
    """
    (stack,), single = take(curve)
    with working_on(stack):
        found = [_core.resolution(stack._native.at(i), threshold) for i in range(len(stack))]
    return found[0] if single else np.array(found)


def edge_mean(images: Images, *, progress: Progress = None) -> Any:
    """The mean of the ends, sides or surface: a float for one image, and an array for a stack."""
    (stack,), single = take(images)
    with working_on(stack) as context, meter("edge_mean", progress) as report:
        means = np.frombuffer(_core.edge_mean(context, stack._native, report)).astype(np.float32)
    return float(means[0]) if single else means


def find_peak(
    maps: Images, *, max_shift: int | None = None, centred: bool = False, progress: Progress = None
) -> Rows:
    """The largest value of each correlation map, as a table of dx, dy, dz (below a pixel) and value.

    Args:
        max_shift: On each axis. Default: no limit.
        centred: The maps have the zero shift on their centre pixel.
    """
    (stack,), _ = take(maps)
    with working_on(stack) as context, meter("find_peak", progress) as report:
        rows = _core.find_peak(context, stack._native, report, max_shift=max_shift, centred=centred)
    return to_rows(read_rows(rows, "dx dy dz value"))


def ccf_peaks(
    images: Images,
    references: Images,
    *,
    max_shift: int | None = None,
    phase: bool = False,
    linear: bool = False,
    exact: bool = False,
    texture: bool = False,
    progress: Progress = None,
) -> Rows:
    """Each image's best reference and shift: image, reference, dx, dy, score, status, and dz for volumes.

    Images and references go by their Stack.indices, not by their positions in a slice.

    Args:
        max_shift: On each axis. Default: no limit.
        phase: Scores by phase correlation.
        linear: Nothing wraps around.
        exact: Searches every pair in float32. Otherwise a GPU first rules out most references in float16.
        texture: Reads the operands through their cached textures.
    """
    (stack, others), _ = take(images, references)
    options = {"max_shift": max_shift, "phase": phase, "linear": linear, "exact": exact, "texture": texture}
    with working_on(stack, others) as context, meter("ccf_peaks", progress) as report:
        rows = _core.ccf_peaks(context, stack._native, others._native, report, **options)
    return match_table(rows, stack, others)


def ccf_matrix(
    images: Images,
    references: Images,
    *,
    max_shift: int | None = None,
    phase: bool = False,
    linear: bool = False,
    exact: bool = False,
    texture: bool = False,
    progress: Progress = None,
) -> ScoreMatrix:
    """As ccf_peaks(), with the score of every pair at its own best shift. NaN where either is unusable."""
    (stack, others), _ = take(images, references)
    options = {"max_shift": max_shift, "phase": phase, "linear": linear, "exact": exact, "texture": texture}
    with working_on(stack, others) as context, meter("ccf_matrix", progress) as report:
        scores, rows = _core.ccf_matrix(context, stack._native, others._native, report, **options)
    matrix = np.frombuffer(scores, np.float32).reshape(len(stack), len(others))
    return ScoreMatrix(matrix, match_table(rows, stack, others))
