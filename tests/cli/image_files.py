"""What the tests of the formats of images share."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

from support import command, read_images, run


def info(path):
    return json.loads(run("info --json", path).stdout)


def converted(path, *flags):
    """The pixels as the command reads them."""
    Path("converted.h5").unlink(missing_ok=True)
    run("convert", path, "converted.h5", *flags)
    return read_images("converted.h5")


def refusal(path):
    """What is said of a file that must be refused within a second of processor time, and the peak memory."""
    # A child's peak starts from its parent's size, so a small process must stand between.
    launcher = (
        "import resource, subprocess, sys; resource.setrlimit(resource.RLIMIT_CPU, (1, 1));"
        "print(subprocess.call(sys.argv[1:]), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    result = subprocess.run(
        [sys.executable, "-S", "-c", launcher, *command("convert", path, "refused.h5")],
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},  # its idle threads spin at the start
        capture_output=True,
        text=True,
        timeout=600,
        check=True,
    )
    status, kibibytes = map(int, result.stdout.split())
    assert status == 1, result.stderr
    return result.stderr, 1024 * kibibytes


@functools.cache
def bytes_for_libraries():
    return refusal("absent.mrc")[1]


def refuse_cheaply(path, *words):
    """The file must be refused as it is opened, with one line, and cost neither a second nor 100 MB."""
    said, peak = refusal(path)
    (error,) = said.splitlines()
    assert all(word in error for word in (path, *words)), error
    assert peak - bytes_for_libraries() < 100e6
