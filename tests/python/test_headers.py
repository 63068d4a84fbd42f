"""Editing headers and CTFs: of images, of writable stacks, and of a file's stack through a view."""

import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import imgcache
from imgcache import Ctf, Image, Stack

CTF = Ctf(12345.678901234, 11000, 33, 200, 2, 0.07, 15, "phase_flipped")


def test_an_images_header_is_edited_as_a_dictionary(pixels):
    image = Image(pixels[0], pixel_size=2)
    earlier = image.header
    image.header["name"] = "a"
    image.header.update(count=3, curve=np.array([0.5, 1.5]))
    image.header["count"] += 1
    image.header |= {"more": True}
    assert image.header.setdefault("name", "b") == "a"
    assert image.header.pop("more") is True
    del image.header["apix_z"]
    assert image.header == {"apix_x": 2, "apix_y": 2, "name": "a", "count": 4, "curve": [0.5, 1.5]}
    assert "name" not in earlier
    earlier["late"] = 1  # it undoes none of the edits since
    assert (image.header["late"], image.header["name"]) == (1, "a")
    assert pickle.loads(pickle.dumps(image.header)) == image.header
    with pytest.raises(TypeError, match="cannot hold 'name'"):
        image.header["name"] = None


def test_an_images_pixel_size_and_ctf_are_set_and_removed(pixels):
    image = Image(pixels[0])
    assert image.ctf is None
    image.ctf, image.pixel_size = CTF, 1.5
    image.header["name"] = "a"
    assert (image.ctf, image.pixel_size) == (CTF, 1.5)
    imgcache.write_stack(image, "one.hdf")
    stored = imgcache.open_stack("one.hdf").ctf(0)
    assert stored
    assert dataclasses.astuple(stored)[:-1] == pytest.approx(dataclasses.astuple(CTF)[:-1], rel=1e-6)
    assert stored.correction == "phase_flipped"

    del image.header["ctf_phase_flipped"]
    assert image.ctf.correction == "none"
    image.ctf, image.pixel_size = None, None
    assert (image.ctf, image.pixel_size) == (None, None)
    with pytest.raises(imgcache.InvalidArgument, match="voltage"):
        image.ctf = Ctf(1e4, 1e4, voltage=0)
    with pytest.raises(imgcache.InvalidArgument, match="pixel_size"):
        image.pixel_size = -1


def test_a_writable_stack_takes_ctfs(pixels):
    stack = Stack(pixels, pixel_size=2)
    stack.set_ctf(-1, CTF)
    stack[2:].set_header(0, {"ctf": CTF})
    assert [stack.ctf(i) for i in (0, 2, 9)] == [None, CTF, CTF]
    assert stack[9].pixel_size == 2


def test_a_view_edits_a_files_headers_and_reads_no_pixels(small_cache, simulated):
    file = imgcache.open_stack(simulated / "particles.star")[10:20]
    ctfs = [dataclasses.replace(CTF, defocus_u=1000.0 * i) for i in range(10)]
    view = file.with_headers({"name": "a", "imgcache.bottom_up": None}, pixel_size=np.arange(1, 11), ctf=ctfs)
    assert [(image.pixel_size, image.ctf) for image in view] == list(zip(range(1, 11), ctfs, strict=True))
    assert view.header(3)["name"] == "a"
    assert "imgcache.bottom_up" not in view.header(3)
    assert small_cache.counters()["bytes_read"] == 0
    assert (file[3].pixel_size, list(view.indices)) == (10, list(range(10, 20)))
    assert imgcache.bin(view[2:], 2)[1].pixel_size == 8
    assert_array_equal(view, file)
    with pytest.raises(imgcache.InvalidArgument, match="with_headers"):
        file.set_ctf(0, CTF)
    with pytest.raises(imgcache.InvalidArgument, match="ctf has 1 values for a stack of 10"):
        file.with_headers(ctf=[CTF])
    with pytest.raises(imgcache.InvalidArgument, match="finite"):
        file.with_headers(ctf=Ctf(np.nan, 0))


def test_assigning_an_array_changes_only_the_pixels(pixels):
    stack = Stack(pixels[:3], pixel_size=2)
    stack.set_ctf(0, CTF)
    stack[0] = pixels[1]
    stack[1:] = pixels[:2]
    assert (stack.ctf(0), [image.pixel_size for image in stack]) == (CTF, [2, 2, 2])
    stack[0] = Image(pixels[1])
    assert stack.header(0) == {}


def test_binning_leaves_nothing_stale_of_an_eman_file(pixels):
    projection = np.array([[1, 0, 0, 4], [0, 1, 0, -2], [0, 0, 1, 0]], np.float32)
    images = Stack(pixels[:1], pixel_size=2).with_headers({"xform.projection": projection}, ctf=CTF)
    imgcache.write_stack(images, "a.hdf")
    opened = imgcache.open_stack("a.hdf")
    header = imgcache.shift(imgcache.bin(opened, 2), 1, 0).header(0)
    assert ("sigma" in opened.header(0), "sigma" in header) == (True, False)
    assert float(header["ctf"].split()[7]) == 4
    assert_array_equal(header["xform.projection"][:2, 3], [3, -1])


def test_writing_a_result_warns_of_its_ctfs(pixels):
    result = imgcache.normalise(Stack(pixels, pixel_size=2).with_headers(ctf=CTF))
    with pytest.warns(UserWarning, match="dropped the CTFs"):
        imgcache.write_stack(result, "a.mrcs")
