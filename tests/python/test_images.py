"""Caches, images, stacks and files."""

import errno
import os
import pickle
import traceback
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import imgcache
from imgcache import Image, Stack


def test_a_cache_takes_and_changes_its_limits(tmp_path):
    cache = imgcache.Cache(
        "cpu", gpu_memory="2M", host_memory=1 << 22, slots=9, policy="lru", spill_dir=tmp_path
    )
    assert (cache.device, cache.gpu_memory, cache.host_memory, cache.slots) == ("cpu", 1 << 21, 1 << 22, 9)
    cache.gpu_memory, cache.host_memory, cache.slots = 5000, 6000, 7
    assert (cache.gpu_memory, cache.host_memory, cache.slots) == (5000, 6000, 7)
    cache.gpu_memory, cache.host_memory = "1M", "2M"
    assert (cache.gpu_memory, cache.host_memory) == (1 << 20, 1 << 21)


def test_a_default_cache_is_made_once():
    imgcache.set_default_cache(None)
    assert Image.zeros((2, 2)).cache is imgcache.default_cache()
    assert imgcache.default_cache().device == imgcache.devices()[0]


def test_an_image_is_uploaded_once_and_can_be_evicted(cache, pixels):
    image = Image(pixels[0])
    for _ in range(3):
        imgcache.column_sum(image)
    assert cache.counters()["bytes_uploaded"] == pixels[0].nbytes
    assert image.currency() == (True, True, False)
    assert "32x24" in cache.dump()
    image.evict()
    assert image.currency() == (True, False, False)


@pytest.mark.parametrize("shape", [(7,), (5, 7), (3, 5, 7)])
def test_shapes_are_numpys(cache, shape):
    array = np.arange(np.prod(shape)).reshape(shape)
    assert Image(array).shape == shape
    assert_array_equal(Image(array), array)
    assert Stack([array, array]).shape == (2, *shape)
    assert_array_equal(Stack.zeros((2, *shape)), np.zeros((2, *shape)))


@pytest.mark.parametrize(
    "which",
    [
        3,
        -1,
        np.int32(2),
        np.s_[2:9],
        np.s_[-3:],
        np.s_[8:2],
        np.s_[::-3],
        [9, 0, 9, -5],
        [],
        np.arange(10) % 3 == 0,
    ],
    ids=str,
)
def test_indexing_is_numpys(small_cache, pixels, which):
    imgcache.write_stack(pixels, "stack.mrcs")
    for stack in Stack(pixels), Stack.view(pixels), imgcache.open_stack("stack.mrcs"):
        chosen = stack[which]
        assert_array_equal(chosen, pixels[which])
        if isinstance(chosen, Stack):
            assert_array_equal(chosen.indices, np.arange(10)[which])


@pytest.mark.parametrize("which", [10, -11, [0, 10], [-11], [0.5], [[0]], [True], (0, 0)], ids=str)
def test_bad_indices_are_index_errors(pixels, which):
    with pytest.raises(IndexError):
        Stack(pixels)[which]


def test_gathering_covers_many_and_large_images(cache):
    array = np.random.default_rng(2).standard_normal((50, 67, 69), np.float32)
    positions = np.random.default_rng(3).integers(0, 45, 600)
    gathered = Stack(array)[5:][positions]
    assert_array_equal(gathered, array[5:][positions])
    assert_array_equal(gathered[[599, 0]].indices, 5 + positions[[599, 0]])


def test_later_epochs_read_and_upload_nothing(small_cache, pixels):
    imgcache.write_stack(pixels, "stack.mrcs")
    stack = imgcache.open_stack("stack.mrcs")
    stack[np.arange(10)]
    before = small_cache.counters()
    batch = stack[[7, 1, 4]]
    for name in "bytes_read", "bytes_uploaded", "bytes_downloaded":
        assert small_cache.counters()[name] == before[name]
    assert_array_equal(batch, pixels[[7, 1, 4]])


@pytest.mark.parametrize("limit", ["gpu_memory", "slots"])
def test_a_stack_that_does_not_fit_gives_up_only_the_batch(small_cache, pixels, limit):
    many = np.concatenate([pixels + i for i in range(20)])
    imgcache.write_stack(many, "stack.mrcs")
    stack = imgcache.open_stack("stack.mrcs")
    setattr(small_cache, limit, {"gpu_memory": many.nbytes, "slots": 2}[limit])
    assert_array_equal(stack[[150, 3, 77]], many[[150, 3, 77]])
    assert small_cache.counters()["bytes_read"] == many[:3].nbytes


