"""The processors that give numbers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._operands import Images, batches, take
from ._pixels import working_on
from ._progress import Progress, meter
from ._results import Rows, match_table, read_rows, to_rows


class ScoreMatrix(NamedTuple):
    """What ccf_matrix() finds: a row of `scores` for each image, and `matches` as from ccf_peaks()."""

    scores: NDArray[np.float32]
    matches: Rows


def edge_mean(images: Images, *, progress: Progress = None) -> Any:
    """The mean of the ends, sides or surface: a float for one image, and an array for a stack."""
    (stack,), single = take(images)
    means = np.empty(len(stack), np.float32)
    with working_on(stack) as context, meter("edge_mean", progress) as report:
        for batch in batches(stack, report):
            means[batch] = _core.edge_mean(context, stack[batch]._native)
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
    rows = bytearray()
    with working_on(stack) as context, meter("find_peak", progress) as report:
        for batch in batches(stack, report):
            rows += _core.find_peak(context, stack[batch]._native, max_shift=max_shift, centred=centred)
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
