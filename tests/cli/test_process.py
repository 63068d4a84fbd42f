"""process against NumPy, and the example that makes such a chain in C++."""

import json
import os
import subprocess
from pathlib import Path

import mrcfile
import numpy as np
import pytest
from support import (
    angle_between,
    assert_close,
    fail,
    noise,
    read_images,
    read_star,
    read_table,
    run,
    write_mrc,
    write_star,
)

A = 3 * noise(6, 30, 42) + 5
DEFOCI = 8000 + 1500 * np.arange(6)


@pytest.fixture(autouse=True)
def _stacks(_in_fresh_folder):
    write_mrc("a.mrcs", A, pixel_size=2)
    write_particles("a.star", "a.mrcs", DEFOCI, 2)


def write_particles(path, stack, defoci, pixel_size):
    optics = {
        "OpticsGroup": [1],
        "ImagePixelSize": [pixel_size],
        "Voltage": [300],
        "SphericalAberration": [2.7],
        "AmplitudeContrast": [0.1],
    }
    particles = {
        "ImageName": [f"{i + 1}@{stack}" for i in range(len(defoci))],
        "DefocusU": defoci,
        "DefocusV": defoci,
        "DefocusAngle": 0 * defoci,
        "OpticsGroup": [1] * len(defoci),
    }
    write_star(path, optics=optics, particles=particles)


def output(line, device="cpu"):
    run(f"process {line} -o out.hdf", device=device)
    return read_images("out.hdf")


def smooth_step(t):
    t = np.clip(t, 0, 1)
    return t * t * (3 - 2 * t)


def frequencies(images, pixel_size=2):
    return np.hypot(*np.ix_(*(np.fft.fftfreq(n, pixel_size) for n in images.shape[-2:])))


def with_gain(images, gain):
    return np.fft.ifft2(np.fft.fft2(images.astype(float)) * gain).real


def passed(images, resolution, pixel_size=2):
    return smooth_step(0.5 + (1 - frequencies(images, pixel_size) * resolution) / 0.3)


def normalised(images):
    images = images.astype(float)
    return (images - images.mean((-2, -1), keepdims=True)) / images.std((-2, -1), keepdims=True)


