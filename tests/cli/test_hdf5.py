"""HDF5 files as h5py makes them."""

import fcntl
import json
import os
import resource
from pathlib import Path

import h5py
import numpy as np
import pytest
from h5py import h5d, h5p, h5s, h5t
from support import fail, noise, read_images, read_mrc, run, write_mrc

IMAGES = noise(12, 6, 7)


def write(path, **datasets):
    Path(path).parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update(datasets)


def read(name, **options):
    run("convert", name, "out.mrcs", **options)
    return read_mrc("out.mrcs")


def write_virtual(path, shape, *mappings):
    """Each mapping is a selection, and the source that goes there."""
    layout = h5py.VirtualLayout(shape, "f4")
    for place, source in mappings:
        layout[place] = source
    with h5py.File(path, "a") as file:
        file.create_virtual_dataset("all", layout, fillvalue=-7)


def source(path, name="data", shape=IMAGES.shape):
    return h5py.VirtualSource(path, name, shape)


@pytest.mark.parametrize(
    "storage",
    [{}, {"chunks": (5, 4, 7), "compression": "gzip", "shuffle": True}, {"chunks": True, "fletcher32": True}],
)
def test_every_numeric_type(storage):
    types = [
        order + kind for order in "<>" for kind in ("i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8")
    ]
    types += ["i1", "u1", "?", "longdouble", h5py.enum_dtype({"low": 0, "high": 9}, ">i2")]
    arrays = [
        (IMAGES * 20 if np.dtype(kind).kind in "if" else abs(IMAGES * 2) // 1).astype(kind) for kind in types
    ]
    with h5py.File("a.h5", "w") as file:
        for number, array in enumerate(arrays):
            file.create_dataset(f"a/b/{number}", data=array, **storage)
    names = [f"a.h5:/a/b/{number}" for number in range(len(types))]
    Path("poses.csv").write_text(
        "image,alpha,tx,ty\n" + "".join(f"{i},0,0,0\n" for i in range(len(types) * len(IMAGES)))
    )
    run("transform", *names, "poses.csv", "-o", "out.mrcs")
    assert np.array_equal(read_mrc("out.mrcs"), np.concatenate([array.astype("f4") for array in arrays]))


def test_a_stack_of_volumes():
    write("a.h5", volumes=IMAGES.reshape(3, 4, 6, 7))
    run("convert a.h5 b.h5")
    assert np.array_equal(read_images("b.h5"), IMAGES.reshape(3, 4, 6, 7))


def test_every_dataset_is_listed():
    write("other.h5", data=IMAGES)
    odd = 'say "\xe9"\n'
    write("a.h5", **{f"many/{i:02}": IMAGES for i in range(20)}, **{odd: "text"}, z=np.zeros((2, 2), "c8"))
    with h5py.File("a.h5", "a") as file:
        file[b"latin\xe9"] = IMAGES > 0
        file["outside"] = h5py.ExternalLink("other.h5", "/")
        file["broken"] = h5py.ExternalLink("absent.h5", "/data")
        file["many/up"] = file["/"]
        file["many/around"] = h5py.SoftLink("/many")
    found = {entry.pop("name"): entry for entry in json.loads(run("info a.h5 --json").stdout)["datasets"]}
    assert len(found) == 25
    assert found["/many/19"] == found["/outside/data"] == {"shape": [12, 6, 7], "type": "float32"}
    assert found["/" + odd] == {"shape": [], "type": "string"}
    assert [found[name]["type"] for name in ("/latin\ufffd", "/z")] == ["bool", "complex64"]
    assert "absent.h5" in found["/broken"]["problem"]
    assert "  /many/19  (12, 6, 7) float32\n" in run("info a.h5", errors="replace").stdout
    fail("convert a.h5 b.mrcs", "several", "/many/19 (12, 6, 7) float32", "/outside/data", errors="replace")
    fail("convert a.h5:/z b.mrcs", "a.h5", "/z", "complex64")
    fail("info a.h5 --stats a.h5", "is an input")


def test_the_only_dataset_of_images_needs_no_name():
    write("a.h5", data=IMAGES, alias=h5py.SoftLink("/data"), mask=IMAGES > 0, labels=np.arange(12))
    assert np.array_equal(read("a.h5"), IMAGES)
    found = json.loads(run("info a.h5 --json").stdout)
    assert (found["count"], len(found["datasets"])) == (12, 4)
    assert json.loads(run("info a.h5 a.h5:/mask --json").stdout)["count"] == 24


@pytest.mark.parametrize("target", ["b.h5", "/moved/away/b.h5"])
def test_external_links_are_relative_to_their_file(target):
    write("folder/a.h5", link=h5py.ExternalLink(target, "/soft"))
    write("folder/b.h5", data=IMAGES, soft=h5py.SoftLink("data"))
    write("b.h5", soft=-IMAGES)
    assert np.array_equal(read("folder/a.h5"), IMAGES)
    fail("convert folder/a.h5 folder/b.h5", "is an input")
    fail("convert folder/a.h5 folder/b.h5:/data", "is an input")


@pytest.mark.parametrize(
    ("link", "cause"),
    [
        (h5py.ExternalLink("absent.h5", "/data"), "absent.h5"),
        (h5py.ExternalLink("b.h5", "/absent"), "b.h5:/absent"),
        (h5py.ExternalLink("b.h5", "/back"), "cycle"),
        (h5py.SoftLink("/absent"), "/absent"),
        (h5py.SoftLink("/link"), "cycle"),
    ],
)
def test_a_broken_link_says_what_it_lacks(link, cause):
    write("a.h5", link=link)
    write("b.h5", back=h5py.ExternalLink("a.h5", "/link"))
    for name in ("a.h5", "a.h5:/link"):
        fail(f"convert {name} out.mrcs", "a.h5", "/link", cause)


def test_links_may_lead_to_links_up_to_a_limit():
    write("a.h5", n0=IMAGES, **{f"n{i + 1}": h5py.SoftLink(f"n{i}") for i in range(17)})
    assert np.array_equal(read("a.h5:/n16"), IMAGES)
    fail("info a.h5:/n17", "more than 16 links")


def test_virtual_datasets_read_as_in_h5py():
    write("folder/a.h5", data=IMAGES.astype(">f8"))
    with h5py.File("folder/b.h5", "w") as file:
        file.create_dataset("data", data=-IMAGES, chunks=(5, 6, 7), compression="gzip")
    write("folder/inner.h5", own=2 * IMAGES)
    write_virtual(
        "folder/inner.h5",
        (40, 6, 7),
        (np.s_[0:24:2], source("a.h5")),
        (np.s_[1:24:2], source("b.h5")),
        (np.s_[24:28], source(".", "own")[1::3]),
        (np.s_[30:, 1:4, :3], source("a.h5")[2:, 3:, 1::2]),
    )
    inner = source("inner.h5", "all", (40, 6, 7))
    write_virtual(
        "folder/outer.h5", (25, 6, 7), (np.s_[:20], inner[1::2]), (np.s_[20:, 2:], inner[30:35, :4])
    )
    for path in ("folder/inner.h5", "folder/outer.h5"):
        with h5py.File(path) as file:
            expected = file["all"][()]
        assert np.array_equal(read(f"{path}:/all"), expected)
        assert "fill value" in run(f"convert {path}:/all part.mrcs --images 3:22").stderr
        assert np.array_equal(read_mrc("part.mrcs"), expected[3:22])


def test_a_virtual_dataset_may_have_more_sources_than_can_be_open():
    images = noise(150, 4, 4)
    for number, image in enumerate(images):
        write(f"{number}.h5", data=image)
    write_virtual("a.h5", images.shape, *[(i, source(f"{i}.h5", shape=(4, 4))) for i in range(150)])
    found = read("a.h5", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80)))
    assert np.array_equal(found, images)