def test_writes_to_a_stack_and_to_its_images(cache, pixels):
    stack = Stack(pixels)
    stack[1], stack[-1] = pixels[0], Image(pixels[2], pixel_size=2)
    detached = stack[4]
    imgcache.fill(detached, 5)
    assert_array_equal(stack, pixels[[0, 0, 2, 3, 4, 5, 6, 7, 8, 2]])
    assert_array_equal(detached, np.full((24, 32), 5))
    assert [image.pixel_size for image in stack[8:]] == [None, 2]


def test_a_changed_image_reaches_its_stack_when_it_is_stored(cache, pixels):
    stack = Stack(pixels)
    image = stack[3]
    imgcache.scale(image, 2)
    image.header = {"name": "doubled"}
    assert_array_equal(stack, pixels)
    assert stack.header(3) == {}
    stack[3] = image
    assert_array_equal(stack[3], 2 * pixels[3])
    assert stack.header(3) == {"name": "doubled"}


def test_copies_and_lists_keep_their_headers(cache, simulated):
    stack = imgcache.open_stack(simulated / "particles.star")[4:9]
    headers = [stack.header(position) for position in range(5)]
    for copy in Stack(stack), Stack(list(stack)), Stack([Image(image) for image in stack]):
        assert_array_equal(copy, stack)
        np.testing.assert_equal([dict(image.header) for image in copy], headers)
    assert list(Stack(stack).indices) == [4, 5, 6, 7, 8]
    for image in Stack(stack, pixel_size=3)[1], Image(stack[1], pixel_size=3):
        assert (image.pixel_size, image.header["ctf"]) == (
            3,
            headers[1]["ctf"].replace(" 2.7 10 ", " 2.7 3 "),
        )
    references = simulated / "references.mrcs"
    listed = imgcache.align(list(stack), references)
    assert_array_equal(listed["score"], imgcache.align(stack, references)["score"])


def test_copies_of_spectra_keep_an_odd_width(cache, pixels):
    spectra = imgcache.fft(pixels[..., :31])
    assert (
        Stack(spectra).shape == Stack(list(spectra)).shape == (10, *Image(spectra[0]).shape) == (10, 24, 31)
    )


def test_a_clone_is_independent_and_may_change_cache(cache, pixels):
    image = Image(pixels[0], pixel_size=1.5)
    clone = image.clone(imgcache.Cache("cpu"))
    imgcache.fill(image, 0)
    assert_array_equal(clone, pixels[0])
    assert (clone.cache.device, clone.pixel_size) == ("cpu", 1.5)
    with pytest.raises(ValueError, match="different caches"):
        imgcache.ccf(image, clone)


def test_headers_survive_a_file_and_a_gather(pixels):
    matrix = np.arange(12, dtype=np.float32).reshape(3, 4)
    header = {"n": 3, "x": 0.5, "yes": True, "name": "é", "ns": [1, 2], "xs": [0.5, 1.5], "words": ["a", "b"]}
    stack = Stack(pixels, pixel_size=1.25)
    stack.set_header(2, stack.header(2) | header | {"n": np.int64(3), "xform.align2d": matrix})
    found = stack[[0, 2]][1].header
    assert {name: found[name] for name in header} == header
    assert [type(found[name]) for name in ("n", "x", "yes")] == [int, float, bool]

    stack.set_header(2, {"apix_x": 1.25, "xform.align2d": matrix})
    imgcache.write_stack(stack, Path("stack.hdf"))
    image = imgcache.open_stack(Path("stack.hdf"))[2]
    assert image.pixel_size == 1.25
    assert_array_equal(image.header["xform.align2d"], matrix)
    image.header = {"name": "new"}
    assert image.header == {"name": "new"}
    with pytest.raises(TypeError, match="cannot hold 'bad'"):
        image.header = {"bad": None}


