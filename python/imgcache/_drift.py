"""Registers a series of images. docs/drift.md describes the method."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._columns import Columns
from ._errors import InvalidArgument, count_images, warn
from ._operands import Images, only_image, take
from ._pixels import working_on
from ._progress import Progress, meter
from ._results import STATUSES, Rows, to_rows
from ._stack import Stack


class Registration(NamedTuple):
    """What register() gives: the `frames` moved back, and their `drift` as from find_drift()."""

    frames: Stack
    drift: Rows


def _local_names(side: int) -> list[str]:
    return [f"{axis}_{row}_{column}" for row, column in np.ndindex(side, side) for axis in ("dx", "dy")]


def drift_table(found: tuple[bytearray, int], frames: Stack) -> Rows:
    buffer, width = found
    dx, dy, dz, score, codes, *local = np.frombuffer(buffer).reshape(-1, width).T
    status = STATUSES[codes.astype(np.int64)]
    columns: dict[str, NDArray[Any]] = {"image": frames.indices, "dx": dx, "dy": dy}
    columns |= {"score": np.where(status == "ok", score, np.nan), "status": status}
    if frames._native.shape()[2] > 1:
        columns["dz"] = dz
    if frames._skipping_file is not None:
        for row in np.flatnonzero(status == "not_finite"):
            if frames._skipping_file.unreadable(int(columns["image"][row])):
                status[row] = "unreadable"
    if frames._origin and (tiff_rows := frames._origin.tiff_rows(columns["image"])) is not None:
        columns["tiff_rows"] = tiff_rows
    if len(failed := status[status != "ok"]) > 0:
        counts = zip(*np.unique(failed, return_counts=True), strict=True)
        causes = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts)
        warn([f"no result for {len(failed)} of {count_images(len(frames))}: {causes}"])
    return to_rows(columns | dict(zip(_local_names(math.isqrt(len(local) // 2)), local, strict=True)))


def require_series(name: str, frames: Stack) -> None:
    """Channels or slices would be taken for frames."""
    if sum(length > 1 for length in frames.axes.values()) > 1 or frames.axes.get("c", 1) > 1:
        raise InvalidArgument(
            f"{name} needs one series of frames, but the stack has the axes {frames.axes}; open a slice of "
            "it, such as one channel, or use imgcache.jobs"
        )


def find_drift(
    frames: Images, *, reference: Images | int | None = None, patches: int = 0, progress: Progress = None
) -> Rows:
    """How far each frame of a 2D or 3D series has moved: image, dx, dy, score, status, and dz for volumes.

    A frame that is blank, not finite or matches nothing has that status, no score, and a drift between its
    neighbours'.

    Args:
        reference: An image, or a frame's position, from which drift is counted. Default: the first frame.
        patches: Also measures a smooth local warp of 2D frames, on this many patches a side, from 2 to 16.
            The columns dx_R_C and dy_R_C add to dx and dy at row R and column C of a square grid of nodes,
            which spans the frame from edge to edge.
    """
    options: dict[str, object] = {"reference": None, "reference_frame": None, "patches": patches}
    if reference is None:
        operands, _ = take(frames)
    elif isinstance(reference, int | np.integer):
        operands, _ = take(frames)
        options["reference_frame"] = operands[0]._position(reference)
    else:
        operands, _ = take(frames, reference)
        options["reference"] = only_image("the reference", operands[1])
    stack = operands[0]
    require_series("find_drift", stack)
    with working_on(*operands) as context, meter("find_drift", progress) as report:
        found = _core.find_drift(context, stack._native, report, **options)
    return drift_table(found, stack)


def _in_own_type(frames: Images) -> Stack:
    """An array of 8- or 16-bit integers stays one."""
    if isinstance(frames, np.ndarray) and frames.dtype.kind in "iu" and frames.itemsize <= 2 <= frames.ndim:
        return Stack(frames[None] if frames.ndim == 2 else frames)
    return take(frames)[0][0]


def _rows_of(frames: Stack, images: NDArray[Any], by_position: bool) -> NDArray[np.int64]:
    """Which row belongs to each frame."""
    if by_position:
        if len(images) != len(frames):
            raise InvalidArgument(f"the drift has {len(images)} rows for {count_images(len(frames))}")
        return np.arange(len(frames))
    rows = {image: row for row, image in enumerate(images.tolist())}
    if len(rows) < len(images):
        raise InvalidArgument(
            "the drift has several rows for one image; by_position=True takes them in order"
        )
    try:
        return np.array([rows[index] for index in frames.indices.tolist()], np.int64)
    except KeyError as error:
        raise InvalidArgument(
            f"the drift has no row for image {error}; by_position=True takes the rows in order"
        ) from None


def _cells_of(drift: Any, frames: Stack, by_position: bool) -> NDArray[np.float64]:
    """A row for each frame, as the binding takes it."""
    columns = Columns(drift)
    if columns.get("dx") is None or columns.get("dy") is None:
        raise InvalidArgument("the drift needs the columns dx and dy")
    length = columns.length()
    length = len(frames) if length is None else length

    def column(name: str, default: int | str) -> NDArray[Any]:
        values = columns.get(name)
        return np.broadcast_to(default if values is None else np.asarray(values), length)

    if len(np.unique(column("c", 0))) > frames.axes.get("c", 1):
        raise InvalidArgument("the drift is of several channels, but the frames are of one; choose its rows")
    rows = _rows_of(frames, column("image", 0), by_position or columns.get("image") is None)
    orders = frames._origin.tiff_rows(frames.indices) if frames._origin else None
    measured = column("tiff_rows", "")[rows]
    if orders is not None and np.any(
        (orders != "") & np.isin(measured, ["top", "bottom"]) & (orders != measured)
    ):
        raise InvalidArgument("the drift was measured with the other tiff_rows; open the frames with those")
    side = 0
    while columns.get(f"dx_0_{side}") is not None:
        side += 1
    for name in _local_names(side):
        if columns.get(name) is None:
            raise InvalidArgument(f"the local drift lacks the column {name}")
    cells = np.array([column(name, 0) for name in ("dx", "dy", "dz", *_local_names(side))], float)[:, rows]
    for values in cells:  # a table from a file has empty cells for the frames without a result
        known = np.flatnonzero(~np.isnan(values))
        values[:] = np.interp(np.arange(len(values)), known, values[known]) if len(known) else 0
    codes = (column("status", "ok")[rows, None] == STATUSES).argmax(1)
    return np.ascontiguousarray(np.vstack([cells[:3], np.zeros(len(rows)), codes, cells[3:]]).T)


def undo_drift(frames: Images, drift: Any, *, crop: bool = False, by_position: bool = False) -> Stack:
    """Moves each frame back, without blurring it or wrapping it round. Integers stay so, rounded and clamped.

    Args:
        drift: What find_drift() gives, or a Table, a DataFrame or a dictionary with its columns. Rows are
            found by "image", or else taken in order. One with NaN gets a drift between its neighbours'.
        crop: Keeps only the area that all frames share. Otherwise, what a frame lacks repeats its edge.
        by_position: Takes the rows in order, for any stack that has as many frames, such as another channel.
    """
    stack = _in_own_type(frames)
    cells = _cells_of(drift, stack, by_position)
    with working_on(stack) as context:
        moved = _core.undo_drift(context, stack._native, cells, bool(crop))
    return Stack._of(moved, stack.cache)._numbered_from(stack, stack.indices)


def register(
    frames: Images,
    *,
    reference: Images | int | None = None,
    patches: int = 0,
    crop: bool = False,
    progress: Progress = None,
) -> Registration:
    """Aligns a series to itself, by find_drift() and undo_drift(), whose options it takes."""
    stack = _in_own_type(frames)
    drift = find_drift(stack, reference=reference, patches=patches, progress=progress)
    return Registration(undo_drift(stack, drift, crop=crop, by_position=True), drift)