def test_a_bad_source_is_named():
    write_virtual("a.h5", (24, 6, 7), (np.s_[:12], source("good.h5")), (np.s_[12:], source("bad.h5")))
    write("good.h5", data=IMAGES)
    fail("convert a.h5 out.mrcs", "a.h5", "bad.h5", "missing")
    write("bad.h5", other=IMAGES)
    fail("convert a.h5 out.mrcs", "bad.h5:data", "no such dataset")
    write("bad.h5", data=IMAGES[:5])
    fail("convert a.h5 out.mrcs", "bad.h5:data", "shape")
    os.truncate("bad.h5", 2200)
    fail("convert a.h5 out.mrcs", "bad.h5", "truncated")
    write_virtual("self.h5", IMAGES.shape, (np.s_[:], source(".", "all")))
    fail("convert self.h5 out.mrcs", "self.h5", "source of itself")


@pytest.mark.parametrize("numbered", [False, True])
def test_a_virtual_dataset_without_end(numbered):
    def endless(block):
        space = h5s.create_simple((0, 6, 7), (h5s.UNLIMITED, 6, 7))
        space.select_hyperslab((0, 0, 0), (h5s.UNLIMITED, 1, 1), (block, 1, 1), (block, 6, 7))
        return space

    creation = h5p.create(h5p.DATASET_CREATE)
    if numbered:
        for number in range(3):
            write(f"part{number}.h5", data=IMAGES[4 * number : 4 * number + 4])
        creation.set_virtual(endless(4), b"part%b.h5", b"data", h5s.create_simple((4, 6, 7)))
    else:
        write("part1.h5", data=IMAGES)
        creation.set_virtual(endless(1), b"part1.h5", b"data", endless(1))
    with h5py.File("a.h5", "w") as file:
        h5d.create(file.id, b"all", h5t.NATIVE_FLOAT, endless(1), creation)
    assert np.array_equal(read("a.h5"), IMAGES)
    Path("part1.h5").unlink()
    fail("info a.h5", "part1.h5", "missing")


