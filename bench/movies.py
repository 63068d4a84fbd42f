#!/usr/bin/env python3
"""Times `motion`, `ctf` and a long `register` on this machine's GPU, from files in the page cache.

Each time is that of a whole command, with its start. The files and the results take 15 GB.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import HERE, PROGRAMS, print_table, time_command

K2 = "--dose 1.3 --gain gain.mrc --pixel-size 1"
SMALL = "--gpu-memory 128M --host-memory 128M"
RUNS = [
    ("MRC, 24 x 3710 x 3838", 20, f"motion m*.mrc -o mrc {K2}"),
    ("the same as LZW TIFF", 20, f"motion m*.tif -o tif {K2}"),
    ("EER, 1,000 x 4096 x 4096", 20, "motion m*.eer -o eer --total-dose 40 --pixel-size 1"),
    ("`ctf` of those sums", 20, "ctf eer/corrected_micrographs.star -o ctf.star"),
    ("60 x 11,520 x 8,184", 1, "motion large.mrc -o large --dose 1 --pixel-size 0.5 --gpu-memory 10G"),
    ("`register`, 1,000 x 512 x 512", 1, f"register lapse.mrcs --images :1000 -o still.mrcs {SMALL}"),
    ("the same, 5,000", 1, f"register lapse.mrcs -o still.mrcs {SMALL}"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--imgcache", type=Path, default=PROGRAMS / "imgcache")
    parser.add_argument("--folder", type=Path, help="keeps the files there, for another run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.folder or Path(temporary)
        if not (folder / "lapse.mrcs").exists():
            # In a process of its own, as a child's peak memory starts at its parent's.
            subprocess.run([sys.executable, HERE / "make_movies.py", folder], check=True)
        rows = []
        for name, count, line in RUNS:
            seconds, memory = time_command(arguments.imgcache.resolve(), f"{line} --device cuda", folder)
            rows.append([name, seconds, f"{float(seconds) / count:.3f}", memory])
    print_table(["input", "seconds in all", "for each", "host memory, MiB"], rows)


if __name__ == "__main__":
    main()
