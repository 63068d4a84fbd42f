#!/usr/bin/env python3
"""Measures the everyday operations on this machine's GPU: against its copy rate or, with an FFT, PyTorch.

PyTorch is given its filters, rings and CTF parameters on the GPU beforehand, and its better chunk size.
"""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

import torch
from measure import PROGRAMS, measure, print_table
from torch import Tensor
from torch.fft import fftfreq, irfft2, rfft2, rfftfreq
from torch_baseline import best_rate

PIXELS = 16384 * 128 * 128
# How often each must read or write an image, at the least.
PASSES = {
    **dict.fromkeys(["normalise", "normalise_background", "mask", "plus_number", "times_image"], 2),
    **dict.fromkeys(["statistics", "sum", "mean", "variance", "radial_profile"], 1),
}


def fourier_peers(box: int, count: int) -> dict[str, Callable[[Tensor], Tensor]]:
    size = (box, box)
    x, y = rfftfreq(box, device="cuda"), fftfreq(box, device="cuda")[:, None]
    square = x * x + y * y
    lowpass = torch.sigmoid(60 * (0.19 - square.sqrt()))
    ramp = torch.exp(-2j * math.pi * (0.37 * x - 1.2 * y))
    rings = (square.sqrt() * box).round().long().clamp(max=box // 2 + 1).flatten()
    ring_sizes = torch.bincount(rings)
    shifts = torch.rand(count, 2, 1, 1, device="cuda")
    defoci = 300 + 100 * torch.rand(count, 4, device="cuda")
    powers = torch.stack([*torch.broadcast_tensors(x * x, x * y, y * y), square * square]).flatten(1)

    def ring_sums(values: Tensor) -> Tensor:
        return values.new_zeros(len(values), box // 2 + 2).index_add_(1, rings, values.flatten(1))

    def power(spectra: Tensor) -> Tensor:
        return spectra.abs().square_()

    def whiten(images: Tensor) -> Tensor:
        spectra = rfft2(images)
        gains = (ring_sums(power(spectra)) / ring_sizes).rsqrt_()
        return irfft2(spectra.mul_(gains[:, rings].view(spectra.shape)), s=size)

    def crop(images: Tensor) -> Tensor:
        half = box // 2
        spectra = rfft2(images)[..., : half // 2 + 1]
        kept = torch.cat([spectra[:, : (half + 1) // 2], spectra[:, -(half // 2) :]], 1)
        return irfft2(kept, s=(half, half))

    def shift_each(images: Tensor) -> Tensor:
        by = shifts[: len(images)] * (-2j * math.pi)
        return irfft2(rfft2(images).mul_((by[:, 0] * x).exp()).mul_((by[:, 1] * y).exp()), s=size)

    def ctf(images: Tensor) -> Tensor:
        return (defoci[: len(images)] @ powers).add_(0.1).sin_().view(len(images), *square.shape)

    other = rfft2(torch.randn(1, box, box, device="cuda")).conj().resolve_conj()

    def frc(images: Tensor) -> Tensor:
        spectra = rfft2(images)
        return (
            ring_sums((spectra * other).real) * (ring_sums(power(spectra)) * ring_sums(power(other))).rsqrt_()
        )

    return {
        "lowpass": lambda images: irfft2(rfft2(images).mul_(lowpass), s=size),
        "whiten": whiten,
        "bin": crop,
        "shift": lambda images: irfft2(rfft2(images).mul_(ramp), s=size),
        "shift_each": shift_each,
        "ctf_flip": lambda images: irfft2(rfft2(images).mul_(ctf(images).sign_()), s=size),
        "ctf_multiply": lambda images: irfft2(rfft2(images).mul_(ctf(images)), s=size),
        "frc": frc,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("boxes", nargs="*", type=int, default=[64, 75, 128, 200, 256, 448, 4096])
    parser.add_argument("--imgcache", type=Path, default=PROGRAMS / "imgcache")
    arguments = parser.parse_args()
    boxes = ",".join(map(str, arguments.boxes))
    ours = measure(arguments.imgcache, "bench", "--device=cuda", f"--box={boxes}", "--workload=operations")

    source = torch.randn(1, PIXELS, device="cuda")
    target = torch.empty_like(source)
    # A kernel copies faster than cudaMemcpy on some cards.
    copies: list[Callable[[Tensor], Tensor]] = [target.copy_, lambda pixels: torch.neg(pixels, out=target)]
    copy_rate = 8 * PIXELS * max(best_rate(copy, source, [1]) for copy in copies)
    print(f"{torch.cuda.get_device_name()} copies {copy_rate / 1e9:.0f} GB/s, read and written.\n")
    shares = {
        name: [f"{ours[name, box] * passes * 4 * box * box / copy_rate:.0%}" for box in arguments.boxes]
        for name, passes in PASSES.items()
    }
    ratios: dict[str, list[str]] = {}
    for box in arguments.boxes:
        count = PIXELS // box**2
        images = source[0, : count * box * box].view(count, box, box)
        for name, peer in fourier_peers(box, count).items():
            rate = best_rate(peer, images, [max(count // 64, 1), count // 4])
            ratios.setdefault(name, []).append(f"{ours[name, box] / rate:.2f}")
    for title, rows in {"of the copy rate": shares, "times PyTorch": ratios}.items():
        print_table([title, *map(str, arguments.boxes)], ([f"`{name}`", *row] for name, row in rows.items()))


if __name__ == "__main__":
    main()
