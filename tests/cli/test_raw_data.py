"""Narrow pixels, and files as detectors and archives store them."""

import bz2
import importlib.util
import itertools
import lzma
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import BINARY, assert_close, fail, noise, read_images, read_json, read_mrc, run, write_mrc

tifffile = pytest.importorskip("tifffile")

NARROW = ["uint8", "int8", "uint16", "int16", "float16"]


def every_value(dtype):
    """As images of 16 x 16, and without NaN."""
    values = np.arange(2**16).astype(f"u{np.dtype(dtype).itemsize}").view(dtype)
    return np.where(values == values, values, 0).astype(dtype).reshape(-1, 16, 16)


def write_hdf5(path, array, **storage):
    with h5py.File(path, "w") as file:
        file.create_dataset("images", data=array, **storage)


@pytest.mark.parametrize("dtype", NARROW)
def test_convert_keeps_every_bit(dtype, host_device):
    write_hdf5("0.h5", every_value(dtype))
    names = ["0.h5", "1.mrcs", "2.tif", *([] if dtype == "float16" else ["3.hdf"]), "4.star", "5.h5"]
    for source, target in itertools.pairwise(names):
        run(f"convert {source} -o {target} --type same --gpu-memory 8K --host-memory 16K", device=host_device)
    found = read_images("5.h5")
    assert found.dtype == dtype
    assert found.tobytes() == every_value(dtype).tobytes()


def test_type_rounds_and_names_the_image_that_does_not_fit():
    pixels = np.zeros((3, 2, 3), "f4")
    pixels[1] = [[0.5, 1.5, 2.4], [-0.4, 254.6, 255.4]]
    write_mrc("a.mrcs", pixels)
    run("convert a.mrcs -o b.h5 --type uint8")
    assert read_images("b.h5")[1].tolist() == [[0, 2, 2], [0, 255, 255]]
    fail("convert a.mrcs -o c.tif --type int8", "c.tif", "image 1", "254.6", "-128 to 127")
    pixels[2, 0, 0] = np.nan
    write_mrc("a.mrcs", pixels)
    fail("convert a.mrcs -o c.mrcs --type int16", "image 2", "nan")
    fail("convert a.mrcs -o c.spi --type uint8", "SPIDER")
    fail("convert a.mrcs -o c.h5 --type uint8 --float16", "--type", status=2)
    write_hdf5("wide.h5", np.ones((2, 2, 2), "i4"))
    fail("convert wide.h5 -o c.h5 --type same", "wide.h5", "int32")


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float16"])
def test_narrow_pixels_give_the_same_results_from_fewer_bytes(dtype, device):
    pixels = (20 * noise(30, 25, 27) + 100).astype(dtype)
    write_hdf5("narrow.h5", pixels)
    write_hdf5("floats.h5", pixels.astype("f4"))
    for name in "narrow", "floats":
        run(f"process {name}.h5 -o {name}.mrcs --normalise --stats {name}.json", device=device)
    np.testing.assert_array_equal(read_mrc("narrow.mrcs"), read_mrc("floats.mrcs"))
    moved = "bytes_read" if device == "cpu" else "bytes_uploaded"
    assert read_json("narrow.json")[moved] * 4 == read_json("floats.json")[moved] * pixels.itemsize


def test_resident_float16_is_scaled_for_each_image(device):
    pixels = noise(6, 25, 27) * np.logspace(-30, 30, 6, dtype="f4")[:, None, None]
    write_mrc("a.mrcs", pixels)
    run("process a.mrcs -o b.mrcs --scale 1 --resident float16 --stats half.json", device=device)
    for found, expected in zip(read_mrc("b.mrcs"), pixels, strict=True):
        assert_close(found, expected, 2**-11)
    assert (
        read_json("half.json")["bytes_read" if device == "cpu" else "bytes_uploaded"] < 0.51 * pixels.nbytes
    )


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda plain: subprocess.run("zstd", input=plain, capture_output=True, check=True).stdout),
    ],
)
def test_compressed_files(suffix, compress):
    write_mrc("a.mrcs", noise(5, 20, 24))
    plain = Path("a.mrcs").read_bytes()
    Path(f"a.mrcs.{suffix}").write_bytes(compress(plain[:3000]) + compress(plain[3000:]))
    run(f"convert a.mrcs.{suffix} -o b.h5")
    np.testing.assert_array_equal(read_images("b.h5"), noise(5, 20, 24))
    Path(f"cut.mrcs.{suffix}").write_bytes(compress(plain)[:-500])
    fail(f"convert cut.mrcs.{suffix} -o c.h5", f"cut.mrcs.{suffix}")


