#!/usr/bin/env python3
"""Runs imgcache and both baselines on this machine's GPU, and prints their rates and ratios.

Needs PyTorch and SciPy, and nvcc unless a built cuFFT baseline is given. The kernels' shares of the card's
peaks need Nsight Compute (ncu), and the plot Matplotlib.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from kernels import SHARES, kernel_shares
from measure import HERE, PROGRAMS, Rates, brief, measure, print_table

SEARCHES = ["align_exhaustive", "align_footprint", "peaks"]
TRANSFORMS = ["footprints", "maps", "single"]
BOXES = [64, 80, 96, 100, 128, 160, 192, 200, 256, 300, 360, 448]
SEARCH_BOXES = [64, 128, 200, 256]  # the peers take minutes at larger ones
ODD_BOXES = [65, 75, 127, 129, 255, 331]
LARGE = ["image_512", "image_1024", "micrograph", "micrograph_k3", "volume_64", "volume"]
CACHE = ["hit_few", "hit_many", "upload_pinned", "stream"]
# The kernels of cards with less shared memory: an RTX 3090 or 4090, and an RTX 2080.
CAPABILITIES = [86, 75]


def build_cufft_baseline(folder: Path) -> Path:
    program = folder / "cufft_baseline"
    flags = ["-O3", "-std=c++20", "-arch=native", "-lcufft"]
    subprocess.run(["nvcc", HERE / "cufft_baseline.cu", *flags, "-o", program], check=True)
    return program


def run_bench(imgcache: Path, workloads: list[str], boxes: list[int], capability: int | None = None) -> Rates:
    limit = ["env", f"IMGCACHE_MAX_CAPABILITY={capability}"] if capability else []
    flags = [f"--box={','.join(map(str, boxes))}", f"--workload={','.join(workloads)}"]
    return measure(*limit, imgcache, "bench", "--device=cuda", *flags) if boxes else {}


def run_transforms(imgcache: Path, boxes: list[int], capability: int | None = None) -> Rates:
    odd = run_bench(imgcache, ["maps", "single"], ODD_BOXES, capability)
    return run_bench(imgcache, TRANSFORMS + LARGE, boxes, capability) | odd


def run_peer(command: list[str | Path], boxes: list[int], search_boxes: list[int]) -> Rates:
    """It searches at the boxes before the flag."""
    others = sorted(set(boxes) - set(search_boxes))
    return measure(*command, *map(str, search_boxes), "--no-searches", *map(str, others))


def classify(imgcache: Path, particles: Path, folder: Path) -> list[str]:
    """The flags with which `bench` aligns the particles to 64 of their class averages."""
    subprocess.run([imgcache, "classify", particles, "-k", "64", "-o", folder, "--device=cuda"], check=True)
    return [f"--particles={particles}", f"--references={folder / 'classes.mrcs'}"]


def ratios(ours: Rates, peers: list[Rates]) -> Rates:
    best = {key: max(peer.get(key, 0) for peer in peers) for key in ours}
    return {key: rate / best[key] for key, rate in ours.items() if best[key]}


def print_ratios(
    ours: Rates, smaller: dict[int, Rates], cufft: Rates, torch: Rates, boxes: list[int]
) -> None:
    found = [ratios(rates, [cufft, torch]) for rates in (ours, *smaller.values())]
    order = ["align", *SEARCHES, *TRANSFORMS, *LARGE]
    keys = sorted((key for key in found[0] if key[0] in order), key=lambda key: (order.index(key[0]), key[1]))
    print_table(
        [
            "workload",
            "box",
            "imgcache",
            "cuFFT",
            "PyTorch",
            "ratio to the better",
            *(f"as {c}" for c in smaller),
        ],
        (
            [
                f"`{key[0]}`",
                key[1] or "",
                *(brief(rates.get(key)) for rates in (ours, cufft, torch)),
                *(f"{column[key]:.2f}" if key in column else "" for column in found),
            ]
            for key in keys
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
            for (name, _), rate in rates.items()
            if name not in order
        ),
    )


def print_kernels(imgcache: Path, names: list[str], boxes: list[int], files: list[str], log: Path) -> None:
    runs = {
        f"`{name}` at {box}": ["--count=4096", f"--box={box}", f"--workload={name}"]
        for name in names
        for box in (boxes[:1] if name in SEARCHES else boxes)
    }
    runs |= {
        f"`{name}`": ["--count=1024", f"--workload={name}"] for name in ("image_1024", "micrograph", "volume")
    }
    if files:
        runs["`align`"] = ["--count=4096", *files]
    print_table(
        ["workload", "kernel", "of the time", *SHARES],
        ([title, *row] for title, flags in runs.items() for row in kernel_shares(imgcache, flags, log)),
    )


def plot(found: Rates, path: Path) -> None:
    import matplotlib.figure

    figure = matplotlib.figure.Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    for name in ["align", *SEARCHES, *TRANSFORMS]:
        if boxes := sorted(box for workload, box in found if workload == name and box not in ODD_BOXES):
            axes.plot(boxes, [found[name, box] for box in boxes], "o-", markersize=4, label=name)
    axes.axhline(1, color="black", linewidth=1)
    axes.set(yscale="log", xlabel="box, in pixels", ylabel="times the better of cuFFT and PyTorch")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3, which="both")
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("boxes", nargs="*", type=int)
    parser.add_argument("--imgcache", type=Path, default=PROGRAMS / "imgcache")
    parser.add_argument("--cufft-baseline", type=Path)
    parser.add_argument("--particles", type=Path, help="align these to 64 of their class averages too")
    parser.add_argument(
        "--profile", type=int, nargs="*", default=[128, 256], metavar="BOX", help="list these boxes' kernels"
    )
    parser.add_argument(
        "--no-searches", action="store_true", help=f"leave out {SEARCHES}, which take longest"
    )
    parser.add_argument("--plot", type=Path, metavar="PNG")
    arguments = parser.parse_args()
    imgcache = arguments.imgcache
    boxes = sorted(arguments.boxes or BOXES)
    search_boxes = [] if arguments.no_searches else sorted(arguments.boxes or SEARCH_BOXES)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = classify(imgcache, arguments.particles, folder / "classes") if arguments.particles else []
        aligned = measure(imgcache, "bench", "--device=cuda", *files) if files else {}
        ours = aligned | run_transforms(imgcache, boxes) | run_bench(imgcache, SEARCHES, search_boxes)
        odd_peaks = ODD_BOXES[:4] if search_boxes else []
        ours |= run_bench(imgcache, ["peaks"], odd_peaks) | run_bench(imgcache, CACHE, boxes)
        smaller = {capability: run_transforms(imgcache, boxes, capability) for capability in CAPABILITIES}
        baseline = arguments.cufft_baseline or build_cufft_baseline(folder)
        cufft = run_peer([baseline], boxes + ODD_BOXES, search_boxes + odd_peaks)
        aligned_boxes = [box for _, box in aligned if box not in search_boxes]
        torch = run_peer([sys.executable, HERE / "torch_baseline.py"], boxes, search_boxes + aligned_boxes)
        # PyTorch's search does the same work on any particles.
        torch |= {(workload, box): torch["align_exhaustive", box] for workload, box in aligned}
        print_ratios(ours, smaller, cufft, torch, boxes)
        if arguments.plot:
            plot(ratios(ours, [cufft, torch]), arguments.plot)
        if not shutil.which("ncu"):
            print("There is no ncu, so the kernels are not listed.", file=sys.stderr)
        elif arguments.profile:
            names = (SEARCHES if search_boxes else []) + TRANSFORMS
            print_kernels(imgcache, names, arguments.profile, files, folder / "ncu.csv")


if __name__ == "__main__":
    main()
