"""SPIDER and TIFF, read and written."""

import gzip
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from image_files import converted, info, refuse_cheaply
from support import fail, noise, read_images, run, write_mrc

IMAGES = noise(3, 37, 50)
# Words of a SPIDER header, from 0.
NZ, NY, IFORM, NX, LABREC, PHI, LABBYT, LENBYT, ISTACK, MAXIM, IMGNUM, PIXSIZ = (
    0,
    1,
    4,
    11,
    12,
    14,
    21,
    22,
    23,
    25,
    26,
    37,
)


def spider_header(shape, words, order="<"):
    nz, ny, nx = (1, *shape)[-3:]
    records = -(-256 // nx)
    header = np.zeros(records * nx, order + "f4")
    header[[NZ, NY, IFORM, NX]] = nz, ny, 3 if nz > 1 else 1, nx
    header[[LABREC, LABBYT, LENBYT]] = records, header.nbytes, 4 * nx
    header[list(words)] = list(words.values())
    return header.tobytes()


def write_spider_stack(path, images, order="<", numbers=None, words=None):
    shape = images.shape[1:]
    parts = [spider_header(shape, {ISTACK: 2, MAXIM: len(images), **(words or {})}, order)]
    for number, image in zip(numbers or range(1, len(images) + 1), images, strict=True):
        parts += [spider_header(shape, {IMGNUM: number}, order), image.astype(order + "f4").tobytes()]
    Path(path).write_bytes(b"".join(parts))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("shape", [(7, 5), (3, 300), (4, 7, 5)])
def test_spider_images_volumes_and_stacks(order, shape):
    images = noise(3, *shape)
    Path("one.mrc").write_bytes(spider_header(shape, {}, order) + images[0].astype(order + "f4").tobytes())
    assert np.array_equal(converted("one.mrc"), images[:1])
    write_spider_stack("several", images, order, words={PIXSIZ: 1.06})
    assert np.array_equal(converted("several"), images)
    assert [info("several")[key] for key in ("format", "pixel_size")] == ["spider", 1.06]


def test_an_unused_place_in_a_spider_stack_is_blank():
    write_spider_stack("a.spi", IMAGES, numbers=[1, 0, 3])
    assert np.array_equal(converted("a.spi"), IMAGES * np.array([1, 0, 1])[:, None, None])
    write_spider_stack("a.spi", IMAGES, numbers=[0, 0, 0])
    assert np.array_equal(converted("a.spi"), IMAGES)


def test_xmipp_stack_equals_its_mrc_copy(shared):
    real = shared / "data/real"
    assert np.array_equal(converted(real / "xmipp_small.stk"), read_images(real / "xmipp_small.mrcs"))
    assert "dropped" not in run("convert", real / "xmipp_small.stk", "a.stk").stderr
    assert list(np.fromfile("a.stk", "<f4")[256 + 4352 + PHI :][:5]) == [1, 2, 3, 4, 5]
    assert "SPIDER.phi" in run("convert a.stk a.mrcs").stderr


def test_spider_output():
    write_mrc("a.mrcs", IMAGES, pixel_size=1.5)
    run("convert a.mrcs b.spi")
    words = np.fromfile("b.spi", "<f4")
    assert list(words[[NX, NY, NZ, LABBYT, ISTACK, MAXIM, PIXSIZ]]) == [50, 37, 1, 1200, 2, 3, 1.5]
    stacked = words[300:].reshape(3, -1)
    assert list(stacked[:, IMGNUM]) == [1, 2, 3]
    assert np.array_equal(stacked[:, 300:].ravel(), IMAGES.ravel())
    run("convert a.mrcs volume.spi --volume")
    words = np.fromfile("volume.spi", "<f4")
    assert list(words[[NZ, IFORM, ISTACK, IMGNUM]]) == [3, 3, 0, 0]
    assert np.array_equal(words[300:], IMAGES.ravel())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ({MAXIM: 4}, "truncated"),
        ({MAXIM: 3e38, NY: 3e38, NZ: 3e38}, "truncated"),
        ({MAXIM: -1}, "invalid"),
        ({MAXIM: np.nan}, "invalid"),
        ({NX: 2**24}, "invalid"),
        ({MAXIM: 0}, "no images"),
        ({IFORM: -12}, "form -12"),
        ({ISTACK: -5}, "indexed"),
    ],
)
def test_spider_headers_that_are_refused(words, cause):
    write_spider_stack("a.spi", IMAGES, words=words)
    refuse_cheaply("a.spi", cause)