def test_external_raw_storage():
    stored = IMAGES.astype(">f8").tobytes()
    write("folder/a.h5")
    Path("folder/one.raw").write_bytes(b"skip" + stored[:1001])
    Path("folder/two.raw").write_bytes(stored[1001:])
    with h5py.File("folder/a.h5", "a") as file:
        parts = [("one.raw", 4, 1001), ("two.raw", 0, h5py.h5f.UNLIMITED)]
        file.create_dataset("data", IMAGES.shape, ">f8", external=parts)
    assert np.array_equal(read("folder/a.h5"), IMAGES)
    write_virtual("b.h5", (6, 2, 7), (np.s_[:], source("folder/a.h5")[::2, 1:3]))
    assert np.array_equal(read("b.h5"), IMAGES[::2, 1:3])
    os.truncate("folder/two.raw", 100)
    fail("info folder/a.h5", "two.raw", "truncated")
    Path("folder/one.raw").unlink()
    fail("info folder/a.h5", "one.raw", "missing")


@pytest.mark.parametrize(
    ("compression", "words"), [("lzf", "lzf (number 32000)"), (32013, "zfp (number 32013)")]
)
def test_a_missing_filter_is_named(compression, words):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("data", (4, 8, 8), "f4", compression=compression, allow_unknown_filter=True)[
            :
        ] = 1
    fail("convert a.h5 b.mrcs", "a.h5", "/data", words, env={**os.environ, "HDF5_PLUGIN_PATH": "absent"})


@pytest.mark.parametrize(
    "storage", [{}, {"chunks": (1, 64, 64)}, {"chunks": (1, 64, 64), "compression": "gzip"}]
)
def test_a_dataset_that_holds_next_to_nothing_is_refused(storage):
    with h5py.File("a.h5", "w") as file:
        for name, count in (("huge", 10**9), ("small", 100)):
            dataset = file.create_dataset(name, (count, 64, 64), "f4", **storage)
            if storage:
                dataset[0] = 1
    fail("convert a.h5:/huge b.mrcs", "a.h5", "/huge", "claims")
    assert "never written" in run("convert a.h5:/small b.mrcs").stderr


