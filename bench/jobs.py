#!/usr/bin/env python3
"""Times whole jobs, start-up included, the way from files to the GPU, the CPU path, ranks and --each.

The jobs write 20 GB to the temporary folder.
"""

import argparse
import csv
import json
import os
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import PROGRAMS, brief, measure, print_table, time_command

# Each with its peer.
FILE_WORKLOADS = {
    "file_mrc": "file_pread",
    "file_hdf5": "file_pread",
    "file_star": "file_pread",
    "eman_first": "eman_h5dread",
    "eman_later": "eman_h5dread",
    "deflated": "deflated_one_thread",
    "deflated_later": "deflated",
    "file_uint8": "file_float32",
    "tiff_lzw": "tiff_lzw_one_thread",
    "tiff_deflated": "tiff_deflated_one_thread",
}
WITHOUT_PEER = ["second_pass", "uint8_upload", "uint8_resident", "shuffled", "shuffled_beyond_host"]


def views_and_classes(truth: Path, result: Path) -> list[tuple[tuple[str, str], tuple[str, str]]]:
    def read(path: Path) -> list[tuple[str, str]]:
        return [(row["reference"], row["mirror"]) for row in csv.DictReader(path.read_text().splitlines())]

    return list(zip(read(truth), read(result), strict=False))


def purity(truth: Path, result: Path) -> float:
    """The share of particles in their class's commonest true view."""
    classes: dict[tuple[str, str], Counter[tuple[str, str]]] = defaultdict(Counter)
    pairs = views_and_classes(truth, result)
    for view, found in pairs:
        classes[found][view] += 1
    return sum(max(views.values()) for views in classes.values()) / len(pairs)


def time_jobs(imgcache: Path, count: int, folder: Path) -> None:
    rows = []

    def align(job: str, line: str) -> None:
        figures = time_command(
            imgcache, f"align {line} --device cuda -o poses.csv --stats stats.json", folder
        )
        pairs = views_and_classes(folder / "a/truth.csv", folder / "poses.csv")
        right = sum(view == found for view, found in pairs) / len(pairs)
        rows.append(
            [f"`align`, {job}", *figures, f"{right:.3f} in the right view" if "a/ref" in line else ""]
        )

    time_command(imgcache, f"simulate a --box 128 --count {count} --views 64 --snr 0.05", folder)
    time_command(imgcache, "convert a/particles.mrcs a/particles.h5", folder)
    time_command(imgcache, "simulate many --box 128 --count 1 --views 640", folder)
    os.sync()
    align(f"{count:,} particles, 64 references, MRC", "a/particles.mrcs a/references.mrcs")
    align("the same from HDF5", "a/particles.h5 a/references.mrcs")
    align("a tenth of the particles", f"a/particles.mrcs a/references.mrcs --images 0:{count // 10}")
    align("ten times the references", "a/particles.mrcs many/references.mrcs")
    small = "a/particles.mrcs a/references.mrcs --gpu-memory 512M --host-memory 256M"
    align("budgets of 512 and 256 MiB", small)
    align("the same with a tenth of the particles", f"{small} --images 0:{count // 10}")
    (folder / "a/particles.h5").unlink()

    time_command(imgcache, f"simulate a --box 128 --count {count} --views 32 --snr 0.1", folder)
    figures = time_command(
        imgcache, "classify a/particles.mrcs -k 100 --device cuda -o classes --stats stats.json", folder
    )
    uploads = json.loads((folder / "stats.json").read_text())["bytes_uploaded"] / (count * 128 * 128 * 4)
    found = purity(folder / "a/truth.csv", folder / "classes/poses.csv")
    rows.append(
        [
            f"`classify -k 100`, {count:,} particles",
            *figures,
            f"purity {found:.3f}; uploaded {uploads:.2f} times",
        ]
    )
    print_table(["job", "seconds", "host MiB", "result"], rows)


