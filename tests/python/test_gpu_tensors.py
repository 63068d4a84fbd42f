"""Tensors of PyTorch and CuPy in and out: pointers, the order of streams, and locks."""

import contextlib
import importlib
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import imgcache
from imgcache import Image, Stack

SLOW_CYCLES = 400_000_000  # about a fifth of a second
SHAPE = (64, 64)


class Torch:
    def __init__(self, torch):
        self.torch = torch
        self.from_dlpack = torch.from_dlpack
        self.synchronize = torch.cuda.synchronize

    def upload(self, array):
        return self.torch.tensor(array, device="cuda")

    def download(self, tensor):
        return tensor.cpu().numpy()

    def address(self, tensor):
        return tensor.data_ptr()

    def side_stream(self):
        return self.torch.cuda.stream(self.torch.cuda.Stream())

    def be_slow(self):
        self.torch.cuda._sleep(SLOW_CYCLES)


class CuPy:
    def __init__(self, cupy):
        self.cupy = cupy
        self.from_dlpack = cupy.from_dlpack
        self.upload = cupy.array
        self.download = cupy.asnumpy
        self.synchronize = cupy.cuda.runtime.deviceSynchronize
        body = f"const long long start = clock64(); while (clock64() - start < {SLOW_CYCLES}LL) {{}}"
        self.spin = cupy.RawKernel(f'extern "C" __global__ void spin() {{ {body} }}', "spin")

    def address(self, array):
        return array.data.ptr

    def side_stream(self):
        return self.cupy.cuda.Stream(non_blocking=True)

    def be_slow(self):
        self.spin((1,), (1,), ())


@pytest.fixture(params=["torch", "cupy"])
def library(request, lacking):
    try:
        imgcache.set_default_cache(imgcache.Cache("cuda", gpu_memory="1G"))
        module = importlib.import_module(request.param)
    except (imgcache.DeviceUnavailable, ImportError) as error:
        lacking(str(error))
    return {"torch": Torch, "cupy": CuPy}[request.param](module)


@pytest.fixture(params=["default", "side"])
def stream(request, library):
    """Gives a context manager. Each side stream is another."""
    return library.side_stream if request.param == "side" else contextlib.nullcontext


def full(value):
    return np.full(SHAPE, value, np.float32)


def twice(test):
    """Loading a kernel or allocating may wait for the whole device, and so hide a fault the first time."""
    test(7.0)
    test(9.0)


def test_pointers_are_the_same(library, pixels):
    tensor = library.upload(pixels)
    stack = Stack.view(tensor)
    assert stack.__dlpack_device__() == (2, 0)
    assert library.address(library.from_dlpack(stack)) == library.address(tensor)
    assert library.address(library.from_dlpack(stack[3])) == library.address(tensor[3])

    spectra = imgcache.fft(tensor)
    first, second = library.from_dlpack(spectra), library.from_dlpack(spectra)
    assert library.address(first) == library.address(second)
    assert_allclose(library.download(first), np.fft.rfft2(pixels), atol=1e-3)
    assert_allclose(library.download(library.from_dlpack(imgcache.ifft(first))), pixels, atol=1e-5)
    counters = imgcache.default_cache().counters()
    assert counters["bytes_uploaded"] == counters["bytes_downloaded"] == 0


def test_operators_take_tensors_where_they_are(library, pixels):
    stack = Stack(library.upload(pixels), pixel_size=2)
    stack += library.upload(pixels[0])
    result = stack * library.upload(pixels)
    assert_allclose(library.download(library.from_dlpack(result)), (pixels + pixels[0]) * pixels, atol=1e-5)
    assert result[0].pixel_size == 2
    assert imgcache.default_cache().counters()["bytes_downloaded"] == 0


def test_views_share_writes_and_constructors_copy(library, pixels):
    tensor = library.upload(pixels)
    view, image, stack = Image.view(tensor[1]), Image(tensor[1]), Stack(tensor)
    imgcache.scale(view, 2)
    assert_array_equal(library.download(tensor[1]), 2 * pixels[1])
    tensor[...] = 5
    assert_array_equal(view, np.full((24, 32), 5))
    assert_array_equal(image, pixels[1])
    assert_array_equal(stack, pixels)


def test_a_tensors_images_are_found_by_a_tables_numbers(library, pixels):
    poses = {"image": [7, 2], "alpha": [10, 20], "tx": 0, "ty": 0}
    assert_array_equal(imgcache.transform(library.upload(pixels), poses), imgcache.transform(pixels, poses))


def test_odd_offsets_serve_and_other_layouts_are_refused(library, pixels):
    odd = pixels[:, :9, :11].copy()
    tensor = library.upload(odd)
    assert_allclose(imgcache.fft(tensor[1:]), np.fft.rfft2(odd[1:]), atol=1e-4)
    with pytest.raises(ValueError, match="aligned"):
        Image.view(tensor[1])
    for other in tensor[:, ::2], library.upload(odd.astype(np.float64)):
        with pytest.raises(ValueError, match="float32"):
            imgcache.fft(other)
    with pytest.raises(ValueError, match="the cache is on cpu"):
        Stack(tensor, cache=imgcache.Cache("cpu"))


