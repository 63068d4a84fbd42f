"""Writes EER movies, with code that shares nothing with the reader.

    rng = np.random.default_rng(0)
    write_eer("movie.eer", (4096, 4096), (random_electrons(rng, (4096, 4096), 0.03) for _ in range(1000)))

A frame is the increasing numbers of the pixels that were hit, and each electron's x and y within its pixel.
"""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Code:
    compression: int = 65001
    run_bits: int = 7
    x_bits: int = 2
    y_bits: int = 2
    fixed_length: bool = False
    """The longest run has sub-pixel bits too, as RELION reads compression 65000."""


USUAL = Code()


def random_electrons(rng, shape, density, code=USUAL):
    """`density` is the chance of a hit, for all pixels or as an image."""
    size, most = shape[0] * shape[1], np.max(density)
    pixels = np.cumsum(rng.geometric(most, int(size * most + 8 * (size * most) ** 0.5) + 8)) - 1
    pixels = pixels[pixels < size]
    if np.ndim(density) > 0:
        pixels = pixels[rng.random(len(pixels)) * most < density.ravel()[pixels]]
    return pixels, *(rng.integers(1 << bits, size=len(pixels)) for bits in (code.x_bits, code.y_bits))


def summed(frames, shape, upsampling=1, code=USUAL):
    """The image that the frames make together."""
    image = np.zeros((shape[0] * upsampling, shape[1] * upsampling), "u2")
    for pixels, x, y in frames:
        rows = pixels // shape[1] * upsampling + (y * upsampling >> code.y_bits)
        image[rows, pixels % shape[1] * upsampling + (x * upsampling >> code.x_bits)] += 1
    return image


def encode(frame, size, code=USUAL):
    """The stream of `size` pixels."""
    pixels, x, y = frame
    longest, bits = (1 << code.run_bits) - 1, code.run_bits + code.x_bits + code.y_bits
    skips, runs = np.divmod(np.diff(pixels, prepend=-1, append=size) - 1, longest)
    signed = (x ^ 1 << code.x_bits >> 1) | (y ^ 1 << code.y_bits >> 1) << code.x_bits
    runs[:-1] |= signed << code.run_bits
    places = np.cumsum(skips + 1) - 1
    values = np.full(places[-1] + 1, longest)
    lengths = np.full(len(values), bits if code.fixed_length else code.run_bits)
    values[places], lengths[places] = runs, bits
    starts = np.cumsum(lengths) - lengths
    # No two codes share a bit, so adding them joins them.
    wide = np.bincount(starts >> 5, values << (starts & 31)).astype("u8")
    words = np.append(wide.astype("<u4"), np.zeros(1, "<u4"))
    words[1:] |= (wide >> np.uint64(32)).astype("<u4")
    return words.tobytes()[: (starts[-1] + bits + 15) // 16 * 2]


def strips_of(frame, shape, code, rows, apart):
    """Each strip is a stream of its own if they are `apart`, and otherwise a cut from the frame's."""
    ny, nx = shape
    if not apart:
        stream, count = encode(frame, ny * nx, code), -(-ny // rows)
        return [stream[len(stream) * n // count : len(stream) * (n + 1) // count] for n in range(count)]
    strips = []
    for first in range(0, ny * nx, rows * nx):
        size = min(rows * nx, ny * nx - first)
        pixels, x, y = (each[slice(*np.searchsorted(frame[0], [first, first + size]))] for each in frame)
        strips.append(encode((pixels - first, x, y), size, code))
    return strips


def write_pages(path, pages, big=True):
    """A page is its strips and its tags. A tag is bytes, or a letter of `struct` and the numbers."""
    word, size = ("Q", 8) if big else ("I", 4)
    with Path(path).open("wb") as file:
        file.write(b"II+\0\x08\0\0\0" if big else b"II*\0")
        link = file.tell()
        file.write(bytes(size))

        def put(data):
            file.write(bytes(file.tell() % 2))
            return file.tell() + file.write(data) - len(data)

        for strips, tags in pages:
            places = {273: (word, *map(put, strips)), 279: (word, *map(len, strips))}
            entries = struct.pack("<Q" if big else "<H", len(places | tags))
            for tag, value in sorted((places | tags).items()):
                kind, count, data = 7, len(value), value
                if not isinstance(value, bytes):
                    kind, count = {"H": 3, "I": 4, "Q": 16}[value[0]], len(value) - 1
                    data = struct.pack(f"<{count}{value[0]}", *value[1:])
                held = data.ljust(size, b"\0") if len(data) <= size else struct.pack(f"<{word}", put(data))
                entries += struct.pack(f"<HH{word}", tag, kind, count) + held
            directory = put(entries + bytes(size))
            file.seek(link)
            file.write(struct.pack(f"<{word}", directory))
            link = file.seek(0, 2) - size


def eer_pages(shape, frames, code=USUAL, *, rows=None, apart=False, pixel_size=None, with_sum=False):
    """`pixel_size` is in angstroms. `with_sum` puts an ordinary page first, as a Falcon can."""
    ny, nx = shape
    common = {256: ("I", nx), 257: ("I", ny), 262: ("H", 1)}
    metadata = {}
    if pixel_size:
        item = f'<item name="sensorPixelSize.width" unit="m">{pixel_size * 1e-10:.6e}</item>'
        metadata = {65001: f'<metadata><item name="exposureTime">2</item>{item}</metadata>\0'.encode()}
    if with_sum:
        yield [bytes(2 * ny * nx)], common | metadata | {258: ("H", 16), 259: ("H", 1), 278: ("I", ny)}
        metadata = {}
    tags = common | {259: ("H", code.compression), 278: ("I", rows or ny)}
    if code.compression == 65002:
        tags |= {65007: ("H", code.run_bits), 65008: ("H", code.x_bits), 65009: ("H", code.y_bits)}
    for frame in frames:
        yield strips_of(frame, shape, code, rows or ny, apart), tags | metadata
        metadata = {}


def write_eer(path, shape, frames, code=USUAL, *, big=True, **options):
    """The options are those of eer_pages()."""
    write_pages(path, eer_pages(shape, frames, code, **options), big)
