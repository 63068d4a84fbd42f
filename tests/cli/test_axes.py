"""Arrays of any axes: slices, labels, scales, and what outputs keep of them."""

import json
from collections.abc import Callable

import h5py
import numpy as np
import pytest
from support import fail, noise, read_table, run, write_mrc

tifffile = pytest.importorskip("tifffile")

COUNTS = np.random.default_rng(1).integers(0, 60000, (5, 3, 20, 24)).astype("u2")
FRAMES = COUNTS[:, 0]


def info(name, flags=""):
    return json.loads(run(f"info --json {flags}", name).stdout)


def read(name, flags=""):
    """The array of the images as they are understood, its labels, and what the command said."""
    said = run(f"convert --force {flags} -o read.h5", name).stderr
    with h5py.File("read.h5") as file:
        return file["images"][()], "".join(axis.label for axis in file["images"].dims), said


def write_hdf5(path, array, labels="", **storage):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("data", data=array, **storage)
        for axis, label in zip(dataset.dims, labels, strict=False):
            axis.label = label


def write_virtual(path, array):
    write_hdf5("source.h5", array, chunks=(2, 1, 7, 24), compression="gzip")
    layout = h5py.VirtualLayout(array.shape, array.dtype)
    layout[:] = h5py.VirtualSource("source.h5", "data", array.shape)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("data", layout)


def write_tiff(path, array, **storage):
    tifffile.imwrite(path, array, photometric="minisblack", **storage)


STORES: dict[str, Callable[..., None]] = {
    "plain.h5": write_hdf5,
    "swapped.h5": lambda path, array: write_hdf5(path, array.astype(">u2")),
    "chunked.h5": lambda path, array: write_hdf5(path, array, chunks=(2, 2, 8, 10)),
    "deflated.h5": lambda path, array: write_hdf5(
        path, array, chunks=(2, 2, 8, 10), compression=1, shuffle=True
    ),
    "summed.h5": lambda path, array: write_hdf5(path, array, chunks=(3, 1, 20, 9), fletcher32=True),
    "virtual.h5": write_virtual,
    "plain.tif": write_tiff,
    "strips.tif": lambda path, array: write_tiff(path, array, compression="zlib", rowsperstrip=3),
    "tiles.tif": lambda path, array: write_tiff(path, array, tile=(16, 16), byteorder=">"),
}


@pytest.mark.parametrize("name", STORES)
def test_slices_are_numpys(name):
    STORES[name](name, COUNTS)
    dataset = name + (":/data" if name.endswith(".h5") else "")
    for text in (
        "[:]",
        "[:, 2, 3:17, 5:]",
        "[::-2, 1]",
        "[-1, ..., ::-1]",
        "[1:4, ::2, ::3, 20:2:-4]",
        "[3, 0]",
    ):
        expected = eval("COUNTS" + text)
        found = read(dataset + text, "--axes tcyx --type same")[0]
        assert found.dtype == np.uint16
        np.testing.assert_array_equal(np.squeeze(found), expected, text)


@pytest.mark.parametrize("name", STORES)
def test_axes_may_come_in_any_order(name):
    STORES[name](name, COUNTS)
    for axes, order in ("yxij", (2, 3, 0, 1)), ("xnyz", (1, 3, 2, 0)), ("iyjx", (0, 2, 1, 3)):
        np.testing.assert_array_equal(read(name, f"--axes {axes}")[0], COUNTS.transpose(order), axes)


def test_only_the_slice_is_read():
    write_hdf5("a.h5", COUNTS, chunks=(1, 1, 10, 24), compression="gzip")
    with h5py.File("a.h5", "r+") as file:
        file["data"].id.write_direct_chunk((0, 0, 10, 0), b"damaged" * 9)
    np.testing.assert_array_equal(read("a.h5:/data[:, 0, :10]")[0], FRAMES[:, :10])
    fail("convert a.h5 -o b.mrcs --axes tzyx", "a.h5", "(0, 0, 10, 0)", "damaged")


def test_bad_slices_and_axes_name_the_shape():
    write_hdf5("a.h5", COUNTS)
    for text, cause in (
        ("[5]", "no index 5"),
        ("[0,0,0,0,0]", "5 indices"),
        ("[2:2]", "nothing"),
        ("[::0]", "step"),
    ):
        fail(f"info a.h5:/data{text}", "a.h5", "(5, 3, 20, 24)", cause)
    fail("info a.h5 --axes nyx", "a.h5", "(5, 3, 20, 24)")
    fail("info a.h5 --axes nnyx", "--axes", status=2)
    run("convert a.h5:/data[:,0] -o a.hdf")
    fail("info a.hdf[::2]", "a.hdf", "slice")
    fail("info a.hdf --axes yxn", "a.hdf", "--axes")


def test_a_name_with_brackets_is_no_slice():
    with h5py.File("a.h5", "w") as file:
        file["d"], file["d[1]"] = FRAMES, FRAMES[:2]
    assert info("a.h5:/d[1]")["count"] == 2
    assert info("a.h5:/d[2]")["count"] == 1


