"""Runs the command, and reads and writes its files with code that shares nothing with it."""

import csv
import json
import os
import re
import subprocess
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("IMGCACHE_BIN", ROOT / "build/bin/imgcache")).resolve()
SHARED = Path(os.environ.get("IMGCACHE_SHARED", ROOT.parent / "shared")).resolve()
MRC_MODES = {0: "i1", 1: "<i2", 2: "<f4", 6: "<u2", 12: "<f2"}


def command(line, *more, device="cpu"):
    """The words of `line`, then `more`, which may hold spaces."""
    return [str(BINARY), *line.split(), *map(str, more), *(["--device", device] if device else [])]


def run(line, *more, device="cpu", status=0, **options):
    result = subprocess.run(
        command(line, *more, device=device), capture_output=True, text=True, timeout=600, **options
    )
    assert result.returncode == status, result.stderr
    return result


def subcommands():
    listed = run("--help", device=None).stdout.lower().partition("subcommands:")[2].partition("example:")[0]
    return re.findall(r"^  (\w+) ", listed, re.MULTILINE)


def folder_contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def fail(line, *words, status=1, device="cpu", **options):
    """The command must fail with one line that has all `words`, and change no file."""
    before = folder_contents()
    result = run(line, device=device, status=status, **options)
    *earlier, error = result.stderr.splitlines()
    assert all(text.startswith("device: ") for text in earlier), result.stderr
    assert error.startswith("imgcache: ")
    for word in words:
        assert word in error
    assert result.stdout == ""
    assert folder_contents() == before
    return result


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("f4")


def smooth(count, ny, nx, radius):
    """Blurred noise, which fades out towards that distance from the centre."""
    blur = np.exp(-40 * (np.fft.fftfreq(ny, 1)[:, None] ** 2 + np.fft.rfftfreq(nx, 1) ** 2))
    y, x = np.ogrid[:ny, :nx]
    mask = np.clip((radius - np.hypot(x - nx // 2, y - ny // 2)) / 4, 0, 1)
    return (mask * np.fft.irfft2(np.fft.rfft2(noise(count, ny, nx, seed=5)) * blur, (ny, nx))).astype("f4")


def write_mrc(path, images, pixel_size=0.0):
    nz, ny, nx = images.shape
    header = np.zeros(256, "<i4")
    header[[0, 1, 2, 3, 7, 8, 9, 16, 17, 18, 27]] = nx, ny, nz, 2, nx, ny, 1, 1, 2, 3, 20140
    header.view("<f4")[10:16] = nx * pixel_size, ny * pixel_size, pixel_size, 90, 90, 90
    header[52:54] = np.frombuffer(b"MAP DD\0\0", "<i4")
    Path(path).write_bytes(header.tobytes() + images.astype("<f4").tobytes())


def read_mrc(path):
    """The sections as they are stored."""
    header = np.fromfile(path, "<i4", 256)
    nx, ny, nz, mode = header[:4]
    return np.fromfile(path, MRC_MODES[mode], nx * ny * nz, offset=1024 + header[23]).reshape(nz, ny, nx)


def write_eman(path, images, numbers=None):
    """Each image's header has its number as "source_n"."""
    numbers = numbers or range(len(images))
    with h5py.File(path, "w") as file:
        stack = file.create_group("MDF/images")
        stack.attrs["imageid_max"] = np.array([max(numbers)], "i4")
        for number, image in zip(numbers, images, strict=True):
            group = stack.create_group(str(number))
            group["image"] = image.astype("f4")
            sizes = dict(zip(("nx", "ny", "nz"), (*image.shape[::-1], 1, 1), strict=False))
            for key, value in {**sizes, "source_n": number}.items():
                group.attrs[f"EMAN.{key}"] = np.array([value], "i4")


def read_eman(path):
    """The images and their headers."""
    with h5py.File(path) as file:
        stack = file["MDF/images"]
        groups = [stack[number] for number in sorted(stack, key=int)]
        headers = [{key.removeprefix("EMAN."): value for key, value in g.attrs.items()} for g in groups]
        return np.array([group["image"][()] for group in groups]), headers


def read_images(path):
    suffix = Path(path).suffix
    if suffix == ".hdf":
        return read_eman(path)[0]
    if suffix in (".h5", ".hdf5"):
        with h5py.File(path) as file:
            return file["images"][()]
    return read_mrc(path)


def read_table(path):
    """Columns by name: numbers, with NaN for an empty cell, but for those of words."""
    with Path(path).open(newline="") as file:
        names, *rows = csv.reader(file)
    return {
        name: list(cells)
        if name in ("status", "file", "tiff_rows", "unit", "micrograph")
        else np.array([float(cell or "nan") for cell in cells])
        for name, cells in zip(names, zip(*rows, strict=True), strict=True)
    }


def lines_without_files(path):
    """A table's lines, less the four columns that name each row's file."""
    return [line.rsplit(",", 4)[0] for line in Path(path).read_text().splitlines()]


def write_star(path, **tables):
    """Each table is its columns by name, without the "rln"."""
    lines = []
    for name, columns in tables.items():
        lines += ["# version 30001", f"data_{name}", "loop_"]
        lines += [f"_rln{label} #{number}" for number, label in enumerate(columns, 1)]
        lines += [" ".join(map(str, row)) for row in zip(*columns.values(), strict=True)] + [""]
    Path(path).write_text("\n".join(lines))


def read_star(path):
    """The tables as write_star() takes them, with numbers as arrays."""
    tables: dict[str, dict] = {}
    for line in Path(path).read_text().splitlines():
        words = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', line)]
        if not words or words[0].startswith(("#", "loop_")):
            continue
        if words[0].startswith("data_"):
            table = tables[words[0].removeprefix("data_")] = {}
        elif words[0].startswith("_"):
            table[words[0].removeprefix("_rln")] = [word for word in words[1:] if not word.startswith("#")]
        else:
            for column, word in zip(table.values(), words, strict=True):
                column.append(word)
    return {name: {label: as_numbers(cells) for label, cells in t.items()} for name, t in tables.items()}


def as_numbers(cells):
    try:
        return np.array(cells, float)
    except ValueError:
        return cells


def read_lst(path):
    """The number, the file and the JSON of each record, which must have the stated length."""
    mark, _, length, *records = Path(path).read_bytes().splitlines(keepends=True)
    assert mark == b"#LSX\n"
    assert all(len(record) == int(length[1:]) for record in records)
    fields = [[*record.decode().strip().split("\t"), "{}"] for record in records]
    return [(int(number), file, json.loads(text)) for number, file, text, *_ in fields]


def read_json(path):
    return json.loads(Path(path).read_text())


def assert_close(found, expected, tolerance=2e-5):
    """Equal to a share of the largest value. Axes of length 1 do not count."""
    found, expected = np.squeeze(found), np.squeeze(expected)
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() <= tolerance * np.abs(expected).max()


def angle_between(a, b):
    return np.abs((a - b + 180) % 360 - 180)


def offsets(poses):
    """Each particle's offset from the box centre, as x + iy."""
    return -(poses["tx"] + 1j * poses["ty"]) * np.exp(1j * np.radians(poses["alpha"]))


def right_poses(truth, found):
    return (
        (found["reference"] == truth["reference"])
        & (found["mirror"] == truth["mirror"])
        & (angle_between(found["alpha"], truth["alpha"]) <= 5)
        & (np.abs(offsets(found) - offsets(truth)) <= 1.5)
    )
