"""A file's stack is pickled as its files' names, and what was chosen of them."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import imgcache
from imgcache import Ctf, Stack

WORKER = """
import imgcache, multiprocessing, numpy, os

def read(stack):
    return numpy.array(stack), list(stack.indices), stack[0].pixel_size

if __name__ == "__main__":
    stack = imgcache.open_stack("lists/particles.star")
    chosen = [stack, stack[2:8][1:], stack[[7, 2]], stack.with_headers(pixel_size=3)[::-2]]
    expected = [read(each) for each in chosen]
    os.chdir("lists")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        numpy.testing.assert_equal(pool.map_async(read, chosen).get(200), expected)
"""


def test_a_spawned_worker_in_another_folder_reads_the_same_images(python, pixels):
    Path("lists").mkdir()
    imgcache.write_stack(pixels, "stack.mrcs")
    imgcache.write_stack(-pixels, "lists/stack.mrcs")  # what the name would find from the worker's folder
    rows = "".join(f"{10 - i}@stack.mrcs\n" for i in range(10))
    Path("lists/particles.star").write_text(f"data_\nloop_\n_rlnImageName\n{rows}")
    Path("worker.py").write_text(WORKER)
    python(Path("worker.py").resolve())


def test_it_keeps_the_options_and_the_edits_and_holds_no_pixels(cache, pixels):
    for name in "a.tif", "b.tif":
        imgcache.write_stack(pixels, name, tiff_rows="top")
    stack = imgcache.open_stack(["a.tif", "b.tif"], tiff_rows="bottom")[5:].with_headers(ctf=Ctf(1e4, 2e4))[
        [0, 9]
    ]
    pickled = pickle.dumps(stack)
    assert len(pickled) < pixels[0].nbytes / 2
    os.chdir("/")
    again = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert_array_equal(again, pixels[[5, 4], ::-1])
    assert (list(again.indices), again.ctf(1), again.cache) == ([5, 14], Ctf(1e4, 2e4), cache)


@pytest.mark.parametrize(
    "change",
    [
        "chosen *= 2",
        "chosen[:1] += 2",
        "chosen[0] = pixels[0]",
        "chosen.modify_cpu()[:] = 0",
        "chosen.set_header(0, {})",
        "imgcache.insert_clip(chosen, pixels[0, :2], (0, 0))",
    ],
)
def test_a_selection_that_was_changed_is_refused(pixels, change):
    imgcache.write_stack(pixels, "stack.mrcs")
    chosen = imgcache.open_stack("stack.mrcs")[[3, 1]]
    views = chosen[1:], chosen.with_headers(pixel_size=2)
    exec(change, {"chosen": chosen, "pixels": pixels, "imgcache": imgcache})
    for stack in chosen, *views, chosen[[0]]:
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(stack)


def test_results_and_replaced_files_are_refused(pixels):
    imgcache.write_stack(pixels, "stack.mrcs")
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(Stack(imgcache.normalise("stack.mrcs")))
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(imgcache.open_stack("stack.mrcs") * 2)
    pickled = pickle.dumps(imgcache.open_stack("stack.mrcs")[:2])
    imgcache.write_stack(np.ones((3, 24, 32)), "stack.mrcs")
    with pytest.raises(imgcache.FileError, match=r"stack.mrcs: holds \(3, 24, 32\)"):
        pickle.loads(pickled)
