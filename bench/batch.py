"""Times `ccf --each` on many HDF5 datasets, against one dataset and against a loop of h5py and PyTorch.

`jobs.py --only batch` runs it, and writes 20 GB to the temporary folder. As a program, this is that loop.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
from measure import print_table, time_command

BOX, FILES = 128, 5
PEAKS = np.dtype([("image", "i8"), ("dx", "f8"), ("dy", "f8"), ("score", "f8")])


def peer(folder: Path, output: str) -> None:
    """Normalised correlation with a parabola through its peak. A thread reads ahead into pinned memory."""
    import torch

    def spectra(images: torch.Tensor) -> torch.Tensor:
        centred = images - images.mean((-2, -1), keepdim=True)
        return torch.fft.rfft2(centred / centred.norm(dim=(-2, -1), keepdim=True))

    def peaks(images: torch.Tensor) -> np.ndarray:
        maps = torch.fft.irfft2(spectra(images) * reference)
        scores, places = maps.flatten(1).max(1)
        rows, y, x = torch.arange(len(maps), device="cuda"), places // BOX, places % BOX
        sides = [
            (x, maps[rows, y, x - 1], maps[rows, y, (x + 1) % BOX]),
            (y, maps[rows, y - 1, x], maps[rows, (y + 1) % BOX, x]),
        ]
        shifts = [
            (at + BOX // 2) % BOX - BOX // 2 + (low - high) / (2 * (low + high - 2 * scores))
            for at, low, high in sides
        ]
        return np.asarray(torch.stack([*shifts, scores]).cpu())

    def read(dataset: h5py.Dataset, buffer: torch.Tensor) -> torch.Tensor:
        dataset.read_direct(buffer.numpy())
        return buffer

    with h5py.File(folder / "reference.h5") as file:
        reference = spectra(torch.from_numpy(file["image"][()]).cuda()).conj()
    buffers: list[torch.Tensor] = []
    with ThreadPoolExecutor(1) as reader:
        for path in sorted(folder.glob("runs/*.h5")):
            with h5py.File(path, "r" if output else "r+") as file:
                results = h5py.File(folder / output, "a") if output else file
                scans = [file[name]["frames"] for name in file]
                buffers = buffers or [torch.empty(scans[0].shape, pin_memory=True) for _ in range(2)]
                ahead = reader.submit(read, scans[0], buffers[0])
                for i, scan in enumerate(scans):
                    images = ahead.result()
                    if i + 1 < len(scans):
                        ahead = reader.submit(read, scans[i + 1], buffers[(i + 1) % 2])
                    table = np.empty(len(images), PEAKS)
                    table["image"] = np.arange(len(images))
                    table["dx"], table["dy"], table["score"] = peaks(images.cuda(non_blocking=True))
                    results[f"{path.stem * bool(output)}{scan.parent.name}/peer"] = table
                results.close()


def make_runs(folder: Path, datasets: int, images: int) -> np.ndarray:
    """Returns the images that each dataset holds in another order."""
    random = np.random.default_rng(1)
    reference = random.standard_normal((1, BOX, BOX), np.float32)
    frames = np.concatenate([np.roll(reference, random.integers(-9, 9, 2), (1, 2)) for _ in range(images)])
    frames += 3 * random.standard_normal(frames.shape, np.float32)
    (folder / "runs").mkdir(parents=True)
    with h5py.File(folder / "reference.h5", "w") as file:
        file["image"] = reference
    for number in range(FILES):
        with h5py.File(folder / f"runs/{number}.h5", "w") as file:
            for scan in range(datasets // FILES):
                file[f"scan{scan}/frames"] = np.roll(frames, scan, 0)
    os.sync()
    return frames


def time_batches(imgcache: Path, folder: Path) -> None:
    rows = []

    def ours(job: str, line: str, where: Path = folder) -> None:
        rows.append([job, *time_command(imgcache, f"ccf -q --device cuda {line}", where)])

    each = "runs/*.h5:/scan*/frames reference.h5 --each --peaks"
    frames = make_runs(folder, 500, 200)
    with h5py.File(folder / "whole.h5", "w") as file:
        whole = file.create_dataset("frames", (500 * len(frames), BOX, BOX), np.float32)
        for scan in range(500):
            whole[scan * len(frames) : (scan + 1) * len(frames)] = frames
    os.sync()
    time_command(imgcache, "ccf whole.h5 reference.h5 --device cuda --peaks warm.csv", folder)
    ours("one dataset", "whole.h5 reference.h5 --peaks one.h5:/peaks")
    (folder / "whole.h5").unlink()
    ours("500 datasets, results in one new file", f"{each} results.h5:/{{stem}}{{group}}/peaks --update")
    rows.append(["the peer, the same", *time_command(Path(sys.executable), f"{__file__} . peer.h5", folder)])
    ours("results beside the data, `--in-place`", f"{each} {{file}}:{{group}}/first --update --in-place")
    rows.append(["the peer, the same", *time_command(Path(sys.executable), f"{__file__} .", folder)])
    ours("results beside the data, through copies", f"{each} {{file}}:{{group}}/peaks --update")
    ours("the same again, with nothing to do", f"{each} {{file}}:{{group}}/peaks --update")
    for datasets in (500, 5000):
        make_runs(folder / str(datasets), datasets, 20)
        line = f"{each} {{file}}:{{group}}/peaks --update"
        ours(f"{datasets:,} datasets of 20 images, through copies", line, folder / str(datasets))
    print_table(["job", "seconds", "host MiB"], rows)
    # A parabola is only near the band-limited peak that we find.
    with h5py.File(folder / "runs/4.h5") as file:
        for column in ("dx", "dy", "score"):
            np.testing.assert_allclose(file["scan7/peaks"][column], file["scan7/peer"][column], atol=0.1)


if __name__ == "__main__":
    peer(Path(sys.argv[1]), "".join(sys.argv[2:]))
