"""Structured arrays with the columns of the command's CSV files."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import count_images, warn
from ._stack import Stack

Rows = NDArray[np.void]

# In the library's order.
STATUSES = np.array(["ok", "blank", "not_finite", "unreadable", "no_pose", "no_match", "rejected"])


def read_rows(buffer: bytearray, names: str) -> dict[str, NDArray[Any]]:
    columns = names.split()
    return dict(zip(columns, np.frombuffer(buffer).reshape(-1, len(columns)).T, strict=True))


def to_rows(columns: dict[str, NDArray[Any]]) -> Rows:
    count = len(next(iter(columns.values())))
    table = np.empty(count, [(name, column.dtype) for name, column in columns.items()])
    for name, column in columns.items():
        table[name] = column
    return table


def _finish(
    columns: dict[str, NDArray[Any]], images: Stack, references: Stack | None
) -> dict[str, NDArray[Any]]:
    """Numbers images as their files do, and puts NaN where a CSV file has an empty cell."""
    failed = columns["status"] != 0
    best = columns["reference"].astype(np.int64)
    if references is not None:
        best[~failed] = references._indices_at(best[~failed])
    positions = columns["image"].astype(np.int64)
    columns["image"] = images._indices_at(positions)
    columns["reference"] = best
    columns["status"] = STATUSES[columns["status"].astype(np.int64)]
    if images._skipping_file is not None:
        for row in np.flatnonzero(columns["status"] == "not_finite"):
            if images._skipping_file.unreadable(int(columns["image"][row])):
                columns["status"][row] = "unreadable"
    if failures := np.count_nonzero(failed & (columns["status"] != "rejected")):
        blank, not_finite, unreadable = (
            np.count_nonzero(columns["status"] == name) for name in STATUSES[1:4]
        )
        causes = f"{blank} blank, {not_finite} not finite" + (
            f", {unreadable} unreadable" if unreadable else ""
        )
        warn([f"no result for {failures} of {count_images(len(images))}: {causes}"])
    for column in columns.values():
        if column.dtype.kind == "f":
            column[failed] = np.nan
    if images._origin and (tiff_rows := images._origin.tiff_rows(columns["image"])) is not None:
        columns["tiff_rows"] = tiff_rows
    if len(axes := images.axes) > 1:
        places = np.frombuffer(images._native.coordinates(positions), np.int64).reshape(-1, len(axes))
        columns |= dict(zip(axes, places.T, strict=True))
    return columns


def pose_table(
    buffer: bytearray, particles: Stack, references: Stack | None, probabilities: NDArray[Any] | None = None
) -> Rows:
    columns = read_rows(buffer, "image reference alpha tx ty mirror score status")
    columns["mirror"] = columns["mirror"] != 0
    columns = _finish(columns, particles, references)
    if probabilities is not None:
        columns["probability"] = np.where(columns["status"] == "ok", probabilities.astype(np.float64), np.nan)
    return to_rows(columns)


def match_table(buffer: bytearray, images: Stack, references: Stack) -> Rows:
    columns = {"image": np.arange(len(images))} | read_rows(buffer, "reference dx dy score status dz")
    if references._native.shape()[2] == 1:
        del columns["dz"]
    return to_rows(_finish(columns, images, references))
