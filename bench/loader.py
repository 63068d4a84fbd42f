#!/usr/bin/env python3
"""Shuffled batches on the device, from a cached stack and from a PyTorch DataLoader over h5py.

Both read one uncompressed file that is in the page cache, and nothing is trained. Prints a JSON line for each
loader, with the median of the epochs after the first, and then the ratio to the best DataLoader.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import h5py
import numpy as np
import torch
from torch.utils.data import BatchSampler, DataLoader, Dataset, RandomSampler

import imgcache

Epoch = Callable[[], Iterable[torch.Tensor]]


class Hdf5Batches(Dataset):
    """Each worker opens the file once, and puts a whole batch straight into shared memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.images: h5py.Dataset | None = None

    def __getitem__(self, positions: list[int]) -> torch.Tensor:
        if self.images is None:
            self.images = h5py.File(self.path, "r")["particles"]
        images = [torch.from_numpy(self.images[position]) for position in positions]
        return torch.utils.data.default_collate(images)


def write_particles(path: Path, count: int, box: int) -> None:
    """Each image's first pixel is its number."""
    block = np.random.default_rng(1).standard_normal((1024, box, box), np.float32)
    with h5py.File(path, "w") as file:
        images = file.create_dataset("particles", (count, box, box), np.float32)
        for first in range(0, count, len(block)):
            block[:, 0, 0] = first + np.arange(len(block))
            images[first : first + len(block)] = block[: count - first]


def data_loader(path: Path, count: int, batch: int, workers: int, device: str) -> Epoch:
    loader = DataLoader(
        Hdf5Batches(path),
        sampler=BatchSampler(RandomSampler(range(count)), batch, drop_last=False),
        batch_size=None,
        num_workers=workers,
        persistent_workers=True,
        pin_memory=device != "cpu",
    )
    return lambda: (images.to(device, non_blocking=True) for images in loader)


def cached_stack(
    path: Path, batch: int, gpu_memory: int | None = None, host_memory: int | None = None
) -> Epoch:
    stack = imgcache.open_stack(path, cache=imgcache.Cache(gpu_memory=gpu_memory, host_memory=host_memory))
    return lambda: (torch.from_dlpack(images) for images in stack.batches(batch, shuffle=True))


def measure(name: str, epoch: Epoch, count: int, epochs: int, device: str) -> float:
    start = time.perf_counter()
    numbers = torch.cat([images[:, 0, 0].clone() for images in epoch()]).cpu()
    first = time.perf_counter() - start
    if sorted(numbers.tolist()) != list(range(count)):
        raise SystemExit(f"{name} did not give each image once")

    seconds = []
    for _ in range(epochs):
        start = time.perf_counter()
        delivered = sum(len(images) for images in epoch())
        if device != "cpu":
            torch.cuda.synchronize(device)
        seconds.append((time.perf_counter() - start) / delivered)
    rate = 1 / statistics.median(seconds)
    line = {"loader": name, "first_epoch_seconds": round(first, 2), "images_per_second": round(rate)}
    print(json.dumps(line), flush=True)
    return rate


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=32768)
    parser.add_argument("--box", type=int, default=128)
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--workers", type=int, nargs="+", default=sorted({min(n, cores) for n in (4, 8, 16)}))
    options = parser.parse_args()
    count, batch = options.count, options.batch

    device = imgcache.default_cache().device
    torch.zeros(1, device=device)  # so that no first epoch includes PyTorch's start
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "particles.h5")
        write_particles(path, count, options.box)
        theirs = max(
            measure(f"DataLoader, {n} workers", data_loader(path, count, batch, n, device), count, 3, device)
            for n in options.workers
        )
        ours = measure("imgcache", cached_stack(path, batch), count, 9, device)
        quarter = count * options.box**2
        for name, budgets in {
            "imgcache, 4 times the GPU's budget": {"gpu_memory": quarter},
            "imgcache, 4 times both budgets": {"gpu_memory": quarter, "host_memory": quarter},
        }.items():
            measure(name, cached_stack(path, batch, **budgets), count, 9, device)
    settings = {"device": device, "count": count, "box": options.box, "batch": batch}
    print(json.dumps(settings | {"ratio": round(ours / theirs, 1)}))


if __name__ == "__main__":
    main()