def test_unit_axes():
    for array in FRAMES[..., None], FRAMES[None, None], FRAMES[:, None, None]:
        write_hdf5("a.h5", array)
        np.testing.assert_array_equal(read("a.h5")[0], FRAMES)
    write_hdf5("a.h5", FRAMES[:, :1])
    assert [info("a.h5")[key] for key in ("count", "ny", "nx")] == [5, 1, 24]


def test_a_narrow_range_does_not_change_the_axes():
    write_hdf5("a.h5", noise(30, 20, 24))
    assert [info("a.h5[:, :, 3:6]")[key] for key in ("count", "ny", "nx")] == [30, 20, 3]


def test_a_list_cannot_name_images_by_other_axes():
    write_hdf5("a.h5", noise(16, 16, 16))
    write_mrc("reference.mrc", noise(1, 16, 16))
    fail("align a.h5 reference.mrc --axes yxn -o a.lst", "a.lst", "--axes")
    run("convert a.h5 --axes yxn -o a.star")
    np.testing.assert_array_equal(read("a.star")[0], noise(16, 16, 16).transpose(2, 0, 1))


def test_dimension_labels():
    write_hdf5("a.h5", COUNTS.transpose(2, 3, 1, 0), ["y (px)", "x (px)", "channel", "time"])
    found, labels, said = read("a.h5")
    assert labels == "ctyx"
    assert "3 channels" in said
    np.testing.assert_array_equal(found, COUNTS.transpose(1, 0, 2, 3))


def test_velox():
    pixel = {"PixelSize": {"width": "2e-10", "height": "2e-10"}, "PixelUnitX": "m", "PixelUnitY": "m"}
    text = np.frombuffer(json.dumps({"BinaryResult": pixel}).encode().ljust(600, b"\0"), "u1")
    with h5py.File("a.emd", "w") as file:
        file["Data/Image/0a/Data"] = FRAMES.transpose(1, 2, 0)
        file["Data/Image/0a/Metadata"] = np.tile(text[:, None], 5)
    np.testing.assert_array_equal(read("a.emd")[0], FRAMES)
    assert info("a.emd")["pixel_size"] == 2


def test_nexus():
    with h5py.File("a.nxs", "w") as file:
        file.attrs["default"] = "second"
        file["first/instrument/flat"] = FRAMES[:2]
        for entry, array in ("first", FRAMES[:1]), ("second", FRAMES.transpose(1, 2, 0)):
            file[f"{entry}/plot/counts"], file[f"{entry}/plot/x"] = array, np.arange(24) * 0.5
            file[f"{entry}/plot/x"].attrs["units"] = "nm"
            file[entry].attrs["default"] = "plot"
            file[f"{entry}/plot"].attrs.update(NX_class="NXdata", signal="counts", axes=["y", "x", "."])
    np.testing.assert_array_equal(read("a.nxs")[0], FRAMES)
    assert info("a.nxs")["pixel_size"] == 5


def test_matlab():
    with h5py.File("a.mat", "w", userblock_size=512) as file:
        for name, array, kind in (
            ("frames", FRAMES, "uint16"),
            ("apix", [[1.5]], "double"),
            ("text", FRAMES[0], "char"),
        ):
            file.create_dataset(name, data=array).attrs["MATLAB_class"] = np.bytes_(kind)
        file["#refs#/a"] = FRAMES
    np.testing.assert_array_equal(read("a.mat")[0], FRAMES)


def test_imaris():
    def characters(value):
        return np.array(list(str(value)), "S1")

    with h5py.File("a.ims", "w") as file:
        for level, time, channel in np.ndindex(2, 2, 3):
            group = file.create_group(f"DataSet/ResolutionLevel {level}/TimePoint {time}/Channel {channel}")
            volume = COUNTS[:, channel, :: level + 1, :: level + 1] + time
            group.create_dataset("Data", data=np.pad(volume, 4)[4:, 4:, 4:], chunks=(4, 8, 8), compression=2)
            group.attrs.update(
                {f"ImageSize{a}": characters(n) for a, n in zip("ZYX", volume.shape, strict=True)}
            )
        extents = {"ExtMin0": 1, "ExtMax0": 7, "ExtMin1": 0, "ExtMax1": 5, "Unit": "um"}
        file.create_group("DataSetInfo/Image").attrs.update({k: characters(v) for k, v in extents.items()})
    found, labels, _ = read("a.ims")
    assert labels == "tczyx"
    np.testing.assert_array_equal(found, [COUNTS.swapaxes(0, 1) + time for time in range(2)])
    assert info("a.ims")["pixel_size"] == 2500
    coarse = info("a.ims:/DataSet/ResolutionLevel 1/TimePoint 1/Channel 2/Data")
    assert [coarse[key] for key in ("count", "nx", "ny", "nz", "pixel_size")] == [1, 12, 10, 5, 5000]