def masked(images, diameter):
    distances = np.hypot(*np.ix_(*(np.arange(n) - n // 2 for n in images.shape[-2:])))
    return images * smooth_step((diameter / 2 - distances) / 3)


def ctfs(images, defoci, pixel_size=2):
    wavelength = 12.2643247 / np.sqrt(3e5 * (1 + 3e5 * 0.978466e-6))
    square = frequencies(images, pixel_size) ** 2
    phase = np.pi * wavelength * square * (defoci[:, None, None] - 2.7e7 * wavelength**2 * square / 2)
    return np.sin(phase + np.arcsin(0.1))


def test_applies_its_operations_in_the_order_typed(device):
    assert_close(output("a.mrcs --normalise --mask 20", device), masked(normalised(A), 20), 1e-5)
    assert_close(output("--mask 40A a.mrcs --normalise", device), normalised(masked(A, 20)), 1e-5)
    expected = normalised(masked(-normalised(masked(A, 24)), 16))
    assert_close(
        output("a.mrcs --mask 24 --normalise --invert --mask 16 --normalise", device), expected, 1e-5
    )
    assert_close(
        output("a.mrcs --add -5 --scale 2 --shift -2,3", device), np.roll(2 * A - 10, (3, -2), (1, 2))
    )


def test_filters_count_angstroms_after_binning(device):
    expected = with_gain(A, passed(A, 12) * (1 - passed(A, 40)) * np.exp(25 * frequencies(A) ** 2))
    assert_close(output("a.mrcs --lowpass 12 --highpass 40 --b-factor -100", device), expected, 1e-5)
    run("process a.mrcs --bin 2 --lowpass 12 -o out.mrcs", device=device)
    # The centre pixels stay, and both sides are halved to odd lengths.
    assert_close(read_images("out.mrcs"), with_gain(A, passed(A, 12))[:, 1::2, 1::2], 1e-5)
    assert json.loads(run("info out.mrcs --json").stdout)["pixel_size"] == 4
    assert_close(output("a.mrcs --resample 84", device)[:, ::2, ::2], A, 1e-5)


def test_clips_images_and_volumes(device):
    assert_close(output("a.mrcs --clip 20", device), A[:, 5:25, 11:31], 0)
    assert output("a.mrcs --volume --clip 8 --bin 2", device).shape[-3:] == (4, 4, 4)


def test_what_was_done_about_the_ctf_is_not_done_again(device):
    gains = ctfs(A, DEFOCI)
    flipped = with_gain(A, np.sign(gains))
    run("process a.star --ctf flip -o flipped.hdf", device=device)
    assert_close(read_images("flipped.hdf"), flipped, 1e-5)
    assert_close(output("flipped.hdf --ctf flip", device), flipped, 1e-5)
    assert_close(output("flipped.hdf --ctf multiply", device), with_gain(A, gains), 1e-5)
    assert_close(output("a.star --ctf flip --phase-flipped", device), A, 1e-5)
    fail("process a.mrcs --ctf flip -o new.hdf", "a.mrcs", "image 0 has no CTF")


def test_operations_after_the_mean_apply_to_it(device):
    expected = normalised(masked(A, 20).mean(0))
    assert_close(output("a.mrcs --mask 20 --mean --normalise", device).squeeze(), expected, 1e-5)


def test_the_mean_leaves_out_what_is_not_finite():
    spoilt = A.copy()
    spoilt[2, 3, 4] = np.nan
    write_mrc("spoilt.mrcs", spoilt)
    assert "1 " in run("process spoilt.mrcs --mean -o out.hdf").stderr
    assert_close(read_images("out.hdf").squeeze(), np.delete(A, 2, 0).mean(0), 1e-6)
    fail("process spoilt.mrcs --images 2:3 --mean -o new.hdf", "spoilt.mrcs", "no mean")


def test_a_chain_reads_and_uploads_each_image_once(device):
    images = noise(400, 32, 32)
    write_mrc("many.mrcs", images, pixel_size=1)
    line = "many.mrcs --normalise --lowpass 5 --bin 2 --mask 12 --mean"
    ample = output(line, device)
    assert_close(output(f"{line} --gpu-memory 512K --stats stats.json", device), ample, 1e-5)
    stats = json.loads(Path("stats.json").read_text())
    assert stats["bytes_uploaded"] == stats["bytes_read"] == images.size * 4


def test_two_devices_give_the_mean_of_one():
    write_mrc("many.mrcs", noise(300, 9, 11))
    line = "many.mrcs --normalise --mean"
    assert np.array_equal(output(line, "simulated,simulated"), output(line, "simulated"))


def test_names_what_is_missing_or_wrong():
    write_mrc("bare.mrcs", A)
    fail("process bare.mrcs --lowpass 10 -o new.hdf", "bare.mrcs", "--pixel-size")
    assert_close(output("bare.mrcs --lowpass 10 --pixel-size 1.5"), with_gain(A, passed(A, 10, 1.5)), 1e-5)
    fail("process a.mrcs --bin 20 -o new.hdf", "a.mrcs", "too little")
    for flags in ("--bin 0", "--mask -3", "--ctf weight", "--shift 3", "--lowpass fine"):
        fail(f"process a.mrcs {flags} -o new.hdf", flags.split()[0], status=2)


def test_the_example_loop_finds_the_poses_without_downloading_particles():
    example = Path(os.environ["IMGCACHE_BIN"]).with_name("example_alignment_loop")
    if not example.exists():
        pytest.skip("the examples are not built")
    run("simulate set --count 60 --box 64 --views 1 --snr 5")
    clean = read_images("set/particles.mrcs")
    size = json.loads(run("info set/particles.mrcs --json").stdout)["pixel_size"]
    defoci = np.linspace(10000, 25000, len(clean))
    write_mrc("raw.mrcs", with_gain(clean, ctfs(clean, defoci, size)), size)
    write_particles("raw.star", "raw.mrcs", defoci, size)

    result = subprocess.run(
        [example, "raw.star", "loop.star", "set/references.mrcs"], capture_output=True, text=True, check=True
    )
    assert int(result.stdout.split()[-2]) < 32 * 32 * 4
    run("align raw.star set/references.mrcs -o whole.star")
    found, expected = (read_star(name)["particles"] for name in ("loop.star", "whole.star"))
    assert np.array_equal(found["DefocusU"], expected["DefocusU"])
    plain = np.asarray(read_table("set/truth.csv")["mirror"]) == 0  # the others have no right pose in STAR
    assert np.median(angle_between(found["AnglePsi"], expected["AnglePsi"])[plain]) < 2
    for origin in ("OriginXAngst", "OriginYAngst"):
        assert np.median(np.abs(found[origin] - expected[origin])[plain]) < 0.4 * size


@pytest.mark.parametrize("name", ["out.star", "out.lst"])
def test_a_list_keeps_the_ctfs_and_the_poses_in_the_new_pixels(name):
    tables = read_star("a.star")
    more = {"AngleRot": 10.0, "AngleTilt": 20.0, "AnglePsi": 30.0, "OriginXAngst": 4.0, "OriginYAngst": -6.0}
    tables["particles"] |= {label: value + np.arange(6) for label, value in more.items()}
    tables["particles"]["MicrographName"] = [f"m{i}.mrc" for i in range(6)]
    write_star("a.star", **tables)
    result = run(f"process a.star -o {name} --images 2:6 --ctf flip --bin 2 --shift 1,0")
    assert_close(output(name), output("a.star --images 2:6 --ctf flip --bin 2 --shift 1,0"))
    if name == "out.lst":
        assert "rlnMicrographName" in result.stderr
        run("convert out.lst -o out.star")
    found = read_star("out.star")
    assert list(found["optics"]["ImagePixelSize"]) == [4]
    assert list(found["optics"]["ImageSize"]) == [21]
    assert list(found["optics"]["CtfDataArePhaseFlipped"]) == [1]
    particles = found["particles"]
    assert_close(particles["DefocusU"], DEFOCI[2:])
    assert_close(particles["AnglePsi"], 32 + np.arange(4))
    assert_close(particles["OriginXAngst"], 6 - 4 + np.arange(4))
    assert_close(particles["OriginYAngst"], -4 + np.arange(4))
    if name == "out.star":
        assert_close(particles["AngleTilt"], 22 + np.arange(4))
        assert list(particles["MicrographName"]) == ["m2.mrc", "m3.mrc", "m4.mrc", "m5.mrc"]


def test_it_says_what_the_output_cannot_hold():
    assert "dropped the CTFs" in run("process a.star -o out.mrcs --ctf flip").stderr
    write_mrc("b.mrcs", A, pixel_size=3)
    assert "pixel sizes that differ" in run("process a.mrcs b.mrcs -o out.mrcs --bin 2").stderr
    assert "dropped" not in run("process a.mrcs -o out.mrcs --bin 2").stderr


@pytest.mark.parametrize(
    ("start", "flags", "origin", "voxel"),
    [
        ((0, 0, 0), "--clip 10", (10, 15, 20), (2, 3, 4)),
        ((-10, 1, 2), "--normalise", (-20, 3, 8), (2, 3, 4)),
        ((-10, 1, 2), "--bin 2 --mean", (-20, 3, 8), (4, 6, 8)),
    ],
)
def test_a_map_keeps_its_place_and_its_voxels(start, flags, origin, voxel):
    with mrcfile.new("map.mrc", noise(20, 20, 20).astype(np.float32)) as file:
        file.voxel_size = (2, 3, 4)
        file.nstart = start
    run(f"process map.mrc -o out.mrc {flags}")
    with mrcfile.open("out.mrc") as file:
        assert (file.header.origin.item(), file.voxel_size.item()) == (origin, voxel)