@pytest.mark.parametrize("count", [65537, 1048577])
def test_many_spider_images_in_a_sparse_file(count):
    last = noise(1, 16, 64)
    with Path("a.spi").open("wb") as file:
        file.write(spider_header((16, 64), {ISTACK: 2, MAXIM: count}))
        file.seek(1024 + (count - 1) * (1024 + last.nbytes))  # over 4 GiB at the larger count
        file.write(spider_header((16, 64), {IMGNUM: count}) + last.tobytes())
    assert info("a.spi")["count"] == count
    assert np.array_equal(converted("a.spi", "--images", f"{count - 2}:"), [0 * last[0], last[0]])


@pytest.mark.parametrize("name", ["b.spi", "b.tif"])
def test_65537_images_there_and_back(name):
    images = np.arange(2 * 65537, dtype="f4").reshape(-1, 2, 1)
    write_mrc("a.mrcs", images)
    run(f"convert a.mrcs {name}")
    assert np.array_equal(converted(name), images)
    Path(name).unlink()


def test_more_tiff_pages_than_one_libtiff_handle_passes():
    images = np.arange(1048577, dtype="f4").reshape(-1, 1, 1)
    write_mrc("a.mrcs", images)
    run("convert a.mrcs b.tif")
    assert np.array_equal(converted("b.tif", "--images", "1048570:"), images[1048570:])
    Path("b.tif").unlink()


@pytest.mark.parametrize("name", ["b.spi", "b.tif"])
def test_gzipped(name):
    write_mrc("a.mrcs", IMAGES)
    run(f"convert a.mrcs {name}")
    Path("b.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    assert np.array_equal(converted("b.gz"), IMAGES)


@pytest.fixture
def tifffile():
    return pytest.importorskip("tifffile")


@pytest.fixture
def write_tiff(tifffile):
    def write(path, images, **options):
        tifffile.imwrite(path, images, photometric="minisblack", **options)

    return write


def patch_tiff(tifffile, path, **values):
    with tifffile.TiffFile(path, mode="r+b") as file:
        for tag, value in values.items():
            file.pages[0].tags[tag].overwrite(value)


@pytest.mark.parametrize("kind", ["u1", "i1", "u2", "i2", "u4", "i4", "i8", "f2", "f4", "f8"])
def test_tiff_samples_in_both_byte_orders(write_tiff, kind):
    images = (IMAGES * 20 + (100 if kind[0] == "u" else 0)).astype(kind)
    for order in "<>":
        write_tiff("a.dat", images, byteorder=order)
        assert np.array_equal(converted("a.dat"), images.astype("f4"))
    assert [info("a.dat")[key] for key in ("format", "pixel_type")] == ["tiff", images.dtype.name]


@pytest.mark.parametrize("blocks", [{"rowsperstrip": 8}, {"tile": (16, 32)}], ids=str)
@pytest.mark.parametrize(
    "options", [{}, {"compression": "zlib", "predictor": True}, {"bigtiff": True, "byteorder": ">"}], ids=str
)
def test_tiff_strips_tiles_and_compression(write_tiff, blocks, options):
    images = (IMAGES * 1000).astype("i2")
    write_tiff("a.TIF", images, **blocks, **options)
    assert np.array_equal(converted("a.TIF", "--images", "1:"), images[1:])


def test_tiff_thumbnails_and_unknown_tags_are_passed_over_quietly(write_tiff):
    write_tiff("a.tif", IMAGES[0], extratags=[(65000, "s", 0, "private", True)])
    write_tiff("a.tif", IMAGES[0, :4, :4], append=True, subfiletype=1)
    write_tiff("a.tif", IMAGES[1], append=True)
    assert run("info a.tif").stderr.count("\n") == 1
    assert np.array_equal(converted("a.tif"), IMAGES[:2])


@pytest.mark.parametrize("imagej", [True, False])
def test_a_stack_with_one_directory(write_tiff, imagej):
    write_tiff("a.tif", IMAGES, imagej=imagej, truncate=True, byteorder=">")
    assert np.array_equal(converted("a.tif"), IMAGES)
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:-100])
    refuse_cheaply("a.tif", "truncated")


