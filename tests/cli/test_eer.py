"""EER movies. The simulated device and the GPU decode them with kernels, and the CPU without."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from eer_files import USUAL, Code, eer_pages, random_electrons, summed, write_eer, write_pages
from image_files import converted, info, refuse_cheaply
from support import fail, read_images, read_mrc, run

SHAPE = (90, 124)
EIGHT_BITS = Code(65000, 8, fixed_length=True)


def movie(count, shape=SHAPE, code=USUAL):
    """Dense and sparse frames in turn."""
    rng = np.random.default_rng(1)
    return [random_electrons(rng, shape, (0.2, 0.004, 0.03)[n % 3], code) for n in range(count)]


def groups(frames, grouping, upsampling=1, shape=SHAPE, code=USUAL):
    firsts = range(0, len(frames) - grouping + 1, grouping)
    return np.array([summed(frames[n : n + grouping], shape, upsampling, code) for n in firsts])


def through(device, path, *flags):
    """The pixels, after they have been on the device."""
    run("process", path, "-o", "read.h5", "--scale", 2, *flags, device=device)
    return read_images("read.h5") / 2


@pytest.mark.parametrize(
    ("code", "layout", "upsampling"),
    [
        (USUAL, {}, 1),
        (USUAL, {"rows": 32, "with_sum": True, "big": False}, 2),
        (USUAL, {"rows": 32, "apart": True}, 4),
        (EIGHT_BITS, {"rows": 50}, 4),
        (Code(65000, 8), {}, 2),
        (Code(65002, 7, 1, 1), {}, 2),
        (Code(65002, 5, 3, 2), {"rows": 7, "apart": True}, 4),
    ],
)
def test_counts_electrons(device, code, layout, upsampling):
    frames = movie(7, code=code)
    write_eer("a.eer", SHAPE, frames, code, **layout)
    found = through(device, "a.eer", "--eer-grouping", 3, "--eer-upsampling", upsampling)
    np.testing.assert_array_equal(found, groups(frames, 3, upsampling, code=code))


def test_describes_a_movie():
    write_eer("a.eer", SHAPE, movie(7), pixel_size=0.93, with_sum=True)
    found = info("a.eer")
    assert [found[key] for key in ("format", "pixel_type", "count", "pixel_size")] == [
        "eer",
        "uint8",
        7,
        0.93,
    ]
    result = run("info a.eer --eer-grouping 5 --eer-upsampling 2")
    assert all(words in result.stdout for words in ("248", "180", "0.465"))
    assert "the last 2 of its 7 frames" in result.stderr
    write_eer("sensor.eer", SHAPE, movie(1), pixel_size=14e4)
    assert info("sensor.eer")["pixel_size"] is None


def test_takes_slices():
    frames = movie(6)
    write_eer("a.eer", SHAPE, frames)
    np.testing.assert_array_equal(converted("a.eer"), groups(frames, 1))
    for text, index in {"[1:,5:40,::3]": np.s_[1:, 5:40, ::3], "[:,::-1]": np.s_[:, ::-1]}.items():
        found = through("simulated", "a.eer" + text, "--eer-grouping", 2)
        np.testing.assert_array_equal(found, groups(frames, 2)[index])


@pytest.mark.parametrize("grouping", [255, 256])
def test_counts_do_not_wrap(device, grouping):
    hot = np.array([0, 17, 18, 63])
    frames = [(hot, 0 * hot, 0 * hot)] * 256
    write_eer("a.eer", (8, 8), frames)
    found = through(device, "a.eer", "--eer-grouping", grouping)
    np.testing.assert_array_equal(found.reshape(8, 8), summed(frames[:grouping], (8, 8)))


@pytest.mark.parametrize("damage", [lambda s: s[:-40], lambda s: s[:50] + b"\xff" * 200 + s[250:]])
def test_names_a_damaged_frame(device, damage):
    frames = movie(6)
    pages = list(eer_pages(SHAPE, frames))
    pages[3][0][0] = damage(pages[3][0][0])
    write_pages("a.eer", pages)
    line = "process a.eer -o b.mrcs --scale 2 --eer-grouping 2"
    fail(line, "a.eer", "EER frame 3 is damaged", device=device)
    found = through(device, "a.eer", "--eer-grouping", 2, "--skip-bad")
    assert np.isnan(found[1]).all()
    np.testing.assert_array_equal(found[::2], groups(frames, 2)[::2])


def test_truncated_movie():
    frames = movie(6)
    write_eer("whole.eer", SHAPE, frames)
    Path("a.eer").write_bytes(Path("whole.eer").read_bytes()[:-200])
    fail("convert a.eer b.mrcs", "a.eer", "truncated")
    found = converted("a.eer", "--skip-bad", "--eer-grouping", 2)
    np.testing.assert_array_equal(found[:2], groups(frames, 2)[:2])
    assert np.isnan(found[2]).all()


def test_refuses_what_cannot_be_read():
    code = Code(65002, 7, 1, 1)
    write_eer("a.eer", SHAPE, movie(2, code=code), code)
    fail("convert a.eer b.mrcs --eer-grouping 3", "a.eer", "has 2 frames")
    fail("convert a.eer b.mrcs --eer-upsampling 4", "a.eer", "upsampling of 2, but not 4")
    fail("convert a.eer b.mrcs --eer-upsampling 3", "1, 2 or 4", status=2)
    (strips, tags), second = eer_pages(SHAPE, movie(2, code=code), code)
    for change, words in [
        ({256: ("I", 1 << 20)}, "truncated"),
        ({256: ("I", 1 << 30)}, "limit"),
        ({65007: ("H", 40)}, "runs of 40 bits"),
        ({65007: ("H", 8)}, "frame 1 differs"),
    ]:
        write_pages("bad.eer", [(strips, tags | change), second])
        refuse_cheaply("bad.eer", words)


def test_gain_is_not_flipped():
    gain = np.random.default_rng(0).random(SHAPE, "f4")
    tags = {256: ("I", SHAPE[1]), 257: ("I", SHAPE[0]), 258: ("H", 32), 262: ("H", 1), 339: ("H", 3)}
    for name, expected in {"a.gain": gain, "a.tif": gain[::-1]}.items():
        write_pages(name, [([gain.tobytes()], tags)])
        np.testing.assert_array_equal(np.squeeze(converted(name)), expected)


@pytest.mark.skipif(not shutil.which("relion_convert_to_tiff"), reason="RELION is not installed")
@pytest.mark.parametrize(("code", "upsampling"), [(USUAL, 2), (EIGHT_BITS, 1)])
def test_equals_relion(code, upsampling):
    rng = np.random.default_rng(2)
    write_eer("a.eer", (4096, 4096), [random_electrons(rng, (4096, 4096), 0.01) for _ in range(3)], code)
    flags = f"--i a.eer --o relion/ --eer_grouping 2 --eer_upsampling {upsampling} --compression none"
    subprocess.run(["relion_convert_to_tiff", *flags.split()], check=True, capture_output=True)
    run(f"convert a.eer ours.mrc --type uint8 --eer-grouping 2 --eer-upsampling {upsampling}")
    run("convert relion/a.tif theirs.mrc --type uint8")
    assert read_mrc("ours.mrc").any()
    assert np.array_equal(read_mrc("ours.mrc"), read_mrc("theirs.mrc"))
