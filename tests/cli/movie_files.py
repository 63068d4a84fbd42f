"""Small movies and micrographs with a known truth, and RELION's files about them."""

import struct
from pathlib import Path

import numpy as np
from eer_files import write_pages
from support import write_mrc, write_star

PIXEL_SIZE = 2.0
OPTICS = "--voltage 300 --cs 2.7 --amplitude-contrast 0.1"


def path_of(frames, seed=0):
    """How far the specimen has moved in each frame, as x + iy."""
    ahead = np.exp(2j * np.pi * (0.1 + 0.27 * seed))
    time = np.linspace(0, 1, frames)
    return ahead * (3 * (1 - np.exp(-3 * time)) + 2j * time**2)


def specimen(shape, moved=0j, seed=0):
    """Its contrast. It is made of waves, so it can be moved exactly, and by another amount at each pixel."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape)
    waves = rng.uniform(0.03, 0.2, 60) * np.exp(2j * np.pi * rng.random(60))
    place = (x + 1j * y - moved).conj()
    return sum(np.cos(2 * np.pi * ((wave * place).real + rng.random())) for wave in waves) / 30


def camera_gain(shape, seed=0):
    return np.exp(np.random.default_rng(seed + 100).normal(0, 0.15, shape)).astype("f4")


def movie(shape=(96, 128), frames=6, seed=0, gain=1, bend=0):
    """Counts, which `gain` puts right. `bend` is added to the last frame's movement."""
    steps = zip(path_of(frames, seed), np.linspace(0, 1, frames), strict=True)
    light = np.array([1 + specimen(shape, moved + bend * time, seed) for moved, time in steps])
    return np.random.default_rng(seed).poisson(25 * light.clip(0) / gain).astype("u1")


def likeness(image, expected, margin=8):
    inner = np.s_[margin:-margin, margin:-margin]
    return np.corrcoef(np.squeeze(image)[inner].ravel(), expected[inner].ravel())[0, 1]


def write_tiff(path, pages, description=b""):
    """Of bytes or floats, with the first row on top."""
    tags = {256: ("I", pages.shape[2]), 257: ("I", pages.shape[1]), 278: ("I", pages.shape[1])}
    tags |= {258: ("H", 8 * pages.itemsize), 259: ("H", 1), 262: ("H", 1)}
    tags |= {339: ("H", 3 if pages.dtype.kind == "f" else 1)} | ({270: description} if description else {})
    write_pages(path, (([page.tobytes()], tags) for page in pages), big=False)


def mrc_pixel_size(path):
    header = Path(path).read_bytes()[:44]
    return struct.unpack_from("<f", header, 40)[0] / struct.unpack_from("<i", header, 28)[0]


def read_trajectory(path):
    """The values of data_general, and each loop as an array, by their names."""
    found: dict = {}
    for line in Path(path).read_text().splitlines():
        word, _, rest = line.strip().partition(" ")
        if word.startswith("data_"):
            rows = found[word[5:]] = []
        elif word.startswith("_rln") and not rest.strip().startswith("#"):
            found[word[4:]] = rest.strip().strip('"')
        elif word and word[0] not in "#_l":
            rows.append([float(each) for each in line.split()])
    return {name: np.array(value) if isinstance(value, list) else value for name, value in found.items()}


def movement(trajectory, x=0.0, y=0.0):
    """What RELION takes for each frame's movement, at a place from -0.5 to 0.5, as x + iy."""
    frames, *shifts = trajectory["global_shift"].T
    z = frames - int(trajectory["MicrographStartFrame"])
    if trajectory["MotionModelVersion"] == "1":
        model = trajectory["local_motion_model"][:, 1].reshape(2, 6, 3)
        shifts += np.einsum("asp,s,pf->af", model, [1, x, x * x, y, y * y, x * y], [z, z**2, z**3])
    return -(shifts[0] + 1j * shifts[1])


def micrograph(
    defocus, astigmatism=0, angle=0, phase=0, pixel_size=PIXEL_SIZE, voltage=300, size=384, seed=0
):
    """Ice under a CTF, with a Cs of 2.7 mm and an amplitude contrast of 0.1, plus noise."""
    rng = np.random.default_rng(seed)
    k = np.fft.rfftfreq(size, pixel_size) + 1j * np.fft.fftfreq(size, pixel_size)[:, None]
    wavelength = 12.2643 / np.sqrt(voltage * 1e3 * (1 + 0.978466e-3 * voltage))
    along = defocus + astigmatism / 2 * np.cos(2 * (np.angle(k) - np.radians(angle)))
    chi = np.pi * wavelength * abs(k) ** 2 * (along - 2.7e7 / 2 * (wavelength * abs(k)) ** 2)
    ice = np.fft.rfft2(rng.normal(size=(size, size))) * np.sin(chi + np.radians(phase) + np.arcsin(0.1))
    return (2 * np.fft.irfft2(ice) + rng.normal(size=(size, size))).astype("f4")


if __name__ == "__main__":  # the manual's inputs
    Path("Movies").mkdir()
    write_mrc("gain.mrc", camera_gain((96, 128))[None])
    write_mrc("Movies/a.mrc", movie(gain=camera_gain((96, 128))), PIXEL_SIZE)
    write_star("movies.star", movies={"MicrographMovieName": ["Movies/a.mrc"]})
