#!/usr/bin/env python3
"""Makes the files of movies.py, with PyTorch on a GPU and Pillow. A run of 20 is 20 links to one movie."""

import argparse
import io
import multiprocessing
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from measure import HERE
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin

sys.path.append(str(HERE.parent / "tests/cli"))
from eer_files import eer_pages, random_electrons, write_pages

Page = tuple[list[bytes], dict[int, object]]
density: NDArray[np.float32]  # for the workers, which are forked


def specimen(ny: int, nx: int, pixel_size: float = 1) -> torch.Tensor:
    """The spectrum of ice at a defocus of 1.2 micrometres, with a contrast of 4%."""
    square = (torch.fft.fftfreq(ny)[:, None] ** 2 + torch.fft.rfftfreq(nx) ** 2) / pixel_size**2
    transfer = torch.sin(torch.pi * square * (0.0197 * 12000 - 103 * square) + 0.1) / (1 + 200 * square)
    spectrum = torch.fft.rfft2(torch.randn(ny, nx)) * transfer
    scaled: torch.Tensor = spectrum * 0.04 / torch.fft.irfft2(spectrum, (ny, nx)).std()
    return scaled


def frames(count: int, ny: int, nx: int, counts: float, gain: torch.Tensor) -> Iterator[NDArray[np.uint8]]:
    spectrum = specimen(ny, nx)
    for time in np.linspace(0, 1, count):
        turns = torch.fft.fftfreq(ny)[:, None] * 9 * time + torch.fft.rfftfreq(nx) * 6 * time**0.5
        scene = torch.fft.irfft2(spectrum * torch.exp(-2j * torch.pi * turns), (ny, nx))
        yield torch.poisson(counts * (1 + scene) / gain).byte().cpu().numpy()


def write_mrc(path: Path, images: Iterable[NDArray[np.generic]]) -> None:
    with path.open("wb") as file:
        file.seek(1024)
        for count, image in enumerate(images, 1):  # noqa: B007
            file.write(image.tobytes())
        header = np.zeros(256, "<i4")
        header[:3] = header[7:10] = image.shape[1], image.shape[0], count
        header[3], header[16:19], header[52] = 2 * (image.itemsize == 4), (1, 2, 3), 0x2050414D
        file.seek(0)
        file.write(header.tobytes())


def lzw_page(frame: NDArray[np.uint8]) -> Page:
    """With strips of two rows, as SerialEM writes them."""
    file = io.BytesIO()
    Image.fromarray(frame[::-1]).save(file, "TIFF", compression="tiff_lzw", strip_size=8192)
    data = file.getvalue()
    tags = TiffImagePlugin.TiffImageFile(io.BytesIO(data)).tag_v2
    strips = [data[start : start + length] for start, length in zip(tags[273], tags[279], strict=True)]
    return strips, {tag: ("I", int(np.ravel(tags[tag])[0])) for tag in (256, 257, 258, 259, 262, 278)}


def eer_part(part: int) -> list[Page]:
    rng, moved = np.random.default_rng(part), np.roll(density, (part // 8, part // 12), (0, 1))
    return list(eer_pages(moved.shape, (random_electrons(rng, moved.shape, moved) for _ in range(10))))


def make_movies(folder: Path) -> None:
    global density
    gain = 1 + 0.03 * torch.randn(3838, 3710)
    write_mrc(folder / "gain.mrc", [gain.cpu().numpy()])
    movie = list(frames(24, 3838, 3710, 1.3, gain))
    write_mrc(folder / "0.mrc", movie)
    density = (0.04 * (1 + torch.fft.irfft2(specimen(4096, 4096)))).cpu().numpy()
    with multiprocessing.get_context("fork").Pool() as pool:
        write_pages(folder / "0.tif", pool.map(lzw_page, movie))
        write_pages(folder / "0.eer", (page for part in pool.imap(eer_part, range(100)) for page in part))
    for extension in "mrc", "tif", "eer":
        for number in range(20):
            os.link(folder / f"0.{extension}", folder / f"m{number}.{extension}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    torch.set_default_device("cuda")
    make_movies(folder)
    write_mrc(folder / "large.mrc", frames(60, 8184, 11520, 0.2, torch.ones(1)))
    write_mrc(folder / "lapse.mrcs", frames(5000, 512, 512, 100, torch.ones(1)))
    os.sync()


if __name__ == "__main__":
    main()