def test_align_takes_tensors(library, simulated):
    arrays = [
        np.array(imgcache.open_stack(simulated / name)) for name in ("particles.star", "references.mrcs")
    ]
    found, expected = imgcache.align(*map(library.upload, arrays)), imgcache.align(*arrays)
    assert_array_equal(found["reference"], expected["reference"])
    assert_allclose(found["score"], expected["score"], atol=1e-4)


@pytest.mark.parametrize("way", ["operand", "view", "copy"])
def test_a_call_comes_between_the_writes_to_its_tensor(library, stream, way):
    tensor = library.upload(full(0))
    view = Image.view(tensor)

    def test(value):
        library.synchronize()
        with stream():
            library.be_slow()
            tensor[...] = value
            result = (
                Image(tensor) if way == "copy" else imgcache.clip(view if way == "view" else tensor, SHAPE)
            )
            tensor[...] = -1
            assert_array_equal(result, full(value))

    twice(test)


@pytest.mark.parametrize("reader", ["default", "side"])
def test_a_tensor_waits_for_the_work_that_makes_it(library, stream, reader):
    image = Image(full(0))
    seen = library.upload(full(0))

    def test(value):
        library.synchronize()
        with stream():
            writing = library.from_dlpack(image.modify_gpu())
            library.be_slow()
            writing[...] = value
            del writing
        result = imgcache.clip(image, SHAPE)  # after a write on the default stream, this is still waiting
        with library.side_stream() if reader == "side" else contextlib.nullcontext():
            tensor = library.from_dlpack(result)
            seen[...] = tensor
            assert_array_equal(library.download(seen), full(value))

    twice(test)


@pytest.mark.parametrize("then", ["write", "reuse"])
def test_memory_outlasts_the_reads_of_a_tensor_that_has_ended(library, stream, then):
    seen = library.upload(full(0))

    def test(value):
        library.synchronize()
        image = imgcache.clip(full(value), SHAPE)
        zeros = imgcache.clip(full(0), SHAPE)
        with stream():
            tensor = library.from_dlpack(image)
            library.be_slow()
            seen[...] = tensor
            del tensor
            if then == "write":
                imgcache.fill(image, 0)
            del image
            others = [imgcache.clip(zeros, SHAPE) for _ in range(8)]
            assert_array_equal(library.download(seen), full(value))
        assert_array_equal(others[0], full(0))

    twice(test)


def test_a_tensor_may_outlive_its_stream_and_end_on_another_thread(library):
    image = Image(full(3))
    with library.side_stream():
        tensors = [library.from_dlpack(image)]
    thread = threading.Thread(target=tensors.clear)
    thread.start()
    thread.join()
    imgcache.add(image, 1)
    assert_array_equal(image, full(4))


def test_a_tensor_keeps_its_image_on_the_device_until_it_ends(library):
    cache = imgcache.default_cache()
    cache.slots = 4
    image = Image(full(3))

    def crowd():
        others = [imgcache.clip(Image(full(i)), SHAPE) for i in range(12)]
        cache.flush()
        assert_array_equal(others[5], full(5))

    row = library.from_dlpack(image)[2]
    crowd()
    assert image.currency().gpu_rw
    assert_array_equal(library.download(row), full(3)[2])
    for call in image.evict, lambda: imgcache.fill(image, 0):
        with pytest.raises(imgcache.Busy):
            call()
    del row
    crowd()
    assert not image.currency().gpu_rw
    assert cache.counters()["used_bytes"] == 0


def test_shuffled_batches_come_from_the_device(library, stream):
    cache = imgcache.default_cache()
    cache.gpu_memory = 64 << 20
    array = np.random.default_rng(1).standard_normal((900, *SHAPE), np.float32)
    imgcache.write_stack(Stack(array, cache=imgcache.Cache("cpu")), "stack.mrcs")
    stack = imgcache.open_stack("stack.mrcs")
    for epoch in range(2):
        for positions in np.random.default_rng(epoch).permutation(900).reshape(-1, 45 if epoch else 300):
            with stream():
                assert_array_equal(library.download(library.from_dlpack(stack[positions])), array[positions])
    counters = cache.counters()
    assert (counters["bytes_read"], counters["bytes_downloaded"]) == (array.nbytes, 0)


def test_tensors_may_be_alive_at_exit(library, python):
    name = "torch" if isinstance(library, Torch) else "cupy"
    script = f"""
import imgcache, numpy, {name}
tensor = {name}.from_dlpack(imgcache.ccf(numpy.ones((8, 8))))
view = imgcache.Image.view(tensor)
print(round(float((tensor @ tensor)[0, 0])))
"""
    assert python("-c", script).stdout == "32768\n"
