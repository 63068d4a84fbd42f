"""examples/alignment_loop.py, on particles with CTFs and known poses."""

import re
import runpy
from pathlib import Path

import definitions
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import imgcache

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/alignment_loop.py"
COUNT, BOX = 48, 64


@pytest.fixture
def truth():
    """Writes particles.star and references.mrcs, and gives the poses in the particles' own pixels."""
    imgcache.jobs.simulate("clean", count=4 * COUNT, box=BOX, views=2, snr=np.inf, device="cpu")
    poses = imgcache.read_table("clean/truth.csv").poses()
    poses = poses[~poses["mirror"]][:COUNT]
    clean = imgcache.open_stack("clean/particles.mrcs")[poses["image"]]
    pixel_size = clean[0].pixel_size
    ctfs = [imgcache.Ctf(20000 + 300 * i, 21000 + 300 * i, 7 * i) for i in range(COUNT)]
    gains = [definitions.ctf_values(ctf, (BOX, BOX), pixel_size) for ctf in ctfs]
    pixels = list(map(definitions.with_gain, np.array(clean), gains)) + 0.2 * definitions.noise(
        COUNT, BOX, BOX
    )
    imgcache.write_stack(imgcache.Stack(pixels, pixel_size=pixel_size), "particles.mrcs")
    names = "ImageName DefocusU DefocusV DefocusAngle OpticsGroup MicrographName".split()
    Path("particles.star").write_text(
        "data_optics\nloop_\n_rlnOpticsGroup\n_rlnImagePixelSize\n_rlnVoltage\n_rlnSphericalAberration\n"
        f"_rlnAmplitudeContrast\n1 {pixel_size} 300 2.7 0.1\n\ndata_particles\nloop_\n"
        + "".join(f"_rln{name}\n" for name in names)
        + "".join(
            f"{i + 1}@particles.mrcs {ctf.defocus_u} {ctf.defocus_v} {ctf.defocus_angle} 1 m{i:03}.mrc\n"
            for i, ctf in enumerate(ctfs)
        )
    )
    return poses


def run(*arguments):
    runpy.run_path(str(EXAMPLE))["main"](*arguments)


def test_the_poses_are_right_and_no_particle_is_downloaded(truth, cache, capsys):
    run("particles.star", "out.star", "clean/references.mrcs")
    printed = capsys.readouterr().out
    assert len(re.findall(r"^ring", printed, re.MULTILINE)) == BOX // 4 + 1
    assert float(re.findall(r"ring +4 +FRC +(.*)", printed)[0]) > 0.9
    assert re.search(r"resolution: [0-9.]+ A", printed)
    assert cache.counters()["bytes_downloaded"] < 4 * (BOX // 2) ** 2  # less than one binned particle

    given, written = imgcache.read_table("particles.star"), imgcache.read_table("out.star")
    for name in given.columns:
        assert_array_equal(written[name], given[name])
    found = written.poses()
    assert_array_equal(found["reference"], truth["reference"])
    assert np.abs((found["alpha"] - truth["alpha"] + 180) % 360 - 180).max() < 3
    assert np.hypot(found["tx"] - truth["tx"], found["ty"] - truth["ty"]).max() < 0.7
    assert np.hypot(truth["tx"], truth["ty"]).max() > 4  # so the binned pixels' shifts would be far off


def test_it_needs_no_references_and_is_short(truth):
    run("particles.star", "out.star")
    assert len(imgcache.read_table("out.star")) == COUNT
    assert len(EXAMPLE.read_text().splitlines()) < 60


def test_a_blank_first_particle_does_not_stop_it(truth, capsys):
    np.memmap("particles.mrcs", np.float32, offset=1024, shape=BOX * BOX)[:] = 0
    run("particles.star", "out.star", "clean/references.mrcs")
    assert re.search(r"resolution: [0-9.]+ A", capsys.readouterr().out)
