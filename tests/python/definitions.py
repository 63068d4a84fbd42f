"""The definitions of docs/operations.md in float64, for one image, sharing no code with the library."""

import numpy as np
from numpy.testing import assert_allclose

SHAPES = [(37,), (24, 32), (21, 33), (30, 17), (7, 10, 9)]


def assert_agrees(found, expected):
    """To 1e-5 of the largest value."""
    assert np.shape(np.asarray(found)) == np.shape(expected)
    assert_allclose(found, expected, rtol=0, atol=1e-5 * np.abs(expected).max())


def noise(*shape, seed=1):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def smooth(t):
    t = np.clip(t, 0, 1)
    return t * t * (3 - 2 * t)


def radii(shape):
    return np.sqrt(sum(each**2 for each in np.ix_(*(np.arange(n) - n // 2 for n in shape))))


def frequencies(shape):
    """Along each axis, in cycles a pixel."""
    return np.ix_(*(((np.arange(n) + n // 2) % n - n // 2) / n for n in shape))


def frequency(shape):
    return np.sqrt(sum(each**2 for each in frequencies(shape)))


def spectrum(image):
    return np.fft.fftn(np.asarray(image, np.float64))


def with_gain(image, gain):
    return np.fft.ifftn(spectrum(image) * gain).real


def passed(frequency, resolution):
    return smooth(0.5 + (1 - frequency * resolution) / 0.3)


def ring_means(values, radius, count):
    rings = (radius + 0.5 + 1e-9).astype(int)
    return np.array([values[rings == ring].mean(dtype=np.float64) for ring in range(count)])


def ring_products(a, b):
    side = max(a.shape)
    return ring_means((spectrum(a) * spectrum(b).conj()).real, side * frequency(a.shape), side // 2 + 1)


def interpolated(image, shape):
    """Band-limited, at points that are measured from the centre pixel."""
    image = np.asarray(image, np.float64)
    for axis, (n, m) in enumerate(zip(image.shape, shape, strict=True)):
        k = np.arange(-(min(n, m) // 2), min(n, m) // 2 + 1)
        apart = (np.arange(m) - m // 2)[:, None] / m - (np.arange(n) - n // 2) / n
        weights = (np.where(2 * abs(k) == n, 0.5, 1) * np.cos(2 * np.pi * k * apart[..., None])).sum(-1) / n
        image = np.moveaxis(np.tensordot(weights, image, (1, axis)), 0, axis)
    return image


def ctf_values(ctf, shape, pixel_size):
    """RELION's formula."""
    ky, kx = frequencies(shape)
    volts = ctf.voltage * 1e3
    wavelength = 12.2643247 / np.sqrt(volts * (1 + volts * 0.978466e-6))
    s2 = (kx**2 + ky**2) / pixel_size**2
    c2 = np.cos(np.arctan2(ky, kx) - np.radians(ctf.defocus_angle)) ** 2
    defocus = ctf.defocus_u * c2 + ctf.defocus_v * (1 - c2)
    aberration = np.pi / 2 * ctf.spherical_aberration * 1e7 * wavelength**3 * s2**2
    constant = np.radians(ctf.phase_shift) + np.arcsin(ctf.amplitude_contrast)
    return np.sin(np.pi * wavelength * defocus * s2 - aberration + constant)
