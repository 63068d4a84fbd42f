"""Tables with all their columns. tests/tables has the conversions, which C++ does."""

from pathlib import Path

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import imgcache
from imgcache import Stack, Table, read_table, write_table


@pytest.fixture
def star(simulated):
    return read_table(simulated / "particles.star")


def test_columns_are_typed_arrays_and_rows_are_chosen_as_in_numpy(star):
    assert (len(star), star.format, star.blocks) == (40, "star", ["optics"])
    assert_array_equal(star["rlnDefocusU"], 9000 + 200 * np.arange(40))
    assert star["rlnDefocusU"].dtype == np.int64
    assert star.block("optics")["rlnImagePixelSize"].tolist() == [10.0]
    assert star[star["rlnDefocusAngle"] < 8]["rlnDefocusV"].tolist() == [9500, 9700]
    assert star[[-1, 0]]["rlnDefocusAngle"].tolist() == star[::-39]["rlnDefocusAngle"].tolist() == [156, 0]
    assert pandas.DataFrame(dict(star)).shape == (40, 5)
    with pytest.raises(IndexError):
        star[[40]]


def test_a_write_that_would_not_reach_the_table_is_refused(star):
    with pytest.raises(ValueError, match="read-only"):
        star["rlnDefocusU"][0] = 1
    with pytest.raises(imgcache.InvalidArgument, match="nobody could see"):
        star[:3]["rlnDefocusU"] = 1
    with pytest.raises(imgcache.InvalidArgument, match="has 40 rows"):
        star["short"] = [1, 2]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.json", "t.star"])
def test_a_data_frame_survives_a_file(name):
    frame = pandas.DataFrame(
        {
            "id": ["007", "a, b", "=1+1"],
            "big": [2**60, -1, 0],
            "x": [0.1, np.nan, 1e-30],
            "note": ["Å", None, '"q"'],
        }
    )
    write_table(frame, name)
    table = read_table(name)
    assert table.columns == list(frame)
    for column in "id", "big", "x":
        assert_array_equal(table[column], frame[column].tolist())
    assert table["note"].tolist() == ["Å", "", '"q"']


def test_poses_of_binned_particles_go_back_into_their_star_file(star):
    star["grid"] = "007"
    chosen = star[5:9]
    particles = imgcache.open_stack(chosen)
    binned = Stack(np.array(particles)[:, ::2, ::2], pixel_size=20)
    poses = pandas.DataFrame(
        {"image": [3, 0, 1], "reference": [2, 0, 1], "alpha": 0, "tx": [3, 0, 1], "ty": -0.5}
    )
    with pytest.warns(UserWarning, match="1 of 4 rows have no result"):
        write_table(chosen.with_poses(poses, binned), "out.star")
    out = read_table("out.star")
    assert out["rlnOriginXAngst"].tolist() == [0, 20, 60]
    assert out["rlnOriginYAngst"].tolist() == [-10] * 3
    assert out["rlnClassNumber"].tolist() == [1, 2, 3]
    assert out["grid"].tolist() == ["007"] * 3
    assert out.poses()["tx"].tolist() == [0, 2, 6]
    assert_array_equal(imgcache.open_stack("out.star"), np.array(particles)[[0, 1, 3]])


@pytest.mark.parametrize("name", ["poses.csv", "poses.json", "poses.star", "poses.lst"])
def test_a_table_of_the_command_moves_images_as_the_command_does(command, simulated, name):
    particles, references = simulated / "particles.star", simulated / "references.mrcs"
    command("align", particles, references, "-o", name, "--no-mirror", "--images", "3:9", "--device", "cpu")
    command("transform", particles, name, "-o", "moved.mrcs", "--device", "cpu")
    table, expected = read_table(name), np.array(imgcache.open_stack("moved.mrcs"))
    with pytest.warns(UserWarning, match="rows for 6 of 40"):
        assert_allclose(imgcache.transform(particles, table), expected, atol=1e-5)
    assert_allclose(imgcache.transform(imgcache.open_stack(table), table[::-1]), expected[::-1], atol=1e-5)
    with pytest.raises(imgcache.InvalidArgument, match="by_position=True"):
        imgcache.transform(references, table)


def test_a_table_of_python_says_which_images_it_is_about(command, pixels):
    imgcache.write_stack(pixels[..., :24], "a.mrcs")
    imgcache.write_stack(-pixels[..., :24], "b.mrcs")
    images = imgcache.open_stack("a.mrcs")[[7, 2]]
    poses = imgcache.align(images, images)
    Path("results").mkdir()
    write_table(imgcache.list_images(images).with_poses(poses, images), "results/poses.csv")
    frame = pandas.read_csv("results/poses.csv")
    assert (list(frame["file"]), list(frame["index"])) == (["a.mrcs"] * 2, [7, 2])
    command("transform", "a.mrcs", "results/poses.csv", "-o", "moved.mrcs", "--device", "cpu")
    assert_array_equal(imgcache.open_stack("moved.mrcs"), imgcache.transform(images, poses))
    with pytest.raises(imgcache.InvalidArgument, match="by_position=True"):
        imgcache.transform("b.mrcs", frame)

    rounded = frame.assign(checksum=float(f"{frame.checksum[0]:.5E}"))  # as by a spreadsheet
    assert_array_equal(imgcache.transform(images, rounded), imgcache.transform(images, poses))


def test_by_position_minds_the_order_of_tiff_rows(pixels):
    imgcache.write_stack(pixels, "a.tif")
    imgcache.write_stack(pixels, "copy.tif")
    bottom = imgcache.open_stack("a.tif", tiff_rows="bottom")
    table = imgcache.list_images(bottom).with_poses({"alpha": 0, "tx": 1, "ty": 2}, bottom)
    expected = np.array(imgcache.transform(bottom, table))[:, ::-1]
    with pytest.raises(imgcache.InvalidArgument, match="tiff_rows"):
        imgcache.transform("copy.tif", table, by_position=True)
    top = imgcache.open_stack("copy.tif", tiff_rows="top")
    assert_allclose(imgcache.transform(top, table, by_position=True), expected, atol=1e-5)


def test_join_and_concatenate(star, simulated):
    ice = imgcache.list_images(imgcache.open_stack(simulated / "particles.mrcs")[[5, 1]])
    ice["ice"] = [50, 10]
    with pytest.warns(UserWarning, match="38 of the 40 rows"):
        joined = imgcache.join(star, ice)
    assert (joined["ice"].tolist(), joined["rlnDefocusU"].tolist()) == ([10, 50], [9200, 10000])
    named = imgcache.join(joined, {"ice": [50, 10], "kind": ["thick", "thin"]}, "ice")
    both = imgcache.concatenate([named, Table(named[:1])])
    assert (both["kind"].tolist(), both.blocks) == (["thin", "thick", "thin"], ["optics"])
