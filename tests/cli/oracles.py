"""The operations in double precision, from their definitions."""

import numpy as np


def ccf(images, references, axes=(-2, -1)):
    spectra = [np.fft.fftn(each.astype("f8"), axes=axes) for each in (images, references)]
    return np.fft.ifftn(spectra[0] * spectra[1].conj(), axes=axes).real


def ccf_with(image, reference, flags):
    """The map of two images of one shape, with the flags --normalise, --phase and --linear."""
    shape = [2 * n - 1 if "--linear" in flags else n for n in image.shape]

    def operand(pixels):
        pixels = pixels.astype("f8")
        if "--phase" in flags:
            edge = np.pad(np.zeros(np.subtract(pixels.shape, 2), bool), 1, constant_values=True)
            spectrum = np.fft.fftn(clip(pixels - pixels[edge].mean(), shape))
            return normalised(np.fft.ifftn(np.exp(1j * np.angle(spectrum))).real)
        return clip(normalised(pixels) if "--normalise" in flags else pixels, shape)

    return ccf(operand(image), operand(reference), axes=range(image.ndim))


def normalised(image):
    return (image - image.mean()) / np.linalg.norm(image - image.mean())


def clip(image, shape):
    margin = max(shape)
    starts = [margin + n // 2 - m // 2 for n, m in zip(image.shape, shape, strict=True)]
    return np.pad(image, margin)[tuple(slice(at, at + m) for at, m in zip(starts, shape, strict=True))]


def edge_mean(image):
    if image.ndim == 2:
        return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]]).mean()
    inside = image[1:-1, 1:-1, 1:-1]
    return (image.sum() - inside.sum()) / (image.size - inside.size)


def sample(image, x, y):
    """Bilinear, at positions from the centre pixel; zero well outside."""
    padded = np.pad(image.astype("f8"), 2)
    x = np.clip(x + image.shape[1] // 2 + 2, 0, padded.shape[1] - 2)
    y = np.clip(y + image.shape[0] // 2 + 2, 0, padded.shape[0] - 2)
    i, j = x.astype(int), y.astype(int)
    u, v = x - i, y - j
    rows = [(1 - u) * padded[row, i] + u * padded[row, i + 1] for row in (j, j + 1)]
    return (1 - v) * rows[0] + v * rows[1]


def unwrap(image, angles):
    radius = np.arange(4, (len(image) // 2 - 2) // 2 * 2)[:, None]
    angle = np.pi * np.arange(angles) / angles
    return radius * sample(image, radius * np.cos(angle), radius * np.sin(angle))


def footprint_map(image, circular=False):
    nx = image.shape[-1]
    padded = image if circular else np.pad(image, (7 * nx // 4 // 8 * 8 - nx) // 2)
    centred = np.fft.fftshift(ccf(padded, padded, axes=range(image.ndim)))
    centred -= edge_mean(centred)
    return centred if circular else clip(centred, [3 * n // 2 for n in image.shape])


def transform(image, poses, row):
    """Applies the pose in a row of a table to a square image."""
    alpha, tx, ty, mirror = (poses[name][row] for name in ("alpha", "tx", "ty", "mirror"))
    y, x = np.mgrid[: len(image), : len(image)] - len(image) // 2
    source = ((1 - 2 * mirror) * x - tx + 1j * (y - ty)) * np.exp(1j * np.radians(alpha))
    return sample(image, source.real, source.imag)


def disc(box, share):
    y, x = np.mgrid[:box, :box] - box // 2
    return np.hypot(x, y) < share * box
