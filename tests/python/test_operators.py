"""Arithmetic among stacks, images, arrays and numbers, against NumPy's in float64."""

import operator

import numpy as np
import pytest
from definitions import assert_agrees, noise
from numpy.testing import assert_allclose, assert_array_equal

import imgcache
from imgcache import Image, Stack

SIGNS = ["add", "sub", "mul", "truediv"]
A, B = np.abs(noise(10, 21, 33)) + 1, np.abs(noise(10, 21, 33, seed=2)) + 1


def others():
    numbers = [3, 0.5, np.float32(1.5), np.float64(2.5), np.int16(2), np.array(4.0)]
    return [*numbers, Image(B[0]), Stack(B), B, B[1].astype(float), B[0, 0], B[:, :1, :1]]


@pytest.mark.parametrize("name", SIGNS)
def test_either_order_gives_a_new_result_on_the_device(small_cache, name):
    apply = getattr(operator, name)
    for own, values in (Stack(A, pixel_size=2), A), (Image(A[0], pixel_size=2), A[0]):
        for other in others():
            exact = np.array(other, float)
            before = small_cache.counters()["bytes_downloaded"]
            forward, reflected = apply(own, other), apply(other, own)
            assert small_cache.counters()["bytes_downloaded"] == before
            assert_agrees(forward, apply(values, exact))
            assert_agrees(reflected, apply(exact, values))
            for result in forward, reflected:
                assert type(result) is (Stack if max(values.ndim, exact.ndim) == 3 else Image)
                if not isinstance(other, Image | Stack):
                    assert imgcache.concatenate([result])[-1].pixel_size == 2
        assert_array_equal(own, values)


@pytest.mark.parametrize(
    ("name", "function"), zip(SIGNS, ["add", "subtract", "multiply", "divide"], strict=True)
)
def test_in_place(small_cache, name, function):
    for change in getattr(operator, f"i{name}"), getattr(imgcache, function):
        for other in others():
            exact = np.array(other, float)
            for target, values in [(Stack(A), A), (Image(A[0]), A[0])][: 1 if exact.ndim == 3 else 2]:
                change(target, other)
                assert_agrees(target, getattr(operator, name)(values, exact))


def test_fill_scale_and_signs(small_cache):
    stack = Stack(A)
    assert_array_equal(-stack, -A)
    copy = +stack
    imgcache.scale(stack, 2)
    imgcache.fill(stack[3:5], 7)
    expected = 2 * A
    expected[3:5] = 7
    assert_array_equal(stack, expected)
    assert_array_equal(copy, A)


@pytest.mark.parametrize("which", [3, np.s_[2:7], np.s_[::3], [8, 1], np.arange(10) > 6], ids=str)
def test_a_change_to_some_images_reaches_the_stack(small_cache, which):
    stack, expected = Stack(A), A.copy()
    for each in stack, expected:
        each[which] *= 2
        each[which] += B[which]
        each[1:] = each[:-1]
    assert_array_equal(stack, expected)
    stack[which] = Image(B[0])
    expected[which] = B[0]
    assert_array_equal(stack, expected)


def test_spectra_are_complex_numbers(cache):
    first, second = np.fft.rfft2(A.astype(float)), np.fft.rfft2(B.astype(float))
    spectra = imgcache.fft(A)
    assert (spectra.dtype, spectra.shape, spectra.ndim, Image(A[0]).dtype) == (
        np.complex64,
        A.shape,
        3,
        np.float32,
    )
    assert_agrees(spectra * imgcache.fft(B), first * second)
    assert_agrees(second[0].conj() * spectra, first * second[0].conj())
    assert_agrees(spectra * B[0, :, :17] * 1j, first * B[0, :, :17] * 1j)
    assert (spectra * second).shape == A.shape


def test_results_keep_the_numbers_of_their_images(pixels):
    part = Stack(pixels)[4:]
    for result in part * 2, 1 - part, part[0] - part, pixels[4:] / part:
        assert isinstance(result, Stack)
        assert list(result.indices) == list(range(4, 10))


def test_the_rest_of_numpy_still_gives_arrays(cache):
    image, total = Image(A[0]), np.zeros((21, 33))
    alias = total
    total += image
    assert total is alias
    assert_array_equal(total, A[0])
    for result in np.exp(image), np.add(image, 1), A[0] == image, 1j * A[0] * image, A[:2, None] - image:
        assert type(result) is np.ndarray
    assert (np.max(image), np.mean(image)) == (A[0].max(), A[0].mean())
    assert_allclose(np.abs(A[0] - image), 0)


def test_what_does_not_fit_is_an_error_and_changes_nothing(pixels):
    imgcache.write_stack(pixels, "stack.mrcs")
    stack, image, file = Stack(pixels), Image(pixels[0]), imgcache.open_stack("stack.mrcs")
    for call, words in [
        (lambda: stack + stack[:3], "not 3"),
        (lambda: stack + np.ones(5), r"\(5,\) does not fit"),
        (lambda: stack * 1j, "complex"),
        (lambda: stack - imgcache.fft(stack), "Fourier"),
        (lambda: operator.iadd(image, stack), "one image is needed"),
        (lambda: operator.imul(file, 2), "read-only"),
        (lambda: stack.__setitem__([0, 1], stack[:3]), "3 images do not fit 2"),
    ]:
        with pytest.raises(imgcache.InvalidArgument, match=words):
            call()
    with pytest.raises(TypeError, match="unsupported operand"):
        operator.add(stack, "stack.mrcs")
    assert_array_equal(stack, pixels)
