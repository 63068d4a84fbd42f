"""Copies and lists of images and stacks, and arrays of results that the cache cannot hold twice."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import imgcache
from imgcache import Image, Stack


@pytest.fixture
def stack(small_cache, pixels):
    imgcache.write_stack(Stack(pixels, pixel_size=2), "stack.mrcs")
    made = Stack(imgcache.open_stack("stack.mrcs"))
    for position in range(10):
        made.set_header(position, made.header(position) | {"number": position})
    return made


def test_a_list_of_stacks_is_their_images(stack, pixels):
    for listed, numbers in [
        ([stack[:4], stack[4:8]], range(8)),
        ((stack[7:], stack[1:3]), [7, 8, 9, 1, 2]),
        ([stack[5], stack[:0], stack[[3, 1]], stack[9:]], [5, 3, 1, 9]),
    ]:
        imgcache.write_stack(listed, "out.hdf")
        for whole in Stack(imgcache.open_stack("out.hdf")), Stack(listed), imgcache.clip(listed, (24, 32)):
            assert_array_equal(whole, pixels[list(numbers)])
            assert [image.header["number"] for image in whole] == list(numbers)
    mixed = [stack[:2], pixels[2:4], pixels[4], "stack.mrcs"]
    assert_allclose(imgcache.edge_mean(mixed), imgcache.edge_mean(np.concatenate([pixels[:5], pixels])))
    with pytest.raises(imgcache.InvalidArgument, match="32x24 and of 8x8"):
        imgcache.fft([stack, Stack.zeros((2, 8, 8))])


def test_copies_stay_in_their_cache_unless_another_is_named(stack, pixels):
    own, other = stack.cache, imgcache.Cache("cpu")
    imgcache.set_default_cache(other)
    for copy in Stack(stack), Stack([stack[1]]), Stack([pixels[0], stack]), Image(stack[1]), Image(stack):
        assert copy.cache is own
    for copy, expected in (Stack(stack, cache=other), pixels), (Image(stack[1], cache=other), pixels[1]):
        assert copy.cache is other
        assert_array_equal(copy, expected)
    assert_array_equal(Stack([stack[0], Image(pixels[1])]), pixels[:2])


def test_the_pixel_size_and_the_order_of_rows_survive(stack):
    stack.set_header(0, stack.header(0) | {"imgcache.bottom_up": True})
    volume = Image(stack)
    for image in stack[:2][0], stack[[0]][0], Stack([stack])[0], Image(stack[0]), volume, Stack(volume)[3]:
        assert (image.pixel_size, image.header["imgcache.bottom_up"]) == (2, True)


def test_a_copy_does_not_keep_its_file_open(stack, pixels):
    imgcache.write_stack(stack, "stack.mrcs")
    assert_array_equal(imgcache.open_stack("stack.mrcs"), pixels)


@pytest.mark.parametrize("device", ["cpu", "simulated"])
@pytest.mark.parametrize("host_images", [2, 1000])
@pytest.mark.parametrize("images", [12, 32, 64, 96, 128, 256])
def test_a_result_becomes_an_array_at_any_budget(device, images, host_images):
    pixels = np.random.default_rng(1).standard_normal((56, 32, 32), np.float32)
    size = pixels[0].nbytes
    stack = Stack(
        pixels, cache=imgcache.Cache(device, gpu_memory=images * size, host_memory=host_images * size)
    )
    expected = np.fft.irfft2(np.abs(np.fft.rfft2(pixels)) ** 2)
    for array in [convert(imgcache.ccf(stack)) for convert in (np.asarray, np.from_dlpack, np.array)]:
        assert_allclose(array, expected, atol=1e-3)
    assert_allclose(Stack(imgcache.ccf(stack)), expected, atol=1e-3)
    if host_images > len(pixels):
        maps = imgcache.ccf(stack)
        maps.modify_cpu()[:] += 1
        assert_allclose(maps, expected + 1, atol=1e-3)
