#!/usr/bin/env python3
"""An alignment loop of your own. The particles are prepared once, and stay on the device.

Usage: alignment_loop.py PARTICLES.star OUT.star [REFERENCES]
"""

import sys

import numpy as np

import imgcache


def prepare(batch: imgcache.Stack) -> imgcache.Stack:
    flipped = imgcache.apply_ctf(batch, "flip")
    return imgcache.mask(imgcache.normalise(imgcache.bin(flipped, 2)))


def main(particles_path: str, output_path: str, references_path: str | None = None) -> None:
    table = imgcache.read_table(particles_path)
    particles = imgcache.map_batches(imgcache.open_stack(table), prepare)

    if references_path:
        references = imgcache.open_stack(references_path)
    else:
        references = imgcache.Stack([imgcache.mean(particles[:3])])
    for _ in range(4):
        poses = imgcache.align(particles, references, mirror=False)  # STAR cannot hold a mirror
        references = imgcache.average(particles, poses, len(references))

    # The particles' pixel size scales the origins back to those of the table's own images.
    imgcache.write_table(table.with_poses(poses, particles), output_path)

    # The averages of two halves of the largest class.
    classes = poses["reference"]
    members = np.flatnonzero(classes == np.bincount(classes[classes >= 0]).argmax())
    halves = [imgcache.mean(imgcache.transform(particles[members[i::2]], poses)) for i in (0, 1)]
    curve = imgcache.frc(*halves)
    for ring, value in enumerate(np.asarray(curve)):
        print(f"ring {ring:3d}  FRC {value:6.3f}")
    print(f"resolution: {imgcache.resolution(curve):.1f} A")
    print(f"downloaded: {particles.cache.counters()['bytes_downloaded']} bytes")


if __name__ == "__main__":
    if not 3 <= len(sys.argv) <= 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
