"""Arrays in and out on the host. test_gpu_tensors.py has the GPU's side."""

import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import imgcache
from imgcache import Image, Stack


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def address(array):
    return array.ctypes.data


def test_a_view_is_the_arrays_memory(cache, pixels):
    expected = pixels.copy()
    image = Image.view(pixels[1])
    assert address(np.asarray(image)) == address(pixels[1])
    assert address(np.asarray(Stack.view(OnlyDLPack(pixels))[2:])) == address(pixels[2])
    imgcache.scale(image, 2)
    assert_array_equal(pixels[1], 2 * expected[1])
    pixels[1] = 3
    assert_array_equal(imgcache.column_sum(image), np.full(32, 72))


def test_the_constructors_copy(cache, pixels):
    image, stack, expected = Image(pixels[0]), Stack(pixels), pixels.copy()
    pixels[:] = 0
    assert_array_equal(image, expected[0])
    assert_array_equal(stack, expected)


def test_the_cpu_works_on_an_array_in_place(pixels):
    sums = imgcache.column_sum(pixels)
    assert address(np.from_dlpack(sums)) == address(np.asarray(sums))
    counters = imgcache.default_cache().counters()
    assert counters["bytes_uploaded"] == counters["bytes_downloaded"] == 0
    assert counters["peak_bytes"] < pixels.nbytes / 10


@pytest.mark.parametrize("first", range(4))
@pytest.mark.parametrize("shape", [(9, 11), (16, 16)])
def test_any_alignment_serves(small_cache, pixels, first, shape):
    count = 7000 // np.prod(shape)
    array = pixels.ravel()[first : first + count * np.prod(shape)].reshape(count, *shape)
    for images in array, Stack.view(array):
        assert_allclose(imgcache.fft(images), np.fft.rfft2(array), atol=1e-4)


def test_a_read_only_array_is_never_written(cache, pixels):
    expected = pixels.copy()
    pixels.flags.writeable = False
    image = Image.view(pixels[0])
    imgcache.fill(image, 1)
    with pytest.raises(ValueError, match="nobody could see"):
        imgcache.fill(Image.view(pixels[0]), 1)
    with pytest.raises(ValueError, match="read-only"):
        Stack.view(pixels).modify_cpu()
    assert_array_equal(pixels, expected)


def test_a_view_keeps_its_array_and_then_lets_go(cache):
    array = np.ones((4, 4), np.float32)
    alive = weakref.ref(array)
    image = Stack.view(array)[1]
    del array
    assert alive() is not None
    assert_array_equal(imgcache.column_sum(image), np.ones(4))
    del image
    cache.flush()
    assert alive() is None


def test_an_array_locks_its_image_while_it_lives(cache, pixels):
    image = Image(pixels[0])
    row = np.asarray(image)[3]
    assert not row.flags.writeable
    imgcache.column_sum(image)
    with pytest.raises(imgcache.Busy, match="locked for reading"):
        imgcache.fill(image, 1)
    del row
    writing = image.modify_cpu()
    writing += 1
    with pytest.raises(imgcache.Busy, match="locked for writing"):
        imgcache.column_sum(image)
    del writing
    assert_allclose(imgcache.column_sum(image), (pixels[0] + 1).sum(0), atol=1e-4)


def test_copies_and_unused_capsules_leave_no_lock(cache, pixels):
    image = Image(pixels[0])
    kept = np.array(image), image.__dlpack__(copy=True)
    image.__dlpack__()
    imgcache.fill(image, 1)
    assert_array_equal(kept[0], pixels[0])


def test_an_array_may_end_on_another_thread_and_outlive_its_cache(pixels):
    image = Image(pixels[0], cache=imgcache.Cache("simulated"))
    arrays = [np.from_dlpack(image)]
    thread = threading.Thread(target=arrays.clear)
    thread.start()
    thread.join()
    imgcache.fill(image, 2)
    array = np.from_dlpack(image)
    del image
    assert_array_equal(array, np.full((24, 32), 2))


def test_several_chunks_are_gathered_and_written_back(small_cache, pixels):
    stack = Stack(pixels)
    stack.modify_cpu()[:] += 1
    assert_array_equal(stack, pixels + 1)
    with pytest.raises(BufferError, match="several chunks"):
        stack.__dlpack__(copy=False)
    stack[4:8].__dlpack__(copy=False)


def test_the_protocols_versions_and_devices(pixels):
    image = Image(pixels[0])
    assert image.__dlpack_device__() == (1, 0)
    assert '"dltensor"' in repr(image.__dlpack__())
    assert '"dltensor_versioned"' in repr(image.__dlpack__(max_version=(1, 0), dl_device=(1, 0)))
    assert not np.from_dlpack(image).flags.writeable
    with pytest.raises(BufferError, match="on cpu"):
        image.__dlpack__(dl_device=(2, 0))


def test_torch_on_the_cpu(pixels):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(pixels)
    stack = Stack.view(tensor)
    assert torch.from_dlpack(stack).data_ptr() == tensor.data_ptr()
    torch.from_dlpack(stack.modify_gpu()).mul_(2)
    assert torch.allclose(torch.from_dlpack(imgcache.fft(stack)), torch.fft.rfft2(tensor), atol=1e-3)
    assert_array_equal(tensor, 2 * pixels)
    assert_array_equal(stack[torch.tensor([3, 1])], 2 * pixels[[3, 1]])
