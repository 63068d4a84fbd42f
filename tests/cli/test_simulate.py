"""simulate, and the sample that it made."""

import json
import re
from pathlib import Path

import numpy as np
import oracles
import pytest
from support import ROOT, assert_close, fail, folder_contents, offsets, read_mrc, read_table, run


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
