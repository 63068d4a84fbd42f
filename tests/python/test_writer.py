"""Appending to a file."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import imgcache
from imgcache import Stack, StackWriter


def test_the_file_appears_with_all_that_was_appended(small_cache, pixels):
    reused = np.empty((24, 32), np.float32)
    with StackWriter("out.hdf") as writer:
        writer.append(Stack(pixels[:7], pixel_size=2))
        for each in pixels[7:]:
            reused[:] = each
            writer.append(reused)
        with pytest.raises(imgcache.InvalidArgument, match="cannot follow"):
            writer.append(np.ones((4, 4)))
        assert (len(writer), Path("out.hdf").exists()) == (10, False)
    written = imgcache.open_stack("out.hdf")
    assert_array_equal(written, pixels)
    assert written[0].pixel_size == 2
    with pytest.raises(imgcache.InvalidArgument, match="out.hdf: the writer is closed"):
        writer.append(pixels)


def test_an_exception_leaves_the_earlier_file(pixels):
    imgcache.write_stack(pixels[:2], "out.mrcs")
    with pytest.raises(KeyError), StackWriter("out.mrcs") as writer:  # noqa: PT012
        writer.append(pixels)
        raise KeyError
    assert [path.name for path in Path().iterdir()] == ["out.mrcs"]
    assert imgcache.info("out.mrcs").count == 2


def test_an_append_that_was_stopped_cannot_be_committed(small_cache, pixels):
    with pytest.raises(imgcache.InvalidArgument, match="closed"), StackWriter("out.mrcs") as writer:  # noqa: SIM117
        with pytest.raises(ZeroDivisionError):
            writer.append(Stack(pixels), progress=lambda done, total: done / 0)
    assert not list(Path().iterdir())


def test_a_writer_that_is_dropped_warns(pixels):
    writer = StackWriter("out.mrcs")
    writer.append(pixels)
    with pytest.warns(UserWarning, match="10 images not written"):
        del writer
    assert not list(Path().iterdir())
