"""Shows how far a long call is."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

Report = Callable[[int, int], object]
Progress = Report | bool | None

SECONDS_BEFORE_A_BAR = 2  # unless one is asked for


@contextmanager
def meter(name: str, progress: Progress, unit: str = " images") -> Iterator[Report]:
    """Gives a function of (done, total): the user's own, one that moves a bar, or one that is silent."""
    if callable(progress):
        yield progress
        return
    wanted = (sys.stderr is not None and sys.stderr.isatty()) if progress is None else progress
    due = time.monotonic() + (0 if progress else SECONDS_BEFORE_A_BAR)
    bar: Any = None  # made only when it is due, as that takes longer than a short call

    def report(done: int, total: int) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(done - bar.n)
        elif wanted and time.monotonic() >= due:
            bar = tqdm(desc=name, initial=done, total=total, unit=unit)

    try:
        yield report
    finally:
        if bar is not None:
            bar.close()
