#!/usr/bin/env python3
"""Times the standard search with a 3D map, and counts how many of the exact search's picks the screen keeps.

The micrograph has 4096 x 4096 pixels of 1.06 angstroms, and is crowded with a molecule whose scores lie about
the threshold. The molecule is octahedral, so that the exact search takes a GPU a minute and not half an hour.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np
from measure import PROGRAMS, print_table, time_command
from numpy.typing import NDArray

Floats = NDArray[np.float64]
PIXEL, SIDE, BOX, DEFOCUS = 1.06, 4096, 256, 12000
OPTICS = "OpticsGroup MicrographPixelSize Voltage SphericalAberration AmplitudeContrast"


def molecule(random: np.random.Generator) -> Floats:
    """Atoms in clumps of a helix's size, in a shell of 170 angstroms."""
    directions = random.normal(size=(40, 3))
    clumps = directions / np.linalg.norm(directions, axis=1)[:, None] * random.uniform(35, 78, (40, 1))
    unit = clumps.repeat(30, 0) + random.normal(0, 2.5, (1200, 3))
    turns = [
        np.eye(3)[list(order)] * signs
        for order in itertools.permutations(range(3))
        for signs in itertools.product([1, -1], repeat=3)
    ]
    return np.concatenate([unit @ turn for turn in turns if np.linalg.det(turn) > 0])


def drawn(atoms: Floats, defocus: float | None = None) -> Floats:
    """A map or a view with a B factor of 80, through the CTF if there is a defocus."""
    rank = atoms.shape[1]
    edges = (np.arange(BOX + 1) - BOX // 2 - 0.5) * PIXEL
    counts, _ = np.histogramdd(atoms[:, ::-1], [edges] * rank)
    axes = [np.fft.fftfreq(BOX, PIXEL)] * (rank - 1) + [np.fft.rfftfreq(BOX, PIXEL)]
    square = sum(k * k for k in np.meshgrid(*axes, indexing="ij", sparse=True))
    gain = np.exp(-20 * square) * (1 - 0.8 * np.exp(-50 * square))  # less the water that it displaces
    if defocus is not None:
        wavelength = 0.019687
        gain = gain * np.sin(
            np.pi * wavelength * square * (defocus - 1.35e7 * wavelength**2 * square) + 0.1002
        )
    return np.fft.irfftn(np.fft.rfftn(counts) * gain, counts.shape, range(rank))


def write_mrc(path: Path, pixels: Floats) -> None:
    sides = [*pixels.shape[::-1], 1][:3]
    header = np.zeros(256, "<i4")
    header[[0, 1, 2, 3, 7, 8, 9, 16, 17, 18, 22]] = *sides, 2, *sides, 1, 2, 3, pixels.ndim == 3
    header.view("<f4")[10:16] = *np.multiply(sides, PIXEL), 90, 90, 90
    header[52:54] = np.frombuffer(b"MAP DD\0\0", "<i4")
    path.write_bytes(header.tobytes() + pixels.astype("<f4").tobytes())


def make(folder: Path) -> int:
    random = np.random.default_rng(1)
    atoms, image = molecule(random), random.normal(size=(SIDE, SIDE))
    corners = list(itertools.product(range(0, SIDE - BOX, 150), repeat=2))
    for x, y in corners:
        turn, _ = np.linalg.qr(random.normal(size=(3, 3)))
        view = drawn(atoms @ turn[:, :2] + random.uniform(-8, 8, 2), DEFOCUS + random.uniform(-1200, 1200))
        image[y : y + BOX, x : x + BOX] -= 8.5 * view / np.linalg.norm(view)
    write_mrc(folder / "map.mrc", drawn(atoms))
    write_mrc(folder / "field.mrc", image)
    tables = [
        ("optics", OPTICS, f"1 {PIXEL} 300 2.7 0.1"),
        (
            "micrographs",
            "MicrographName OpticsGroup DefocusU DefocusV DefocusAngle",
            f"field.mrc 1 {DEFOCUS} {DEFOCUS} 0",
        ),
    ]
    with (folder / "field.star").open("w") as star:
        for name, columns, row in tables:
            print(
                f"data_{name}",
                "loop_",
                *(f"_rln{column}" for column in columns.split()),
                row,
                sep="\n",
                file=star,
            )
    return len(corners)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--imgcache", type=Path, default=PROGRAMS / "imgcache")
    parser.add_argument(
        "--whole", action="store_true", help="also searches all 20.7 million, with no symmetry"
    )
    arguments = parser.parse_args()
    searches = ["--symmetry O --exact", "--symmetry O"] + ["--symmetry C1"] * arguments.whole
    with tempfile.TemporaryDirectory() as temporary:
        folder, rows, places = Path(temporary), [], []
        print(make(folder), "molecules")
        for flags in searches:
            line = f"match field.star map.mrc -o picks.csv --defocus-range 1200 --device cuda {flags}"
            seconds, _ = time_command(arguments.imgcache.resolve(), line, folder)
            places.append(
                np.loadtxt(folder / "picks.csv", delimiter=",", skiprows=1, usecols=(1, 2), ndmin=2)
            )
            kept = np.linalg.norm(places[0][:, None] - places[-1], axis=2).min(1) < 4
            rows.append([f"`{flags}`", seconds, len(places[-1]), f"{kept.mean():.3f}"])
    print_table(["search", "seconds", "picks", "share of the first's"], rows)


if __name__ == "__main__":
    main()
