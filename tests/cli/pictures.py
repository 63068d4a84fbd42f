"""Reads PNG files and contact sheets, with code that shares nothing with the command."""

import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np


def decode_png(data):
    """Rows of RGB, of a PNG with a palette and no filters."""
    assert data.startswith(b"\x89PNG\r\n\x1a\n")
    chunks: dict[bytes, bytes] = {}
    at = 8
    while at < len(data):
        end = at + 8 + int.from_bytes(data[at : at + 4], "big")
        assert zlib.crc32(data[at + 4 : end]) == int.from_bytes(data[end : end + 4], "big")
        name = data[at + 4 : at + 8]
        chunks[name] = chunks.get(name, b"") + data[at + 8 : end]
        at = end + 4
    assert name == b"IEND"
    width, height, *kind = struct.unpack(">IIBB", chunks[b"IHDR"][:10])
    assert kind == [8, 3]
    rows = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), "u1").reshape(height, width + 1)
    assert not rows[:, 0].any()
    return np.frombuffer(chunks[b"PLTE"], "u1").reshape(-1, 3)[rows[:, 1:]].astype(int)


def runs(mask):
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(first, last) for first, last in edges.reshape(-1, 2)]


def is_grey(pixels):
    return (pixels[..., 0] == pixels[..., 1]) & (pixels[..., 1] == pixels[..., 2])


def is_red(pixels):
    return pixels[..., 0] > pixels[..., 2]


@dataclass
class Tile:
    pixels: np.ndarray
    label: list[bytes]
    count: list[bytes]
    framed: bool

    @property
    def grey(self):
        return self.pixels[..., 0]


def letters(ink):
    return [ink[:, columns].tobytes() for columns in runs(ink.any(axis=0))]


def read_sheet(path):
    """The tiles in reading order. Their labels are lists of letters' dots."""
    sheet = decode_png(Path(path).read_bytes())
    pictured = is_grey(sheet) | is_red(sheet)
    tiles = []
    for rows in runs(pictured.any(axis=1)):
        places = runs(pictured[rows.start])
        for columns, end in zip(places, [*(place.start for place in places[1:]), None], strict=True):
            red = sheet[rows.stop + 2 : rows.stop + 24, columns.start : end, 0]
            label, count = letters(red > 150), letters((red > 50) & (red < 150))
            framed = (sheet[rows.start - 1, columns] != sheet[0, 0]).all()
            tiles.append(Tile(sheet[rows, columns], label, count, framed))
    return tiles


def likeness(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]
