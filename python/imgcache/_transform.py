"""Moves images by the poses in a table."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._errors import count_images, warn
from ._image import Image
from ._operands import Images, take
from ._operations import OPERATIONS, keeps_kind
from ._poses import Poses
from ._progress import Progress
from ._stack import Stack


@keeps_kind
def transform(
    images: Images, poses: Any, *, by_position: bool = False, progress: Progress = None
) -> Image | Stack:
    """Applies poses to 2D images: bilinear, and zero outside. The headers get the pose, and their CTFs turn.

    Args:
        poses: Rows of alpha (degrees), tx, ty and perhaps mirror: what align() gives, a Table, a DataFrame,
            or a dictionary of arrays or numbers. Rows of dx and dy, as from ccf_peaks(), undo those shifts.
            The columns "file" and "index", or else "image", name images: the result has those that are
            named, in the table's order, each moved by its row of the best score. Without those columns
            there is a row for each image, in order. A row without a result moves nothing.
        by_position: Applies a table to any stack that has as many images as the table.
    """
    (stack,), single = take(images)
    table = Poses(poses, stack, single=single, by_position=by_position)
    rows = table.matched()
    if len(rows) < len(stack):
        warn([f"the table has rows for {len(rows)} of {count_images(len(stack))}; only those are given"])
    if unmoved := np.count_nonzero(np.isnan(rows[:, 0])):
        warn([f"{count_images(unmoved)} without a pose copied unchanged"])
    if not np.array_equal(table.positions, np.arange(len(stack))):
        stack = stack[table.positions]
    values = dict(zip(["alpha", "tx", "ty", "mirror"], rows.T, strict=True))
    return OPERATIONS["_transform"].apply(stack, values, progress, single=single)
