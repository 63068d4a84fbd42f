#!/usr/bin/env python3
"""Runs imgcache and both baselines on this machine's GPU, and prints their rates and ratios.

Needs PyTorch and SciPy, and nvcc unless a built cuFFT baseline is given. The kernels' shares of the card's
peaks need Nsight Compute (ncu), and the plot Matplotlib.
"""

import argparse
import csv
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from measure import HERE, PROGRAMS, Rates, brief, measure, print_table

WORKLOADS = ["align_exhaustive", "align_footprint", "peaks", "footprints", "maps", "single"]
SEARCHES = WORKLOADS[:3]
ODD_WORKLOADS = ["peaks", "maps", "single"]
BOXES = [64, 80, 96, 100, 128, 160, 192, 200, 256, 300, 360, 448]
ODD_BOXES = [65, 75, 127, 129]
LARGE = ["image_512", "image_1024", "micrograph", "micrograph_k3", "volume_64", "volume"]
OTHERS = [*LARGE, "hit_few", "hit_many", "upload_pinned", "stream"]
# Nsight Compute's names for a kernel's time, and for its shares of what the card can do.
METRICS = [
    "gpu__time_duration.sum",
    "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
    "l1tex__throughput.avg.pct_of_peak_sustained_elapsed",
    "sm__inst_executed_pipe_fma.avg.pct_of_peak_sustained_elapsed",
    "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
]


def build_cufft_baseline(folder: Path) -> Path:
    program = folder / "cufft_baseline"
    flags = ["-O3", "-std=c++20", "-arch=native", "-lcufft"]
    subprocess.run(["nvcc", HERE / "cufft_baseline.cu", *flags, "-o", program], check=True)
    return program


def run_bench(imgcache: Path, workloads: list[str], boxes: list[str]) -> Rates:
    return measure(
        imgcache, "bench", "--device=cuda", f"--box={','.join(boxes)}", f"--workload={','.join(workloads)}"
    )


def ratios(ours: Rates, peers: list[Rates]) -> Rates:
    best = {key: max(peer.get(key, 0) for peer in peers) for key in ours}
    return {key: rate / best[key] for key, rate in ours.items() if best[key]}


def print_ratios(ours: Rates, cufft: Rates, torch: Rates, boxes: list[int]) -> None:
    found = ratios(ours, [cufft, torch])
    keys = [(name, box) for name in WORKLOADS for box in boxes]
    keys += [(name, box) for name in ODD_WORKLOADS for box in ODD_BOXES] + [(name, 0) for name in LARGE]
    print_table(
        ["workload", "box", "imgcache", "cuFFT", "PyTorch", "ratio to the better"],
        (
            [
                f"`{key[0]}`",
                key[1] or "",
                *(brief(rates.get(key)) for rates in (ours, cufft, torch)),
                f"{found[key]:.2f}",
            ]
            for key in keys
            if key in found
        ),
    )
    copy_rate = 1e9 * cufft["device_copy", 0]
    shares = [f"{ours['maps', box] * 8 * box * box / copy_rate:.0%}" for box in boxes]
    print_table(["box", *map(str, boxes)], [["`maps`, one read and one write, of the copy rate", *shares]])
    print_table(
        ["of", "workload", "rate"],
        (
            [peer, f"`{name}`", brief(rate)]
            for peer, rates in {"cuFFT": cufft, "imgcache": ours}.items()
            for (name, box), rate in rates.items()
            if box == 0 and (name, box) not in keys
        ),
    )


def kernel_name(signature: str) -> str:
    """The functor of a general launcher, or else the function."""
    names = re.findall(r"\w+(?=[<>(,]|$)", signature.replace("unnamed>", ""))
    if names[0].startswith("for_each"):
        return next(name for name in names if name[0].isupper() and name != "Complex")
    if "gemm" in signature or "nvjet" in signature:
        return "cuBLASLt"
    return "cuFFT" if "fft" in names[0] else names[0]


