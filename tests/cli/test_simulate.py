"""simulate, and the sample that it made."""

import json
import re
from pathlib import Path

import numpy as np
import oracles
import pytest
from support import ROOT, assert_close, fail, folder_contents, offsets, read_mrc, read_star, read_table, run


def test_defaults():
    run("simulate made/here")
    assert read_mrc("made/here/particles.mrcs").shape == (1000, 80, 80)
    assert read_mrc("made/here/references.mrcs").shape == (32, 80, 80)
    assert json.loads(run("info made/here/particles.mrcs --json").stdout)["pixel_size"] == 4
    truth = read_table("made/here/truth.csv")
    assert list(truth)[:6] == ["image", "reference", "alpha", "tx", "ty", "mirror"]
    assert set(truth["reference"]) == set(range(32))
    assert 0.45 < truth["mirror"].mean() < 0.55
    assert np.histogram(truth["alpha"], 4, (0, 360))[0].min() > 200
    for axis in (offsets(truth).real, offsets(truth).imag):
        assert [axis.min(), axis.max()] == pytest.approx([-6, 6], abs=0.1)


def test_the_true_poses_map_the_particles_onto_their_references(device):
    run("simulate . --count 12 --views 3 --box 201 --snr inf --max-shift 9.5", device=device)
    truth, references = read_table("truth.csv"), read_mrc("references.mrcs")
    assert set(truth["mirror"]) == {0, 1}
    for row, particle in enumerate(read_mrc("particles.mrcs")):
        # The oracle interpolates.
        assert_close(oracles.transform(particle, truth, row), references[int(truth["reference"][row])], 0.01)


def test_snr_is_the_variance_of_the_signal_over_that_of_white_noise():
    run("simulate clean --count 200 --box 50 --snr inf")
    run("simulate noisy --count 200 --box 50 --snr 0.25")
    assert read_mrc("noisy/references.mrcs")[:, oracles.disc(50, 0.35)].std() == pytest.approx(1, abs=1e-4)
    noise = read_mrc("noisy/particles.mrcs") - read_mrc("clean/particles.mrcs")
    assert [noise.mean(), noise.std()] == pytest.approx([0, 2], abs=0.01)
    for axis in range(3):
        assert abs(np.corrcoef(noise.flat, np.roll(noise, 1, axis).flat)[0, 1]) < 0.01


def test_a_particle_depends_on_its_seed_and_index_alone():
    for flags in ("all --threads 1", "some --threads 3 --images 2040:2060", "other --seed 2"):
        run(f"simulate {flags} --count 2100 --box 16")
    everything, some, other = (read_mrc(f"{name}/particles.mrcs") for name in ("all", "some", "other"))
    assert np.array_equal(some, everything[2040:2060])
    assert np.array_equal(
        read_table("some/truth.csv")["alpha"], read_table("all/truth.csv")["alpha"][2040:2060]
    )
    assert list(read_table("some/truth.csv")["image"]) == list(range(20))
    assert len(np.unique(np.concatenate([everything, other]), axis=0)) == 4200
    assert Path("other/references.mrcs").read_bytes() == Path("all/references.mrcs").read_bytes()


def test_a_range_beyond_the_count():
    fail("simulate out --count 5 --images 3:6", "3:6")


def test_the_sample_is_what_its_readme_says():
    line = re.search(r"imgcache (simulate data .*)", (ROOT / "data/README.md").read_text())
    assert line
    run(line[1])
    assert len(folder_contents()) == 3
    for name in ("data/particles.mrcs", "data/references.mrcs"):
        assert_close(read_mrc(name), read_mrc(ROOT / name))
    # The checksum hangs on the pixels' last bits, which may differ between machines.
    made, kept = (re.sub(r",\d+\n", "\n", (top / "data/truth.csv").read_text()) for top in (Path(), ROOT))
    assert made == kept
    run(f"transform {ROOT}/data/particles.mrcs {ROOT}/data/truth.csv -o aligned.mrcs")


def test_a_small_host_budget_gives_the_same_particles():
    run("simulate ample --count 20 --box 32 --views 4")
    run("simulate tight --count 20 --box 32 --views 4 --host-memory 5K")
    assert np.array_equal(read_mrc("tight/particles.mrcs"), read_mrc("ample/particles.mrcs"))


def test_movies_count_electrons_and_show_dark_molecules_at_their_true_places():
    run("simulate sim --movies 2 --size 256 --frames 1 --box 64 --views 3 --snr 20")
    assert read_star("sim/movies.star")["optics"]["MicrographOriginalPixelSize"] == [5]
    truth, frames = read_table("sim/molecules.csv"), read_table("sim/frames.csv")
    (movie,) = read_mrc("sim/movie_001.mrcs")
    assert movie.dtype == np.uint16
    assert movie.mean() == pytest.approx(40 * 5**2, rel=0.01)

    # The map's projections at the true angles, under the true CTF, explain all but the ice and the counting.
    run("project sim/map.mrc --angles sim/molecules.csv -o views.mrcs")
    k = np.fft.rfftfreq(256, 5) + 1j * np.fft.fftfreq(256, 5)[:, None]
    spectrum = np.zeros_like(k)
    for x, y, image, view in zip(truth["x"], truth["y"], truth["image"], read_mrc("views.mrcs"), strict=True):
        ramp = np.exp(-2j * np.pi * 5 * (k.real * (x - 32) + k.imag * (y - 32)))
        spectrum += (image == 1) * np.fft.rfft2(view, (256, 256)) * ramp
    u, v, angle = (frames[f"defocus_{name}"][1] for name in ("u", "v", "angle"))
    defocus = v + (u - v) * np.cos(np.angle(k) - np.radians(angle)) ** 2
    ctf = np.sin(np.pi * 0.019687 * abs(k) ** 2 * (defocus - 1.35e7 * (0.019687 * abs(k)) ** 2) + 0.1002)
    contrast = (1000 - movie.astype(float)) / np.sqrt(1000)
    molecules = np.sqrt(20) * np.fft.irfft2(spectrum * ctf)
    assert molecules.var() > 0.2
    assert (contrast - molecules).var() == pytest.approx(1 + np.mean(ctf**2), rel=0.03)


def test_the_map_of_the_movies_has_the_references_as_projections():
    run("simulate . --movies 1 --size 256 --frames 1 --views 1")
    Path("view.csv").write_text("rot,tilt\n0,60\n")
    run("project map.mrc --angles view.csv -o views.mrcs")
    assert_close(read_mrc("views.mrcs"), read_mrc("references.mrcs"), 0.03)


def test_a_movie_depends_on_its_seed_and_number_alone(device):
    small = "--movies 3 --size 96 --frames 2 --box 32"
    run(f"simulate all {small} --threads 1")
    run(f"simulate last {small} --threads 3 --images 2:", device=device)
    run(f"simulate other {small} --seed 2")
    assert np.array_equal(read_mrc("last/movie_002.mrcs"), read_mrc("all/movie_002.mrcs"))
    assert not np.array_equal(read_mrc("other/movie_002.mrcs"), read_mrc("all/movie_002.mrcs"))
    assert read_star("last/movies.star")["movies"]["MicrographMovieName"] == ["last/movie_002.mrcs"]


@pytest.mark.parametrize(
    "flags", ["--size 512", "--movies 1 --count 5", "--movies 1 --size 100", "--movies 1 --snr inf"]
)
def test_flags_that_do_not_fit_the_kind_of_simulation(flags):
    fail(f"simulate out {flags}", flags.split()[-2], status=2)