@pytest.mark.parametrize("storage", [{}, {"fletcher32": True}, {"compression": "gzip"}])
def test_chunks_that_claim_more_than_the_file_holds_are_refused(storage):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("data", data=noise(1, 61, 71), chunks=(1, 61, 71), **storage)
    stored = Path("a.h5").read_bytes()
    for kind in ("<u8", "<u4"):  # the dataset's shape, and the chunk's
        stored = stored.replace(np.array([1, 61, 71], kind).data, np.array([1, 30000, 30000], kind).data)
    Path("a.h5").write_bytes(stored)
    fail("convert a.h5 b.mrcs", "a.h5", "claims 900000000 pixels")


def test_groups_are_searched_down_to_a_limit():
    write("a.h5", **{"g/" * 256 + "data": IMAGES})
    assert np.array_equal(read("a.h5"), IMAGES)
    write("a.h5", **{"g/" * 257 + "data": IMAGES})
    fail("info a.h5", "a.h5", "more than 256 deep")
    assert np.array_equal(read("a.h5:" + "/g" * 257 + "/data"), IMAGES)


def test_a_failed_checksum_is_an_error():
    with h5py.File("a.h5", "w") as file:
        start = file.create_dataset("data", data=IMAGES, fletcher32=True).id.get_chunk_info(0).byte_offset
    with Path("a.h5").open("r+b") as file:
        file.seek(start)
        file.write(b"damage")
    fail("convert a.h5 b.mrcs", "a.h5", "checksum")


def test_a_damaged_object_gives_one_line_and_nothing_at_exit():
    with h5py.File("a.h5", "w", libver="latest") as file:
        file["group/data"] = IMAGES
    whole = Path("a.h5").read_bytes()
    for at in (at for at in range(len(whole)) if whole[at : at + 4] == b"OHDR"):
        Path("a.h5").write_bytes(whole[: at + 30] + b"damage" + whole[at + 36 :])
        fail("convert a.h5 b.mrcs", "a.h5")


def test_a_file_that_another_program_is_writing_is_refused():
    write("a.h5", data=IMAGES)
    write_mrc("in.mrcs", IMAGES)
    with Path("a.h5").open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        for line in ("info a.h5", "convert in.mrcs a.h5:/new"):
            fail(line, "a.h5", "open for writing")


def test_a_read_only_folder_is_left_untouched():
    write("archive/a.h5", link=h5py.ExternalLink("b.h5", "/data"))
    write("archive/b.h5", data=IMAGES)
    paths = [Path("archive"), *Path("archive").iterdir()]
    for path in paths:
        path.chmod(0o555)
    before = [path.stat().st_ctime_ns for path in paths]
    assert np.array_equal(read("archive/a.h5"), IMAGES)
    assert [path.stat().st_ctime_ns for path in paths] == before


def test_half_precision():
    write_mrc("a.mrcs", IMAGES)
    run("convert a.mrcs b.h5 --float16")
    assert read_images("b.h5").dtype == "f2"
    assert np.array_equal(read_images("b.h5"), IMAGES.astype("f2"))
    assert fail("convert a.mrcs b.hdf --float16", "b.hdf", "float16").stderr.count("\n") == 1


slow = pytest.mark.skipif("IMGCACHE_SLOW_TESTS" not in os.environ, reason="slow; set IMGCACHE_SLOW_TESTS=1")


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("b.h5", 2**16 + 1),
        ("b.h5", 2**20 + 1),
        ("b.hdf", 2**16 + 1),
        pytest.param("b.hdf", 2**20 + 1, marks=slow),
    ],
)
def test_large_counts(name, count):
    images = np.arange(4 * count, dtype="f4").reshape(count, 2, 2)
    write("a.h5", data=images)
    warned = "EMAN2 cannot read" in run(f"convert a.h5 {name}").stderr
    assert warned == (name == "b.hdf" and count >= 2**20)
    with h5py.File(name) as file:
        last = file["images"][-1] if name == "b.h5" else file[f"MDF/images/{count - 1}/image"][()]
    assert np.array_equal(last, images[-1])
    assert np.array_equal(read(name), images)
