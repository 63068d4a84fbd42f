"""Lists a workload's kernels with Nsight Compute (ncu), and their shares of what the card can do."""

import csv
import re
import subprocess
from collections import defaultdict
from pathlib import Path

# Its names for a kernel's time, and for those shares.
TIME = "gpu__time_duration.sum"
SHARES = {
    "memory": "gpu__dram_throughput",
    "L2": "lts__throughput",
    "L1 and shared": "l1tex__throughput",
    "instructions": "sm__inst_issued",
    "tensor cores": "sm__pipe_tensor_cycles_active",
}
METRICS = [TIME, *(f"{name}.avg.pct_of_peak_sustained_elapsed" for name in SHARES.values())]


def kernel_name(signature: str) -> str:
    """The functor of a general launcher, or else the function."""
    names = re.findall(r"\w+(?=[<>(,]|$)", signature.replace("unnamed>", ""))
    if names[0].startswith("for_each"):
        return next(name for name in names if name[0].isupper() and name != "Complex")
    if "gemm" in signature or "nvjet" in signature:
        return "cuBLASLt"
    return "cuFFT" if "fft" in names[0] else names[0]


def kernel_shares(imgcache: Path, flags: list[str], log: Path) -> list[list[str]]:
    """The kernels that take a tenth or more of the time of one `bench`."""
    profiler = ["ncu", "--clock-control=none", "--csv", f"--log-file={log}", f"--metrics={','.join(METRICS)}"]
    bench = [str(imgcache), "bench", "--device=cuda", "--once", *flags]
    subprocess.run([*profiler, *bench], check=True, capture_output=True)
    launches: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0] * len(METRICS))
    for row in csv.DictReader(line for line in log.read_text().splitlines() if line.startswith('"')):
        value = float(row["Metric Value"].replace(",", ""))
        launches[row["ID"], kernel_name(row["Kernel Name"])][METRICS.index(row["Metric Name"])] = value
    sums: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(METRICS))
    for (_, name), (time, *shares) in launches.items():
        sums[name] = [total + time * share for total, share in zip(sums[name], [100, *shares], strict=True)]
    whole = sum(time for time, *_ in sums.values())
    return [
        [f"`{name}`", f"{time / whole:.0%}", *(f"{share / time:.0%}" for share in shares)]
        for name, (time, *shares) in sorted(sums.items(), key=lambda item: -item[1][0])
        if time >= whole / 10
    ]
