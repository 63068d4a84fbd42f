"""What the benchmark scripts share: running a program that prints JSON lines, and printing tables."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE.parent / "build/bin"
Rates = dict[tuple[str, int], float]


def measure(*command: str | Path) -> Rates:
    """Echoes each line as it comes, so a run that fails late loses nothing."""
    rates = {}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for text in process.stdout or []:
            sys.stderr.write(text)
            line = json.loads(text)
            rates[line["workload"], line["box"]] = line["rate"]
    if process.returncode != 0:
        raise SystemExit(f"{command[0]} failed with status {process.returncode}")
    return rates


def time_command(program: Path, line: str, folder: Path) -> list[str]:
    """The seconds and the peak memory of one command."""
    start = time.perf_counter()
    process = subprocess.Popen([program, *line.split()], cwd=folder, stderr=subprocess.PIPE)
    assert process.stderr is not None
    messages = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{program.name} {line} failed: {messages}")
    return [f"{time.perf_counter() - start:.2f}", f"{usage.ru_maxrss / 1024:.0f}"]


def brief(rate: float | None) -> str:
    if rate is None:
        return ""
    if rate < 999.5:
        return f"{rate:.3g}"
    return f"{rate / 1e6:.3g} M" if rate >= 999_500 else f"{rate / 1e3:.3g} k"


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in [columns, ["---"] * len(columns), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