def kernel_shares(imgcache: Path, workload: str, box: int, log: Path) -> list[list[str]]:
    """The kernels that take a tenth of the workload's time or more."""
    profiler = ["ncu", "--clock-control=none", "--csv", f"--log-file={log}", f"--metrics={','.join(METRICS)}"]
    bench = ["bench", "--device=cuda", "--once", "--count=4096", f"--box={box}", f"--workload={workload}"]
    subprocess.run([*profiler, str(imgcache), *bench], check=True, capture_output=True)
    launches: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0] * len(METRICS))
    for row in csv.DictReader(line for line in log.read_text().splitlines() if line.startswith('"')):
        value = float(row["Metric Value"].replace(",", ""))
        launches[row["ID"], kernel_name(row["Kernel Name"])][METRICS.index(row["Metric Name"])] = value
    sums: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(METRICS))
    for (_, name), (time, *shares) in launches.items():
        sums[name] = [total + time * share for total, share in zip(sums[name], [100, *shares], strict=True)]
    whole = sum(time for time, *_ in sums.values())
    return [
        [
            f"`{workload}`",
            str(box),
            f"`{name}`",
            f"{time / whole:.0%}",
            *(f"{share / time:.0%}" for share in shares),
        ]
        for name, (time, *shares) in sorted(sums.items(), key=lambda item: -item[1][0])
        if time >= whole / 10
    ]


def plot(found: Rates, boxes: list[int], path: Path) -> None:
    import matplotlib.figure

    figure = matplotlib.figure.Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    for name in WORKLOADS:
        if (name, boxes[0]) in found:
            axes.plot(boxes, [found[name, box] for box in boxes], "o-", markersize=4, label=name)
    axes.axhline(1, color="black", linewidth=1)
    axes.set(yscale="log", xlabel="box, in pixels", ylabel="times the better of cuFFT and PyTorch")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3, which="both")
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("boxes", nargs="*", type=int, default=BOXES)
    parser.add_argument("--imgcache", type=Path, default=PROGRAMS / "imgcache")
    parser.add_argument("--cufft-baseline", type=Path)
    parser.add_argument(
        "--profile", type=int, nargs="*", default=[128], metavar="BOX", help="list these boxes' kernels"
    )
    parser.add_argument(
        "--no-searches", action="store_true", help=f"leave out {SEARCHES}, which take longest"
    )
    parser.add_argument("--plot", type=Path, metavar="PNG")
    arguments = parser.parse_args()
    boxes = sorted(arguments.boxes)
    words = list(map(str, boxes))
    flags = ["--no-searches"] if arguments.no_searches else []
    names = [name for name in WORKLOADS if not flags or name not in SEARCHES]
    with tempfile.TemporaryDirectory() as folder:
        odd = list(map(str, ODD_BOXES))
        ours = run_bench(arguments.imgcache, names + OTHERS, words) | run_bench(
            arguments.imgcache, [name for name in ODD_WORKLOADS if name in names], odd
        )
        cufft = measure(arguments.cufft_baseline or build_cufft_baseline(Path(folder)), *flags, *words, *odd)
        torch = measure(sys.executable, HERE / "torch_baseline.py", *flags, *words)
        print_ratios(ours, cufft, torch, boxes)
        if arguments.plot:
            plot(ratios(ours, [cufft, torch]), boxes, arguments.plot)
        if not shutil.which("ncu"):
            print("There is no ncu, so the kernels are not listed.", file=sys.stderr)
            return
        log = Path(folder) / "ncu.csv"
        runs = [(name, box) for name in names for box in arguments.profile]
        print_table(
            ["workload", "box", "kernel", "of the time", "memory", "L1", "float32", "tensor cores"],
            (row for name, box in runs for row in kernel_shares(arguments.imgcache, name, box, log)),
        )


if __name__ == "__main__":
    main()
