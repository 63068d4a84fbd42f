"""Python warns of what the command tells, in the same words."""

import re
import subprocess
import warnings
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import imgcache


def warned(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = call()
    assert all(each.filename == __file__ for each in caught)
    return result, [str(each.message) for each in caught]


def told(program, *words):
    result = subprocess.run([program, *words, "--device", "cpu"], check=True, capture_output=True, text=True)
    return re.findall(r"(?:warning: |note: |(?=no result))(.*)", result.stderr)


def damage(name, pixels):
    """Spoils images 6 and 7 of HDF5, and cuts the other formats within image 6."""
    if name.endswith(".h5"):
        with h5py.File(name, "w") as file:
            images = file.create_dataset("images", data=pixels, chunks=(2, 24, 32), compression="gzip")
            offset = images.id.get_chunk_info(3).byte_offset
        with Path(name).open("r+b") as file:
            file.seek(offset + 100)
            file.write(bytes(64))
        return [6, 7]
    imgcache.write_stack(pixels[:7], name)
    length = Path(name).stat().st_size - 1000
    imgcache.write_stack(pixels, name)
    Path(name).write_bytes(Path(name).read_bytes()[:length])
    return [6, 7, 8, 9]


@pytest.mark.parametrize("alone", [True, False])
@pytest.mark.parametrize("name", ["bad.mrcs", "bad.spi", "bad.h5"])
def test_a_damaged_file_gives_its_readable_images(cache, program, pixels, name, alone):
    expected = pixels.copy()
    expected[damage(name, pixels)] = np.nan
    imgcache.write_stack(pixels, "good.mrcs")
    paths = [name] if alone else [name, "good.mrcs"]
    with pytest.raises(imgcache.FileError, match=name):
        np.array(imgcache.open_stack(paths))

    lines = told(program, "convert", *paths, "-o", "command.mrcs", "--skip-bad")
    assert f"; skipped images 6-{7 if name == 'bad.h5' else 9} of " in lines[-1]
    array, ours = warned(lambda: np.array(imgcache.open_stack(paths, skip_bad=True)))
    assert ours == lines
    _, ours = warned(lambda: imgcache.write_stack(imgcache.open_stack(paths, skip_bad=True), "python.mrcs"))
    assert ours == lines
    for images in array, imgcache.open_stack("command.mrcs"), imgcache.open_stack("python.mrcs"):
        assert_array_equal(images[:10], expected)

    lines = told(program, "ccf", *paths, "good.mrcs", "--peaks", "peaks.csv", "--skip-bad")
    table, ours = warned(lambda: imgcache.ccf_peaks(imgcache.open_stack(paths, skip_bad=True), "good.mrcs"))
    assert sorted(ours) == sorted(lines)
    assert_array_equal(table["status"][:10] == "unreadable", np.isnan(expected[:, 0, 0]))


def test_a_file_without_a_readable_image_is_an_error(pixels):
    damage("bad.mrcs", pixels)
    with pytest.raises(imgcache.FileError, match="no image can be read"):
        imgcache.open_stack("bad.mrcs", skip_bad=True, volume=True)
    Path("bad.mrcs").write_bytes(Path("bad.mrcs").read_bytes()[:2000])
    with pytest.raises(imgcache.FileError, match="truncated"):
        imgcache.open_stack("bad.mrcs", skip_bad=True)


def test_an_input_without_rows_is_told_once(pixels):
    imgcache.write_stack(pixels, "good.mrcs")
    stack, (line,) = warned(lambda: imgcache.open_stack(["good.mrcs", "absent.mrcs"], skip_bad=True))
    assert "absent.mrcs" in line
    assert warned(lambda: imgcache.fft(stack))[1] == []
    assert warned(lambda: imgcache.info(["good.mrcs", "absent.mrcs"], skip_bad=True))[1] == [line]


def test_transform_tells_what_it_leaves_out_or_unmoved(pixels):
    poses = {"image": [1, 2, 2], "alpha": [np.nan, 0, 9], "tx": [np.nan, 0, 0], "ty": [np.nan, 0, 0]}
    _, lines = warned(lambda: imgcache.transform(pixels, poses | {"score": [np.nan, 1, 0]}))
    assert lines == [
        "where an image has several rows, that of the highest score is used",
        "the table has rows for 2 of 10 images; only those are given",
        "1 image without a pose copied unchanged",
    ]


def test_a_truncated_tiff_gives_the_pages_before_the_cut(pixels):
    with tifffile.TiffWriter("cut.tif") as file:
        for page in pixels:
            file.write(page, contiguous=False)
    whole = Path("cut.tif").read_bytes()
    Path("cut.tif").write_bytes(whole[: len(whole) * 65 // 100])
    with pytest.raises(imgcache.FileError, match="truncated"):
        imgcache.open_stack("cut.tif")
    array, (line,) = warned(lambda: np.array(imgcache.open_stack("cut.tif", skip_bad=True)))
    assert "skipped image 6 of cut.tif" in line
    assert_array_equal(array[:6], pixels[:6])
    assert np.isnan(array[6:]).all()


def test_write_stack_tells_what_convert_does(program, simulated):
    particles = simulated / "particles.star"
    lines = told(program, "convert", particles, "-o", "out.mrcs")
    assert "dropped the CTFs" in lines[-1]
    assert warned(lambda: imgcache.write_stack(particles, "out.mrcs"))[1] == lines
    assert warned(lambda: imgcache.write_stack(particles, "out.hdf"))[1] == []


def test_a_dataset_of_the_users_needs_force(pixels):
    with h5py.File("project.h5", "w") as file:
        file["raw"] = pixels[:2]
    with pytest.raises(imgcache.FileError, match="force"):
        imgcache.write_stack(pixels, "project.h5:/raw")
    imgcache.write_stack(pixels, "project.h5:/raw", force=True)
    assert imgcache.info("project.h5:/raw").count == 10
