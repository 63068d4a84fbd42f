"""Shows how far a long call is."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[int, int], object]
Progress = Report | bool | None

SECONDS_BETWEEN_LINES = 0.5


@contextmanager
def meter(name: str, progress: Progress) -> Iterator[Report]:
    """Gives a function of (done, total): the user's own, one that rewrites a line, or one that is silent."""
    if callable(progress):
        yield progress
        return
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    wanted = on_terminal if progress is None else progress
    start = time.monotonic()
    due = start if progress else start + 4 * SECONDS_BETWEEN_LINES
    shown = False

    def report(done: int, total: int) -> None:
        nonlocal due, shown
        now = time.monotonic()
        if not wanted or done == 0 or (now < due and not (shown and done == total)):
            return
        due, shown = now + SECONDS_BETWEEN_LINES, True
        rate = done / max(now - start, 1e-9)
        line = f"{name}: {done:,} of {total:,}, {rate:,.0f} a second, {(total - done) / rate:,.0f} s left"
        print(f"\r{line:<72}", end="", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        if shown:
            print(file=sys.stderr)
