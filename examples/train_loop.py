#!/usr/bin/env python3
"""Trains a small denoiser on shuffled batches of a stack, which stays on the GPU after the first epoch.

Usage: train_loop.py PARTICLES [EPOCHS]
"""

import sys

import torch
from torch import nn

import imgcache


def main(path: str, epochs: str = "5") -> None:
    particles = imgcache.open_stack(path)
    torch.manual_seed(1)
    model = nn.Sequential(nn.Conv2d(1, 16, 5, padding=2), nn.ReLU(), nn.Conv2d(16, 1, 5, padding=2))
    model.to(particles.cache.device)
    optimiser = torch.optim.Adam(model.parameters(), lr=3e-3)

    for epoch in range(int(epochs)):
        losses = []
        for batch in particles.batches(128, shuffle=True, seed=epoch):
            # One kernel has gathered the batch on the device, and PyTorch takes that memory as it is.
            images = nn.functional.instance_norm(torch.from_dlpack(batch)[:, None])
            loss = nn.functional.mse_loss(model(images + torch.randn_like(images)), images)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.detach())
        read = particles.cache.counters()["bytes_read"]
        print(f"epoch {epoch}: loss {torch.stack(losses).mean():.4f}, {read} bytes read so far")


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
