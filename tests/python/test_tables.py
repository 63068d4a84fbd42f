"""Tables with all their columns. tests/tables has the conversions, which C++ does."""

import copy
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
        write_table(chosen.with_poses(poses, binned, by_position=True), "out.star")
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


def test_with_poses_finds_each_rows_image_in_any_order(star):
    images = imgcache.open_stack(star)
    poses = {"image": images.indices, "alpha": np.arange(40.0), "tx": 0, "ty": 0}
    order = np.random.default_rng(1).permutation(40)
    for table in star, star.convert("csv"), star.convert("lst"):
        assert_allclose(table[order].with_poses(poses, images).poses()["alpha"], order, atol=1e-4)
        assert_allclose(table.with_poses(poses, images[order]).poses()["alpha"], np.arange(40), atol=1e-4)
        with pytest.raises(imgcache.InvalidArgument):
            table[:20].with_poses(poses, images[20:])
    copied = Stack(np.array(images), pixel_size=10)
    with pytest.raises(imgcache.InvalidArgument, match="by_position"):
        star.with_poses(poses, copied)
    assert_allclose(
        star.with_poses(poses, copied, by_position=True).poses()["alpha"], np.arange(40), atol=1e-4
    )


def old_star(**columns):
    """As RELION 3.0 wrote it, of a stack without a pixel size."""
    imgcache.write_stack(np.ones((2, 8, 8), np.float32), "bare.mrcs")
    rows = {"rlnImageName": ["1@bare.mrcs", "2@bare.mrcs"], "rlnDefocusU": [9000, 9100], "rlnClassNumber": 0}
    return Table(rows | {"rlnAnglePsi": 0, "rlnOriginX": [1, 2], "rlnOriginY": 0} | columns)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["csv", "lst"])
def test_the_pixel_size_beside_ctfs_survives_another_format(format):
    optics = {"rlnVoltage": 300, "rlnSphericalAberration": 2.7}
    known = old_star(rlnDetectorPixelSize=5, rlnMagnification=40000, **optics).convert(format).convert("star")
    assert imgcache.open_stack(known)[1].pixel_size == 1.25
    assert known["rlnMagnification"].tolist() == [40000, 40000]
    unknown = old_star(**optics).convert(format).convert("star")
    assert imgcache.open_stack(unknown)[1].pixel_size is None
    for table in known, unknown:
        assert_allclose(table.poses()["tx"], [1, 2])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["csv", "lst"])
def test_columns_that_cannot_be_translated_are_carried(format):
    back = old_star().convert(format).convert("star")
    assert (back["rlnDefocusU"].tolist(), back["rlnClassNumber"].tolist()) == ([9000, 9100], [0, 0])


@pytest.mark.parametrize("name", ["e.csv", "e.lst", "e.json", "e.star"])
def test_a_filter_that_keeps_nothing_can_be_written(star, name):
    write_table(star[:0], name)
    assert "mrcs" not in Path(name).read_text()
    if name in ("e.csv", "e.star"):
        assert (len(read_table(name)), "rlnDefocusU" in read_table(name)) == (0, True)


def test_columns_are_chosen_by_a_list_and_a_copy_is_apart(star):
    assert star[["rlnImageName", "rlndefocusu"]].columns == ["rlnImageName", "rlnDefocusU"]
    other = copy.deepcopy(star)
    del other["rlnDefocusU"]
    assert "rlnDefocusU" in star


def test_a_table_in_hdf5(tmp_path):
    path = f"{tmp_path}/a.h5:/group/table"
    table = imgcache.Table({"id": [2**62 + 1, -1], "size": [0.1, np.nan], "é {}": ['=1, "x"\n', "007"]})
    for _ in range(2):
        imgcache.write_table(table, path)
    found = imgcache.read_table(path)
    assert found.columns == table.columns
    for name in table.columns:
        np.testing.assert_array_equal(found[name], table[name])

    imgcache.write_stack(np.zeros((1, 2, 2), np.float32), f"{tmp_path}/a.h5:/images")
    with pytest.raises(imgcache.FileError, match="the option force"):
        imgcache.write_table(table, f"{tmp_path}/a.h5:/images")
    imgcache.write_table(table, f"{tmp_path}/a.h5:/images", force=True)
    with pytest.raises(imgcache.FileError, match="limit is 900"):
        imgcache.write_table({f"c{i}": [1.5] for i in range(901)}, path)
    imgcache.write_table({f"c{i}": [1.5] for i in range(900)}, path)
