"""Narrow pixels, axes and batches."""

import pickle

import numpy as np
import pytest

import imgcache


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "float16", ">u2"])
def test_a_narrow_array_stays_narrow_until_it_is_written(cache, pixels, dtype):
    counts = np.abs(20 * pixels).astype(dtype)
    stack = imgcache.Stack(counts, pixel_size=2)
    assert (stack.dtype, stack.stored_dtype.name) == (np.float32, counts.dtype.name)
    np.testing.assert_array_equal(imgcache.normalise(stack), imgcache.normalise(counts.astype("f4")))
    for part, expected in (stack, counts), (stack[3], counts[3]), (stack[[7, 2]], counts[[7, 2]]):
        stored = np.array(part.stored())
        assert stored.dtype.name == counts.dtype.name
        np.testing.assert_array_equal(stored, expected)
    imgcache.write_stack(stack, "a.h5", type="same")
    assert imgcache.info("a.h5").pixel_type == counts.dtype.name
    assert imgcache.info("a.h5").pixel_size == 2
    imgcache.write_stack(counts[0], "a.tif", type="same")
    assert imgcache.info("a.tif").pixel_type == counts.dtype.name
    stack += 0.25
    assert stack.stored_dtype == np.float32
    np.testing.assert_array_equal(stack, counts.astype("f4") + 0.25)


def test_stored_pixels_reach_pytorch(cache, pixels):
    torch = pytest.importorskip("torch")
    imgcache.write_stack(np.abs(20 * pixels), "a.mrcs", type=np.uint8)
    stack = imgcache.open_stack("a.mrcs")
    tensor = torch.from_dlpack(stack.stored())
    assert tensor.dtype == torch.uint8
    assert torch.equal(tensor.float(), torch.from_dlpack(stack))


def test_resident_float16(cache, pixels):
    imgcache.write_stack(1e9 * pixels, "a.mrcs")
    np.testing.assert_allclose(imgcache.open_stack("a.mrcs", resident="float16"), 1e9 * pixels, 2**-11, 1e2)
    with pytest.raises(imgcache.InvalidArgument, match="resident"):
        imgcache.open_stack("a.mrcs", resident="uint8")  # type: ignore[arg-type]


def test_axes_reach_results_and_files(cache, pixels):
    stack = imgcache.Stack(pixels).with_axes({"t": 5, "c": 2})
    assert (imgcache.Stack(pixels).axes, stack[2:6].axes) == ({"n": 10}, {"t": 2, "c": 2})
    peaks = imgcache.ccf_peaks(stack[2:6], pixels[:1])
    assert (peaks["t"].tolist(), peaks["c"].tolist()) == ([1, 1, 2, 2], [0, 1, 0, 1])
    imgcache.write_stack(imgcache.normalise(stack) * 2, "a.tif")
    assert imgcache.info("a.tif").axes == {"t": 5, "c": 2}
    assert imgcache.open_stack("a.tif[::2, 1]").axes == {"t": 3}
    assert imgcache.open_stack("a.tif", axes="tzyx").shape == (5, 2, 24, 32)
    assert imgcache.list_images(imgcache.open_stack("a.tif[3:]"))["t"].tolist() == [3, 3, 4, 4]
    assert pickle.loads(pickle.dumps(imgcache.open_stack("a.tif").with_axes({"i": 10}))).axes == {"i": 10}
    with imgcache.StackWriter("b.h5", axes={"i": 2, "j": 5}) as writer:
        for image in pixels:
            writer.append(image)
    imgcache.jobs.convert("b.h5", "c.h5", axes="tcyx", type="same")
    assert imgcache.info("c.h5").axes == {"t": 2, "c": 5}
    with pytest.raises(imgcache.InvalidArgument):
        stack.with_axes({"t": 3})


@pytest.mark.parametrize("dtype", ["float32", "uint16"])
def test_an_epoch_gives_each_image_once_and_reads_it_once(cache, dtype):
    numbered = np.broadcast_to(np.arange(1000)[:, None, None], (1000, 8, 8)).astype(dtype)
    imgcache.write_stack(numbered, "a.mrcs", type=dtype)
    cache.gpu_memory = cache.host_memory = numbered.nbytes // 4
    stack = imgcache.open_stack("a.mrcs")

    def epoch(**options):
        order = []
        for batch in stack.batches(16, **options):
            assert np.array(batch)[:, 3, 3].tolist() == batch.indices.tolist()
            order += batch.indices.tolist()
        return order

    before = cache.counters()["bytes_read"]
    order = epoch(shuffle=True, seed=1)
    assert cache.counters()["bytes_read"] - before == numbered.nbytes
    assert sorted(order) == epoch() == list(range(1000))
    assert abs(np.corrcoef(order, range(1000))[0, 1]) < 0.3
    assert order == epoch(shuffle=True, seed=1) != epoch(shuffle=True)
    assert len(epoch(shuffle=True, drop_last=True)) == 16 * len(stack.batches(16, drop_last=True)) == 992


@pytest.mark.parametrize(
    ("dtype", "storage"),
    [
        ("u1", {"chunks": (1, 5, 7), "compression": 9}),
        ("f4", {"chunks": (3, 5, 7), "compression": 1, "shuffle": True}),
        ("i2", {"chunks": (1, 5, 7), "compression": 4, "shuffle": True}),
        ("u2", {"chunks": (2, 5, 7), "compression": "gzip", "compression_opts": 0}),
    ],
)
def test_deflated_images_are_the_same_when_they_are_read_again(cache, dtype, storage):
    """Where nvCOMP is installed, a GPU inflates them then."""
    counts = np.random.default_rng(1).poisson(3, (10001, 5, 7)).astype(dtype)
    with pytest.importorskip("h5py").File("a.h5", "w") as file:
        file.create_dataset("counts", data=counts, **storage)
    stack = imgcache.open_stack("a.h5")
    for _ in range(2):
        np.testing.assert_array_equal(stack * 2, 2.0 * counts)
        cache.flush()