@pytest.mark.parametrize(
    ("name", "number", "options"),
    [
        ("LZF", 32000, None),
        ("Blosc", 32001, (0,) * 4),
        ("LZ4", 32004, (0,)),
        ("bitshuffle", 32008, (0, 2)),
        ("Zstandard", 32015, (3,)),
    ],
)
def test_filter_plugins(name, number, options):
    if importlib.util.find_spec("hdf5plugin"):
        importlib.import_module("hdf5plugin")
    elif (plugins := BINARY.parent.parent / "lib/imgcache/plugins").is_dir():
        h5py.h5pl.append(bytes(plugins))
    if not h5py.h5z.filter_avail(number):
        pytest.skip(f"there is no plugin for {name}")
    storage = {"compression": number, "compression_opts": options} if options else {"compression": "lzf"}
    pixels = np.random.default_rng(1).poisson(0.1, (9, 64, 64)).astype("u2")
    write_hdf5("a.h5", pixels, chunks=(2, 64, 64), **storage)
    assert Path("a.h5").stat().st_size < pixels.nbytes
    run("convert a.h5 -o b.h5 --type same")
    np.testing.assert_array_equal(read_images("b.h5"), pixels)


def test_bitshuffle_with_zstandard_is_read_or_refused(tmp_path):
    """A copy of the command finds only the system's plugins, whose bitshuffle may lack Zstandard."""
    pixels = np.random.default_rng(1).poisson(1, (4, 64, 64)).astype("u1")
    write_hdf5("a.h5", pixels, **pytest.importorskip("hdf5plugin").Bitshuffle(cname="zstd"))
    (tmp_path / "bin").mkdir()
    for program in BINARY, shutil.copy(BINARY, tmp_path / "bin"):
        result = subprocess.run([program, "convert", "a.h5", "-o", "b.h5"], capture_output=True, text=True)
        assert "plugin" in result.stderr if result.returncode else np.array_equal(read_images("b.h5"), pixels)


def test_four_bits_at_a_cameras_size():
    packed = np.zeros((7420, 3838), "u1")
    packed[0, 0] = 0x21
    tifffile.imwrite("a.tif", packed, compression="zlib", metadata=None, software="SerialEM")
    assert "7676x7420" in run("info a.tif").stdout
    run("convert a.tif[:1,:3] -o b.h5 --type same")
    assert read_images("b.h5").tolist() == [[[1, 2, 0]]]
    tifffile.imwrite("array.tif", packed, compression="zlib")
    assert "3838x7420" in run("info array.tif").stdout


def test_tiff_values_are_read_as_stored():
    pixels = np.arange(48, dtype="u1").reshape(2, 4, 6)
    tifffile.imwrite("white.tif", pixels, photometric="miniswhite")
    tifffile.imwrite("palette.tif", pixels, colormap=np.ones((3, 256), "u2"))
    for name in "white", "palette":
        assert (
            name in run(f"convert {name}.tif -o {name}.h5").stderr.partition("note: ")[2].partition(": ")[2]
        )
        np.testing.assert_array_equal(read_images(f"{name}.h5"), pixels)


def test_imod_marks_rows_from_the_top():
    write_mrc("a.mrcs", noise(3, 4, 5))
    header = np.memmap("a.mrcs", "<i4", shape=256)
    header[17] = -2
    header.flush()
    run("convert a.mrcs -o b.h5")
    np.testing.assert_array_equal(read_images("b.h5"), noise(3, 4, 5)[:, ::-1])


def test_other_formats_are_named():
    Path("a.dm3").write_bytes(b"\0\0\0\3\0\0\x10\0\0\0\0\1" + bytes(2000))
    Path("a.dm4").write_bytes(b"\0\0\0\4" + bytes(6) + b"\x10\0\0\0\0\1" + bytes(2000))
    Path("a.star").write_text("data_\nloop_\n_cisTEMPositionInStack #1\n_cisTEMAnglePsi #2\n1 0\n")
    np.save("a.npy", noise(3, 4, 5))
    fail("info a.dm3", "a.dm3", "DM3", "dm2mrc")
    fail("info a.dm4", "a.dm4", "DM4", "dm2mrc")
    fail("info a.star", "a.star", "cisTEM", "RELION")
    fail("info a.npy", "a.npy", "NumPy")