def test_imagej_hyperstacks():
    tifffile.imwrite("a.tif", COUNTS, imagej=True, resolution=(4, 4), metadata={"axes": "TCYX", "unit": "um"})
    assert [info("a.tif")[key] for key in ("count", "axes", "pixel_size")] == [15, {"t": 5, "c": 3}, 2500]
    assert "3 channels" in read("a.tif")[2]
    assert "channels" not in read("a.tif[:, 1]")[2]
    assert info("a.tif[:, 1, ::2, ::2]")["pixel_size"] == 5000
    tifffile.imwrite("b.tif", COUNTS, imagej=True, metadata={"axes": "ZCYX"})
    np.testing.assert_array_equal(read("b.tif")[0], COUNTS.swapaxes(0, 1))
    tifffile.imwrite("c.tif", FRAMES, imagej=True, metadata={"axes": "ZYX"})
    assert info("c.tif")["count"] == 5


def test_ome():
    metadata = {"axes": "CTYX", "PhysicalSizeX": 65, "PhysicalSizeXUnit": "nm"}
    write_tiff("a.ome.tif", COUNTS, metadata=metadata)
    found, labels, _ = read("a.ome.tif")
    assert (labels, info("a.ome.tif")["pixel_size"]) == ("ctyx", 650)
    np.testing.assert_array_equal(found, COUNTS)

    runs = "".join(f'<TiffData IFD="{page}" FirstT="{4 - page}"/>' for page in range(5))
    pixels = f'<Pixels DimensionOrder="XYZCT" SizeZ="1" SizeC="1" SizeT="5">{runs}</Pixels>'
    write_tiff("b.tif", FRAMES, description=f"<OME><Image>{pixels}</Image></OME>", metadata=None)
    np.testing.assert_array_equal(read("b.tif")[0], FRAMES[::-1])


def test_colour_needs_a_channel_but_three_frames_are_frames():
    tifffile.imwrite("frames.tif", FRAMES[:3], photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(read("frames.tif")[0], FRAMES[:3])
    tifffile.imwrite("colour.tif", COUNTS.transpose(0, 2, 3, 1), photometric="rgb", compression="zlib")
    fail("info colour.tif", "colour.tif", "colour", "[..., 0]")
    np.testing.assert_array_equal(read("colour.tif[..., 1]")[0], COUNTS[:, 1])


@pytest.mark.parametrize("axes", ["tcyx", "ctyx", "ijyx", "tzyx", "czyx", "tczyx"])
@pytest.mark.parametrize("rows", ["top", "bottom"])
def test_outputs_keep_axes_and_scale(axes, rows):
    array = COUNTS if len(axes) == 4 else np.stack([COUNTS, COUNTS // 2])
    write_hdf5("a.h5", array, axes)
    with h5py.File("a.h5", "r+") as file:
        file["data"].attrs["element_size_um"] = 2, 0.25, 0.25
    run(f"convert a.h5 -o b.tif --type same --tiff-rows {rows}")
    with tifffile.TiffFile("b.tif") as file:
        series = file.series[0]
        stored = series.asarray().transpose([series.axes.index(letter) for letter in axes.upper()])
        np.testing.assert_array_equal(stored, array if rows == "top" else array[..., ::-1, :])
        pixels, units = file.pages[0].tags["XResolution"].value
        assert pixels / units == pytest.approx(4 if file.is_imagej else 4e4)
        assert not file.is_imagej or file.imagej_metadata["unit"] == "micron"
    found, labels, _ = read("b.tif")
    assert labels == axes
    np.testing.assert_array_equal(found, array)
    with h5py.File("read.h5") as file:
        assert file["images"].attrs["element_size_um"][1:] == pytest.approx([0.25, 0.25])


def test_results_have_the_axes(device):
    write_hdf5("a.h5", noise(4, 3, 20, 24), "tcyx")
    write_mrc("reference.mrc", noise(1, 20, 24, seed=1))
    run("ccf a.h5:/data[1::2] reference.mrc -o maps.h5 --peaks peaks.csv", device=device)
    assert info("maps.h5")["axes"] == {"t": 2, "c": 3}
    table = read_table("peaks.csv")
    assert (list(table["t"]), list(table["c"])) == ([1, 1, 1, 3, 3, 3], [0, 1, 2] * 2)
    assert "columns" not in run("select peaks.csv -o chosen.csv").stderr
    assert list(read_table("chosen.csv")["t"]) == list(table["t"])
    run("transform a.h5:/data[1::2] peaks.csv -o moved.h5", device=device)
    assert info("moved.h5")["axes"] == {"t": 2, "c": 3}
    run("process a.h5 a.h5 -o twice.h5 --normalise", device=device)
    assert info("twice.h5")["axes"] == {"t": 8, "c": 3}
    run("ccf a.h5:/data[:,0] reference.mrc --peaks peaks.csv", device=device)
    assert "t" not in read_table("peaks.csv")


def test_real_files(shared):
    scopes = shared / "data/real/scopes"
    velox = info(scopes / "velox_stack.emd")
    assert [velox[key] for key in ("count", "nx", "ny")] == [2, 3, 3]
    assert velox["pixel_size"] == pytest.approx(0.0817, 1e-3)
    assert info(scopes / "imagej_stack.tif")["pixel_size"] == pytest.approx(1686.7, 1e-4)
    assert [info(scopes / "diamond.nxs")[key] for key in ("count", "nx", "ny")] == [15, 10, 10]