def time_files(imgcache: Path) -> None:
    names = sorted({*FILE_WORKLOADS, *FILE_WORKLOADS.values(), *WITHOUT_PEER})
    rates = {
        name: rate
        for (name, _), rate in measure(
            imgcache, "bench", "--device=cuda", f"--workload={','.join(names)}"
        ).items()
    }
    print_table(
        ["workload", "rate", "peer", "its rate", "ratio"],
        (
            [
                f"`{name}`",
                brief(rates[name]),
                f"`{peer}`",
                brief(rates[peer]),
                f"{rates[name] / rates[peer]:.2f}",
            ]
            for name, peer in FILE_WORKLOADS.items()
        ),
    )
    print_table(["workload", "result"], ([f"`{name}`", brief(rates[name])] for name in WITHOUT_PEER))


def time_cpu(imgcache: Path, fftw_baseline: Path) -> None:
    names, count = ["maps", "align_exhaustive", "align_footprint"], 1024

    def bench(name: str, threads: int = 1) -> float:
        flags = [
            "--device=cpu",
            "--box=128",
            f"--count={count}",
            f"--workload={name}",
            f"--threads={threads}",
        ]
        return measure(imgcache, "bench", *flags)[name, 128]

    fftw, rows = measure(fftw_baseline, "128", str(count)), []
    for name in names:
        one, eight = bench(name), bench(name, 8)
        # Virtual cores often share real ones. Processes that share nothing show what the machine allows.
        with ThreadPoolExecutor(8) as pool:
            apart = sum(pool.map(bench, [name] * 8))
        rates = map(brief, (one, fftw.get((name, 128)), eight))
        rows.append([f"`{name}`", *rates, f"{eight / one:.1f}", f"{apart / one:.1f}"])
    print_table(["workload", "one core", "FFTW loop", "eight cores", "times one", "eight processes"], rows)


def time_ranks(imgcache: Path, count: int, folder: Path) -> None:
    time_command(imgcache, f"simulate a --box 128 --count {count} --views 64 --snr 0.05", folder)
    inputs, rows = "a/particles.mrcs a/references.mrcs", []
    for device, images, numbers in (("cpu --threads 1", count // 8, (1, 8)), ("cuda", count, (1, 2))):
        seconds = []
        for ranks in numbers:
            line = f"align {inputs} -o {ranks}.csv --images :{images} --device {device}"
            launch = f"--allow-run-as-root --bind-to none --oversubscribe -n {ranks} {imgcache} {line} --mpi"
            seconds.append(float(time_command(Path("mpirun"), launch, folder)[0]))
            first, table = ((folder / f"{n}.csv").read_text().splitlines()[1:] for n in (1, ranks))
            same = sum(a == b for a, b in zip(first, table, strict=True)) / images
            figures = [f"{seconds[-1]:.2f}", f"{seconds[0] / seconds[-1]:.1f}", f"{same:.4f}"]
            rows.append([f"`{device}`", f"{images:,}", str(ranks), *figures])
    print_table(["device", "particles", "ranks", "seconds", "times one", "rows equal to one's"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["jobs", "files", "cpu", "ranks", "batch"])
    parser.add_argument(
        "--programs", type=Path, default=PROGRAMS, help="the folder of imgcache and fftw_baseline"
    )
    parser.add_argument("--count", type=int, default=100_000)
    arguments = parser.parse_args()
    imgcache = arguments.programs.resolve() / "imgcache"
    if arguments.only in (None, "jobs"):
        with tempfile.TemporaryDirectory() as folder:
            time_jobs(imgcache, arguments.count, Path(folder))
    if arguments.only in (None, "files"):
        time_files(imgcache)
    if arguments.only in (None, "cpu"):
        time_cpu(imgcache, imgcache.with_name("fftw_baseline"))
    if arguments.only in (None, "ranks"):
        with tempfile.TemporaryDirectory() as folder:
            time_ranks(imgcache, arguments.count, Path(folder))
    if arguments.only in (None, "batch"):
        from batch import time_batches

        with tempfile.TemporaryDirectory() as folder:
            time_batches(imgcache, Path(folder))


if __name__ == "__main__":
    main()