@pytest.mark.parametrize(("resolution", "unit", "size"), [(8e7, 3, 1.25), (1.27e8, 2, 2), (72, 2, None)])
def test_tiff_pixel_size(write_tiff, resolution, unit, size):
    write_tiff("a.tif", IMAGES, resolution=(resolution, resolution), resolutionunit=unit)
    assert info("a.tif")["pixel_size"] == size


@pytest.mark.parametrize(("flag", "kind"), [("", "f4"), ("--float16", "f2")])
def test_tiff_output(tifffile, flag, kind):
    write_mrc("a.mrcs", IMAGES, pixel_size=1.5)
    run(f"convert a.mrcs b.tif {flag}")
    with tifffile.TiffFile("b.tif") as file:
        assert not file.is_bigtiff
        assert np.array_equal(file.asarray(), IMAGES[:, ::-1].astype(kind))
        pixels, centimetres = file.pages[2].tags["XResolution"].value
    assert 1e8 * centimetres / pixels == pytest.approx(1.5)


needs_relion = pytest.mark.skipif(not shutil.which("relion_image_handler"), reason="RELION is not installed")


@needs_relion
def test_relions_compressed_tiff_holds_the_rows_of_its_source():
    write_mrc("a.mrcs", IMAGES)
    subprocess.run(["relion_convert_to_tiff", "--i", "a.mrcs", "--o", "out/"], check=True, timeout=60)
    assert np.array_equal(converted("out/a.tif"), IMAGES)


@needs_relion
@pytest.mark.parametrize(("name", "image"), [("b.tif", "1@b.tif"), ("b.spi", "b.spi")])
def test_relion_reads_our_rows_in_the_same_order(name, image):
    write_mrc("a.mrcs", IMAGES[:1])
    run(f"convert a.mrcs {name}")
    subprocess.run(["relion_image_handler", "--i", image, "--o", "c.mrc"], check=True, timeout=60)
    assert np.array_equal(read_images("c.mrc"), IMAGES[:1])


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"tile": (16, 16)}], ids=str)
@pytest.mark.parametrize("side", [60000, 2**24, 2**31])
def test_a_tiff_page_that_claims_too_much(tifffile, write_tiff, options, side):
    write_tiff("a.tif", IMAGES[0], **options)
    strip = {} if "tile" in options else {"RowsPerStrip": side}
    patch_tiff(tifffile, "a.tif", ImageWidth=side, ImageLength=side, **strip)
    refuse_cheaply("a.tif")


@pytest.mark.parametrize("target", [0, 1, 2])
def test_tiff_pages_in_a_loop(tifffile, write_tiff, target):
    write_tiff("a.tif", IMAGES)
    with tifffile.TiffFile("a.tif") as file:
        link, offset = file.pages.next_page_offset, file.pages[target].offset
    contents = bytearray(Path("a.tif").read_bytes())
    struct.pack_into("<I", contents, link, offset)
    Path("a.tif").write_bytes(contents)
    refuse_cheaply("a.tif", "loop")


def test_a_long_loop_of_tiff_pages():
    write_mrc("a.mrcs", noise(5000, 1, 1))
    run("convert a.mrcs a.tif")
    contents = Path("a.tif").read_bytes()
    Path("a.tif").write_bytes(contents[:-4] + contents[4:8])  # the last page's link becomes the header's
    refuse_cheaply("a.tif", "loop")


def test_tiff_files_that_are_refused(tifffile, write_tiff):
    tifffile.imwrite("colour.tif", np.zeros((4, 5, 3), "u1"), photometric="rgb")
    refuse_cheaply("colour.tif", "colour, with 3 samples")
    write_tiff("shapes.tif", IMAGES[0])
    write_tiff("shapes.tif", IMAGES[0, :9], append=True)
    refuse_cheaply("shapes.tif", "page 1", "50x9")
    write_tiff("codec.tif", IMAGES[0])
    patch_tiff(tifffile, "codec.tif", Compression=64001)
    refuse_cheaply("codec.tif", "compression 64001")


def test_a_damaged_tiff_strip_is_named(tifffile, write_tiff):
    write_tiff("a.tif", IMAGES, compression="zlib")
    with tifffile.TiffFile("a.tif") as file:
        start = file.pages[1].dataoffsets[0]
    contents = bytearray(Path("a.tif").read_bytes())
    contents[start : start + 50] = bytes(50)
    Path("a.tif").write_bytes(contents)
    fail("convert a.tif b.h5", "a.tif", "page 1")
