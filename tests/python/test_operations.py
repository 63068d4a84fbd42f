"""The everyday operations against their definitions, at odd and non-square sizes."""

import dataclasses
import inspect
import pickle

import definitions
import numpy as np
import pytest
from definitions import SHAPES, assert_agrees, frequency, noise, passed, radii, smooth, with_gain
from numpy.testing import assert_allclose, assert_array_equal

import imgcache
from imgcache import Ctf, Image, Stack

each_shape = pytest.mark.parametrize("shape", SHAPES, ids=str)


def check(shape, call, expect):
    """For a stack, an image and an array. Their pixels are 1.5 angstroms wide, if they have a header."""
    pixels = noise(6, *shape)
    assert_agrees(call(Stack(pixels, pixel_size=1.5)), [expect(each.astype(float)) for each in pixels])
    one = call(Image(pixels[0], pixel_size=1.5))
    assert isinstance(one, Image)
    assert_agrees(one, expect(pixels[0].astype(float)))


@each_shape
def test_normalise(small_cache, shape):
    check(shape, imgcache.normalise, lambda a: (a - a.mean()) / a.std())
    outside = radii(shape) > 3
    check(
        shape,
        lambda images: imgcache.normalise(images, diameter=6),
        lambda a: (a - a[outside].mean()) / a[outside].std(),
    )


@each_shape
def test_mask(small_cache, shape):
    soft = smooth((6.5 - radii(shape)) / 4)
    check(shape, lambda images: imgcache.mask(images, diameter=13, edge=4), lambda a: a * soft)
    check(
        shape, lambda images: imgcache.mask(images, diameter=19.5, edge=6, angstroms=True), lambda a: a * soft
    )


@each_shape
def test_filter(small_cache, shape):
    curve = np.array([1, 2, 0.5, -1, 1.5], np.float32)
    rings, s = frequency(shape) * max(shape), frequency(shape) / 1.5
    gain = passed(s, 5) * (1 - passed(s, 16)) * np.exp(60 * s * s / 4) * np.interp(rings, range(5), curve)
    check(
        shape,
        lambda images: imgcache.filter(images, lowpass=5, highpass=16, b_factor=-60, curve=curve),
        lambda a: with_gain(a, gain),
    )
    check(
        shape,
        lambda images: imgcache.filter(images, lowpass=4, pixel_size=1),
        lambda a: with_gain(a, passed(frequency(shape), 4)),
    )

    def whitened(a):
        gains = np.sqrt(a.size / definitions.ring_products(a, a))
        gains[0] = 0
        return with_gain(a, np.interp(rings, range(len(gains)), gains))

    check(shape, lambda images: imgcache.filter(images, whiten=True), whitened)


@pytest.mark.parametrize(
    ("shape", "to"),
    [((50,), (21,)), ((31, 33), (14, 20)), ((12, 20), (30, 9)), ((5, 10, 7), (8, 7, 12))],
    ids=str,
)
def test_resample(small_cache, shape, to):
    check(shape, lambda images: imgcache.resample(images, to), lambda a: definitions.interpolated(a, to))


def test_bin(small_cache):
    check(
        (31, 35),
        lambda images: imgcache.bin(images, 3),
        lambda a: definitions.interpolated(a[:30, 1:34], (10, 11)),
    )
    assert imgcache.bin(Image(noise(8, 8), pixel_size=1.5), factor=2).pixel_size == 3


def shifted(a, *by):
    """`by` is in NumPy's order."""
    turns = sum(k * distance for k, distance in zip(definitions.frequencies(a.shape), by, strict=True))
    return with_gain(a, np.exp(-2j * np.pi * turns))


@each_shape
def test_shift(small_cache, shape):
    by = [2.3, -1.6, 0.4][: len(shape)]
    check(shape, lambda images: imgcache.shift(images, *by), lambda a: shifted(a, *by[::-1]))


def test_each_image_has_its_own_shift_across_batches(small_cache, pixels):
    dx = np.linspace(-3, 4, 10)
    assert_agrees(
        imgcache.shift(pixels, dx, dy=0.5), [shifted(a, 0.5, x) for a, x in zip(pixels, dx, strict=True)]
    )
    with pytest.raises(imgcache.InvalidArgument, match="dx, or one for each, not 9"):
        imgcache.shift(pixels, dx[1:])


@pytest.mark.parametrize("shape", [(24, 32), (21, 33), (30, 17)], ids=str)
def test_apply_ctf(small_cache, shape):
    pixels = noise(6, *shape)
    ctfs = [Ctf(9000 + 700 * i, 9800, 25 * i, 200, 2, 0.07, phase_shift=5 * i) for i in range(6)]
    stack = Stack(pixels).with_headers(pixel_size=4, ctf=ctfs)
    values = [definitions.ctf_values(ctf, shape, 4) for ctf in ctfs]
    flipped = imgcache.apply_ctf(stack, "flip")
    assert_agrees(flipped, list(map(with_gain, pixels, np.sign(values))))
    assert flipped.ctf(5) == dataclasses.replace(ctfs[5], correction="phase_flipped")
    assert_agrees(imgcache.apply_ctf(flipped, "flip"), np.array(flipped))
    assert_agrees(imgcache.apply_ctf(stack, "multiply"), list(map(with_gain, pixels, values)))
    with pytest.raises(imgcache.InvalidArgument, match="image 5 has no CTF"):
        imgcache.apply_ctf(stack.with_headers(ctf=[*ctfs[:5], None]), "flip")
    with pytest.raises(imgcache.InvalidArgument, match="there are: flip, multiply"):
        imgcache.apply_ctf(stack, "weight")  # type: ignore[call-overload]


