"""How tables number images, and how transform and average find the row for each."""

import h5py
import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import imgcache
from imgcache import Stack


@pytest.fixture
def stack(small_cache, pixels):
    imgcache.write_stack(pixels[..., :24], "stack.mrcs")
    return imgcache.open_stack("stack.mrcs")


def poses_for(numbers):
    """Each image has a pose of its own."""
    numbers = np.array(numbers, np.int64)
    return pandas.DataFrame(
        {"image": numbers, "reference": numbers % 2, "alpha": 30 * numbers, "tx": 1, "ty": 0}
    )


def assert_takes(images, poses, stack, expected):
    """`expected` are the numbers in `stack` of the images that are used, in the order of the result."""
    chosen, in_order = np.array(stack)[expected], poses_for(expected).drop(columns="image")
    assert_array_equal(imgcache.transform(images, poses), imgcache.transform(chosen, in_order))
    assert_allclose(imgcache.average(images, poses, 2), imgcache.average(chosen, in_order, 2), atol=1e-5)


@pytest.mark.parametrize(
    ("which", "numbers", "expected"),
    [
        (np.s_[:], range(9, -1, -1), [9, 8, 7, 6, 5, 4, 3, 2, 1, 0]),
        (np.s_[:], [7, 2, 5], [7, 2, 5]),
        (np.s_[4:8], [6, 5], [6, 5]),
        (np.s_[:3], range(9, -1, -1), [2, 1, 0]),
        ([8, 1, 4], range(10), [1, 4, 8]),
        ([3, 5, 3], [3, 5, 3], [3, 5, 3]),
        ([3, 5, 3], range(10), [3, 3, 5]),
        ([3, 3, 5], [3, 5, 3], [3, 5, 3]),
    ],
    ids=["sorted", "filtered", "slice", "head", "gathered", "repeats", "resampled", "sorted repeats"],
)
def test_rows_are_found_by_image(stack, which, numbers, expected):
    part, poses = stack[which], poses_for(numbers).assign(score=0.5)
    assert_takes(part, poses, stack, expected)
    assert_takes(Stack(part), poses.to_records(), stack, expected)
    assert_takes(imgcache.clip(part, (24, 24)), poses, stack, expected)
    assert list(imgcache.transform(part, poses).indices) == expected


def test_arrays_lists_and_empty_tables(stack):
    for images in np.array(stack), list(stack):
        assert_takes(images, poses_for([7, 2, 5]), stack, [7, 2, 5])
    assert len(imgcache.transform(stack, poses_for([]))) == 0


def test_the_best_of_several_rows_counts(stack):
    best = poses_for([6, 3]).assign(score=0.9)
    poses = pandas.concat([best.assign(alpha=1, score=np.nan), best[::-1], best.assign(alpha=2, score=0.1)])
    assert_takes(stack, poses, stack, [6, 3])
    assert_takes(stack[[3, 3, 3]], poses, stack, [3, 3, 3])


def test_one_image_takes_its_own_row(stack):
    poses = poses_for(range(10)).to_records()
    for row in poses[3], poses[3:4]:
        assert_array_equal(imgcache.transform(stack[3], row), imgcache.transform(stack, poses)[3])


@pytest.mark.filterwarnings("ignore:.*have gaps")
def test_numbers_skip_a_files_gaps(stack):
    imgcache.write_stack(stack, "gaps.hdf")
    with h5py.File("gaps.hdf", "r+") as file:
        del file["MDF/images/2"]
    assert_takes("gaps.hdf", poses_for([9, 3, 1]), stack, [9, 3, 1])
    with pytest.raises(ValueError, match="name image 2"):
        imgcache.transform("gaps.hdf", poses_for(range(10)))


@pytest.mark.parametrize("function", [imgcache.transform, imgcache.average])
def test_what_cannot_be_matched_is_refused(stack, function):
    for images, poses, words in [
        (np.array(stack[2:8]), poses_for(range(2, 8)), "name image 6"),
        (np.array(stack[2:8]), poses_for(range(10)), "name image 6"),
        (stack[2:8], poses_for(range(6)), "name image 0"),
        (stack, poses_for([1, 1]), "several rows for image 1"),
        (stack, poses_for([1]).assign(image=0.5), "whole numbers"),
        (stack[3], poses_for(range(10)), "not of 10"),
        (stack, "p.csv", "p.csv: poses must be a table, not a file"),
    ]:
        with pytest.raises(imgcache.InvalidArgument, match=words):
            function(images, poses)


def test_a_sorted_and_filtered_table_gives_the_commands_images(command, simulated):
    particles = simulated / "particles.star"
    poses = pandas.DataFrame(imgcache.align(particles, simulated / "references.mrcs", top=2))
    poses.sort_values("score")[30:].astype({"mirror": int}).to_csv("poses.csv", index=False)
    command("transform", particles, "poses.csv", "-o", "moved.mrcs", "--device", "cpu")
    moved = imgcache.transform(particles, pandas.read_csv("poses.csv"))
    assert_allclose(moved, imgcache.open_stack("moved.mrcs"), atol=1e-4)


def test_references_and_averages_go_by_their_numbers_in_the_file(cache, simulated):
    references = imgcache.open_stack(simulated / "references.mrcs")
    particles = references[[3, 2, 3]]
    poses = imgcache.align(particles, references[2:])
    assert list(poses["reference"]) == [3, 2, 3]
    assert [image.header["ptcl_repr"] for image in imgcache.average(particles, poses)] == [0, 0, 1, 2]


@pytest.mark.filterwarnings("ignore:.*cut.mrcs")
def test_skipped_images_are_unreadable(cache, pixels, tmp_path):
    images = pixels[:3, :, :24].copy()
    images[1, 12, 12] = np.nan
    for name in "whole.mrcs", "cut.mrcs":
        imgcache.write_stack(images, name)
    (tmp_path / "cut.mrcs").write_bytes((tmp_path / "cut.mrcs").read_bytes()[:1100])
    stack = imgcache.open_stack(["whole.mrcs", "cut.mrcs"], skip_bad=True)
    expected = ["ok", "not_finite", "ok"] + 3 * ["unreadable"]
    assert list(imgcache.align(stack, images[0])["status"]) == expected
    assert list(imgcache.ccf_peaks(stack[1:], images[0])["status"]) == expected[1:]
    assert list(imgcache.ccf_peaks(stack[::-1], images[0])["status"]) == expected[::-1]