def test_files_are_those_of_h5py(small_cache, pixels):
    imgcache.write_stack(Stack(pixels), "ours.h5:/images", float16=True)
    with h5py.File("ours.h5") as file:
        assert_array_equal(file["images"], pixels.astype(np.float16))
        assert_array_equal(Stack(file["images"]), pixels.astype(np.float16))
    with h5py.File("theirs.h5", "w") as file:
        file["images"] = pixels
    found = imgcache.info("theirs.h5")
    assert (found.format, found.pixel_type, found.count, found.shape) == ("hdf5", "float32", 10, (24, 32))
    assert_array_equal(imgcache.open_stack(["theirs.h5", "theirs.h5"])[10:], pixels)


def test_a_volume_and_a_name_that_is_not_utf8(pixels):
    name = os.fsdecode(b"caf\xe9.mrc")
    with pytest.raises(FileNotFoundError) as caught:
        imgcache.open_stack(name)
    assert name in str(caught.value)
    imgcache.write_stack(Image(pixels), name)
    assert imgcache.info(name, volume=True).shape == pixels.shape
    assert imgcache.open_stack(name, stack=True).shape == pixels.shape


ERRORS = [
    (lambda: imgcache.Cache("tpu"), ValueError, "not a device"),
    (lambda: imgcache.Cache("cuda:99"), imgcache.DeviceUnavailable, "cuda:99"),
    (lambda: imgcache.Cache("cpu", gpu_memory="much"), ValueError, "much"),
    (lambda: imgcache.info("absent.mrcs"), FileNotFoundError, "absent.mrcs"),
    (lambda: imgcache.info(__file__), OSError, "test_images.py"),
    (lambda: imgcache.info("a\0b"), ValueError, "no file's name"),
    (lambda: imgcache.write_stack(np.ones(4), "absent/a.mrc"), FileNotFoundError, "absent/a.mrc"),
    (lambda: Image(np.ones((0, 4))), ValueError, r"\(0, 4\) is no image"),
    (lambda: Stack(np.ones(4)), ValueError, "is no stack"),
    (lambda: Image(np.ones(4), pixel_size=-1), ValueError, "pixel_size"),
    (lambda: Image.zeros((4, -1)), ValueError, "-1"),
    (lambda: Stack.zeros((-1, 4)), ValueError, "-1"),
    (lambda: Image.view(np.ones(4)), ValueError, "float32"),
    (lambda: imgcache.ifft(np.ones(4)), ValueError, "Fourier"),
    (
        lambda: imgcache.fft(Image.zeros((64, 64), cache=imgcache.Cache("cpu", gpu_memory=99))),
        MemoryError,
        "99",
    ),
]


@pytest.mark.parametrize(("call", "kind", "words"), ERRORS, ids=[words for *_, words in ERRORS])
def test_errors_are_ours_and_pythons(call, kind, words):
    with pytest.raises(kind, match=words) as caught:
        call()
    assert isinstance(caught.value, imgcache.Error)
    assert type(pickle.loads(pickle.dumps(caught.value))) is type(caught.value)


@pytest.mark.parametrize("paths", ["a: b.mrcs", ["here.mrcs", "a: b.mrcs"]], ids=str)
def test_a_missing_file_is_told_as_python_tells_it(pixels, paths):
    imgcache.write_stack(pixels, "here.mrcs")
    with pytest.raises(FileNotFoundError) as caught:
        imgcache.open_stack(paths)
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert (error.errno, error.filename) == (errno.ENOENT, "a: b.mrcs")
        (line,) = traceback.format_exception_only(type(error), error)
        assert line.startswith("imgcache.FileError: ")
        assert line.endswith("a: b.mrcs: cannot open: No such file or directory\n")


def test_wrong_types_are_named(pixels):
    with pytest.raises(TypeError, match="centerd"):
        imgcache.ccf(Stack(pixels), centerd=True)  # type: ignore[call-overload]  # mypy must see it too
    with pytest.raises(TypeError, match="array of numbers"):
        imgcache.fft(None)  # type: ignore[call-overload]
    with pytest.raises(TypeError, match="r0 cannot be 1.5"):
        imgcache.unwrap(pixels, r0=1.5)  # type: ignore[call-overload]
    with pytest.raises(TypeError, match="not 'cpu'"):
        Image(pixels, cache="cpu")  # type: ignore[arg-type]
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(Stack(pixels))