@each_shape
def test_sum_mean_variance_and_statistics(small_cache, shape):
    pixels = noise(11, *shape) + 100
    stack, exact = Stack(pixels, pixel_size=2), pixels.astype(float)
    assert_agrees(imgcache.sum(stack), exact.sum(0))
    assert_agrees(imgcache.variance(stack), exact.var(0))
    mean = imgcache.mean(stack)
    assert_agrees(mean, exact.mean(0))
    assert (mean.pixel_size, mean.header["ptcl_repr"]) == (2, 11)
    rows = exact.reshape(11, -1)
    expected = [rows.min(1), rows.max(1), rows.mean(1), rows.std(1)]
    assert_allclose(imgcache.statistics(stack), expected, rtol=1e-5)
    assert_allclose(imgcache.statistics(stack[3]), np.array(expected)[:, 3], rtol=1e-5)
    with pytest.raises(imgcache.InvalidArgument):
        imgcache.mean(stack[:0])


@each_shape
def test_radial_profile_and_frc(small_cache, shape):
    check(
        shape, imgcache.radial_profile, lambda a: definitions.ring_means(a, radii(shape), min(shape) // 2 + 1)
    )
    check(
        shape,
        lambda images: imgcache.radial_profile(imgcache.fft(images)),
        lambda a: definitions.ring_products(a, a),
    )

    def frc(a, b):
        return definitions.ring_products(a, b) / np.sqrt(
            definitions.ring_products(a, a) * definitions.ring_products(b, b)
        )

    others = noise(6, *shape) + noise(6, *shape, seed=2)
    check(shape, lambda images: imgcache.frc(images, Image(others[0])), lambda a: frc(a, others[0]))
    assert_agrees(
        imgcache.frc(Stack(noise(6, *shape)), Stack(others)), list(map(frc, noise(6, *shape), others))
    )


def test_the_resolution_is_where_the_curve_falls(cache):
    a = noise(64, 64)
    opposite_beyond_ring_16 = with_gain(a, np.where(64 * frequency(a.shape) < 16.5, 1, -1))
    pair = Stack([a, opposite_beyond_ring_16], pixel_size=2)
    assert imgcache.resolution(imgcache.frc(pair[0], pair[1]), 0.5) == pytest.approx(128 / 16.25, rel=1e-5)
    assert_allclose(imgcache.resolution(imgcache.frc(pair, pair[0]), 0.5), [4, 128 / 16.25], rtol=1e-5)


def test_arrays_and_files_serve_and_results_keep_their_numbers(small_cache, pixels):
    imgcache.write_stack(pixels, "stack.mrcs")
    expected = pixels * smooth((10 - radii((24, 32))) / 3)
    for images in pixels, "stack.mrcs":
        assert_agrees(imgcache.mask(images, diameter=20), expected)
    assert_agrees(imgcache.mask(pixels[0], diameter=20), expected[0])
    assert list(imgcache.mask(imgcache.open_stack("stack.mrcs")[3:9]).indices) == list(range(3, 9))
    assert len(imgcache.mask(Stack(pixels)[:0])) == 0


def test_a_function_has_the_librarys_defaults_and_can_be_pickled():
    assert str(inspect.signature(imgcache.mask)).replace("'", "") == (
        "(images: Images, *, diameter: float | None = None, edge: float | None = None, "
        "angstroms: bool = False, progress: Progress = None) -> Image | Stack"
    )
    assert pickle.loads(pickle.dumps(imgcache.filter)) is imgcache.filter
    with pytest.raises(TypeError, match=r"bin\(\): missing a required argument: 'factor'"):
        imgcache.bin(noise(8, 8))  # type: ignore[call-overload]


def test_concatenate_copies_images_with_their_headers(small_cache, pixels):
    imgcache.write_stack(Stack(pixels, pixel_size=2), "stack.mrcs")
    stack = Stack(pixels, pixel_size=3)
    parts: list[object] = ["stack.mrcs", stack[:2], stack[7], pixels[:3]]
    whole = imgcache.concatenate(parts)
    stack *= 0
    assert_array_equal(whole, pixels[[*range(10), 0, 1, 7, 0, 1, 2]])
    assert [image.pixel_size for image in whole[9:14]] == [2, 3, 3, 3, None]
    assert whole.writable
    assert list(imgcache.concatenate([{"a": [1]}, {"a": [2]}])["a"]) == [1, 2]


def test_map_batches_uploads_once_and_holds_one_batch(small_cache):
    pixels = noise(200, 24, 32)
    imgcache.write_stack(pixels, "stack.mrcs")
    before = small_cache.counters()
    rows = imgcache.map_batches(
        imgcache.open_stack("stack.mrcs")[4:], lambda s: imgcache.column_sum(-s * 2 + 1)
    )
    after = small_cache.counters()
    assert after["bytes_uploaded"] - before["bytes_uploaded"] <= pixels.nbytes
    assert after["bytes_downloaded"] == before["bytes_downloaded"]
    assert_agrees(rows, (1 - 2 * pixels[4:].astype(float)).sum(1))
    assert list(rows.indices) == list(range(4, 200))
    reused = np.zeros((1, 3, 3), np.float32)

    def first_number(batch):
        reused[:] = batch.indices[0]
        return reused

    assert list(np.array(imgcache.map_batches(pixels[:10], first_number))[:, 0, 0]) == [0, 4, 8]
