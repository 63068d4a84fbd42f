"""A write that nobody could see is an error, and every other write is as it was."""

import copy
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import imgcache
from imgcache import Image, Stack

HEADER = {"name": "a", "curve": [0.5, 1.5], "xform.align2d": np.eye(3, 4)}

UNSEEN = [
    "imgcache.fill(stack[1], 2)",
    "imgcache.add(stack[1], 2)",
    "imgcache.subtract(stack[-1], pixels[0])",
    "imgcache.multiply(stack[2:][1], stack[0])",
    "imgcache.scale(stack[1], 2)",
    "imgcache.scale(image=stack[1], factor=2)",
    "imgcache.scale(Stack.view(pixels)[1], 2)",
    "imgcache.scale(Image(pixels[0]), 2)",
    "imgcache.scale(stack[1].clone(), 2)",
    "imgcache.scale(imgcache.ccf(stack[1]), 2)",
    "imgcache.insert_clip(stack[1], np.ones((2, 2)), (0, 0))",
    "imgcache.insert_clip(stack[[1, 2]], np.ones((2, 2)), (0, 0))",
    "imgcache.insert_clip(Stack(pixels), np.ones((2, 2)), (0, 0))",
    "stack[1].modify_cpu()[:] = 0",
    "stack[1].modify_gpu()",
    "stack[::2].modify_cpu()[:] = 0",
    "stack[[1, 2]][:1].modify_gpu()",
    "stack[[1, 2]][0] = pixels[0]",
    "stack[np.arange(10) > 4][1:][0] = pixels[0]",
    "stack[::-1].set_header(0, {})",
    "Stack.view(pixels).set_header(0, {})",
    "stack[1].header = {}",
    "stack[1].header['name'] = 'b'",
    "stack[1].header.update(name='b')",
    "del stack[1].header['name']",
    "header = stack[1].header; header['name'] = 'b'",
    "stack[1].pixel_size = 2",
    "stack[1].ctf = imgcache.Ctf(1e4, 1e4)",
    "stack[[1]].set_ctf(0, imgcache.Ctf(1e4, 1e4))",
    "stack.with_headers(pixel_size=2).set_header(0, {})",
    "imgcache.divide(stack[[1, 2]], 2)",
    "imgcache.fill(stack[::2], 2)",
    "imgcache.scale(stack + 1, 2)",
    "stack[[1, 2]][:] *= 2",
    "for each in stack: each *= 2",
    "for each in stack: each.header['name'] = 'b'",
    "for each in stack: each.pixel_size = 2",
    "Image.view(pixels[0]).header = {}",
    "stack.header(1)['name'] = 'b'",
    "del stack.header(1)['name']",
    "stack.header(1).update(name='b')",
    "stack.header(1).pop('name')",
    "stack.header(1)['curve'][0] = 2",
    "image.header['curve'].append(2)",
    "for each in stack: imgcache.scale(each, 2)",
    "for each in stack[:2]: each.header = {}",
    "for i, each in enumerate(stack[:2]): imgcache.fill(each, i)",
    "for each in stack: each.modify_cpu()[:] = 0",
    "[imgcache.scale(each, 2) for each in stack]",
    "for i in range(3): imgcache.scale(stack[i], 2)",
]

IMPOSSIBLE = [
    "imgcache.scale(pixels[0], 2)",
    "imgcache.insert_clip('a.mrcs', np.ones((2, 2)), (0, 0))",
    "image.header['xform.align2d'][0, 3] = 2",
    "stack.header(1)['xform.align2d'][0, 3] = 2",
    "image.ctf.defocus_u = 2",
    "stack.pixel_size = 2",
    "stack.header = {}",
    "np.asarray(stack)[0] = 0",
]


@pytest.fixture
def stack(small_cache, pixels):
    made = Stack(pixels)
    made.set_header(1, HEADER)
    return made


@pytest.mark.parametrize("in_function", [False, True])
@pytest.mark.parametrize("statement", UNSEEN + IMPOSSIBLE)
def test_it_is_an_error_and_changes_nothing(stack, pixels, statement, in_function):
    before = pixels.copy()
    code = f"def run():\n {statement}\nrun()" if in_function else statement
    kinds = (imgcache.InvalidArgument,) if statement in UNSEEN else (TypeError, ValueError, AttributeError)
    with pytest.raises(kinds):
        exec(code, globals() | {"stack": stack, "pixels": pixels, "image": stack[1]})
    assert_array_equal(stack, before)
    assert_array_equal(pixels, before)
    np.testing.assert_equal(stack.header(1), HEADER)


def test_temporaries_that_share_their_pixels_are_written(stack, pixels):
    expected = pixels.copy()
    stack[2:][0] = pixels[0]
    stack[3:5].modify_cpu()[:] = 1
    imgcache.insert_clip(stack[5:7], np.full((24, 32), 2), (0, 0))
    stack[7:][1:].set_header(0, {"name": "c"})
    expected[2], expected[3:5], expected[5:7] = pixels[0], 1, 2
    assert_array_equal(stack, expected)
    assert stack.header(8) == {"name": "c"}

    imgcache.fill(Image.view(pixels[0]), 3)
    Stack.view(pixels)[1:][0] = np.full((24, 32), 3)
    assert (pixels[:2] == 3).all()


def test_whatever_keeps_an_image_sees_its_writes(stack, pixels):
    class Holder:
        image = stack[0]

    listed, named, chosen = [stack[1]], {"image": stack[2]}, stack[[3, 4]]
    imgcache.scale(Holder.image, 2)
    imgcache.scale(listed[0], 2)
    imgcache.scale(named["image"], 2)
    listed[0].header = {"name": "b"}
    chosen[:1][0] = 2 * pixels[3]
    assert_array_equal(Stack([Holder.image, *listed, named["image"], chosen[0]]), 2 * pixels[:4])
    assert_array_equal(stack, pixels)


def test_a_loop_may_store_keep_or_use_what_it_writes(stack, pixels):
    kept, means = [], []
    for image in stack:
        imgcache.scale(image, 2)
        kept.append(image)
    for image in stack:
        imgcache.fill(image, 3)
        means.append(imgcache.statistics(image).mean)
    for position, image in enumerate(stack):
        imgcache.scale(image, 2)
        stack[position] = image
    assert_array_equal(Stack(kept), 2 * pixels)
    assert_array_equal(stack, 2 * pixels)
    assert means == [3] * 10


def test_a_named_header_is_a_plain_dictionary(stack):
    header = stack.header(1)
    header["name"] = "b"
    header["curve"][0] = 2.5
    del header["xform.align2d"]
    stack.set_header(1, header)
    for alike in copy.deepcopy(header), pickle.loads(pickle.dumps(header)), json.loads(json.dumps(header)):
        assert stack.header(1) == alike == {"name": "b", "curve": [2.5, 1.5]}
