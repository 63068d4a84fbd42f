#!/usr/bin/env python3
"""Runs imgcache and both baselines on this machine's GPU, and prints their rates and ratios.

Needs PyTorch and SciPy, and nvcc unless a built cuFFT baseline is given.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
Rates = dict[tuple[str, int], float]


def measure(*command: str | Path) -> Rates:
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    lines = [json.loads(line) for line in output.splitlines()]
    return {(line["workload"], line["box"]): line["rate"] for line in lines}


def build_cufft_baseline(folder: str) -> Path:
    program = Path(folder) / "cufft_baseline"
    flags = ["-O3", "-std=c++20", "-arch=native", "-lcufft"]
    subprocess.run(["nvcc", HERE / "cufft_baseline.cu", *flags, "-o", program], check=True)
    return program


def brief(rate: float | None) -> str:
    if rate is None:
        return ""
    return f"{rate / 1e6:.3g} M" if rate >= 999_500 else f"{rate / 1e3:.3g} k"


def print_table(ours: Rates, peers: list[Rates]) -> None:
    print("| workload | box | imgcache | cuFFT | PyTorch | ratio to the better |")
    print("| --- | --- | --- | --- | --- | --- |")
    for key in sorted(key for key in ours if key[1] > 0):
        theirs = [peer.get(key) for peer in peers]
        if best := max(rate or 0 for rate in theirs):
            rates = " | ".join(brief(rate) for rate in [ours[key], *theirs])
            print(f"| `{key[0]}` | {key[1]} | {rates} | {ours[key] / best:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--imgcache", type=Path, default=HERE.parent / "build/bin/imgcache")
    parser.add_argument("--cufft-baseline", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cufft = measure(arguments.cufft_baseline or build_cufft_baseline(folder))
    torch = measure(sys.executable, HERE / "torch_baseline.py")
    ours = measure(arguments.imgcache, "bench", "--device", "cuda")
    print_table(ours, [cufft, torch])
    for peer, rates in {"cuFFT": cufft, "imgcache": ours}.items():
        for (name, box), rate in rates.items():
            if box == 0:
                print(f"{peer} {name}: {rate:g}")


if __name__ == "__main__":
    main()
