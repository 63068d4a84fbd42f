"""The job ctf: its inputs, its table and its report."""

import functools
import json
import os
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from movie_files import OPTICS, PIXEL_SIZE, micrograph, write_tiff
from support import fail, noise, read_star, run, write_mrc, write_star
from test_sharing import run_shared

DEFOCI = 8000, 9000, 10000
QUICK = f"{OPTICS} --min-defocus 7000 --max-defocus 11000"


@functools.cache
def stack():
    return np.array([micrograph(defocus, 1000, 30, seed=defocus) for defocus in DEFOCI])


def write_micrographs():
    for name, image in zip("abc", stack(), strict=True):
        write_mrc(f"{name}.mrc", image[None], PIXEL_SIZE)


def rows(path="ctf.star"):
    return read_star(path)["micrographs"]


def assert_defoci(found, expected=DEFOCI):
    assert (found["DefocusU"] + found["DefocusV"]) / 2 == pytest.approx(expected, abs=100)


def test_a_list_gets_new_ctfs_and_keeps_the_rest(fast_device):
    Path("Sums").mkdir()
    write_mrc("Sums/a.mrc", stack()[:1], 7)
    write_mrc("Sums/b.mrc", micrograph(9000, 1000, 30, pixel_size=2.5, voltage=200)[None], 7)
    optics = {
        "OpticsGroupName": ["first", "second"],
        "OpticsGroup": [1, 2],
        "MicrographOriginalPixelSize": [1, 1.25],
        "MicrographPixelSize": [2, 2.5],
        "Voltage": [300, 200],
        "SphericalAberration": [2.7, 2.7],
        "AmplitudeContrast": [0.1, 0.1],
    }
    columns = {"MicrographName": ["Sums/a.mrc", "Sums/b.mrc"], "OpticsGroup": [1, 2]}
    columns |= {"AccumMotionTotal": [3.5, 4], "DefocusU": [1, 1], "PhaseShift": [90, 90]}
    write_star("in.star", optics=optics, micrographs=columns)
    assert "note" not in run("ctf in.star -o ctf.star", device=fast_device).stderr
    found = rows()
    assert_defoci(found, [8000, 9000])
    assert found["CtfAstigmatism"] == pytest.approx(found["DefocusU"] - found["DefocusV"], abs=0.02)
    assert found["CtfAstigmatism"] == pytest.approx([1000, 1000], abs=150)
    assert found["DefocusAngle"] == pytest.approx([30, 30], abs=5)
    assert all(found["CtfFigureOfMerit"] > 0.2)
    assert all((found["CtfMaxResolution"] > [2.8, 3.5]) & (found["CtfMaxResolution"] < 8))
    assert "PhaseShift" not in found
    assert (found["MicrographName"], list(found["AccumMotionTotal"])) == (columns["MicrographName"], [3.5, 4])
    assert {label: list(values) for label, values in read_star("ctf.star")["optics"].items()} == optics
    fail("ctf in.star -o in.star", "in.star", "is an input")


def test_stacks_and_other_tables():
    write_mrc("all.mrcs", stack(), PIXEL_SIZE)
    assert "300 kV" in run("ctf all.mrcs -o ctf.star").stderr
    assert rows()["MicrographName"] == [f"00000{number}@all.mrcs" for number in (1, 2, 3)]
    assert_defoci(rows())
    run("ctf ctf.star -o ctf.json --images 1:2")
    (row,) = json.loads(Path("ctf.json").read_text())
    assert (row["rlnDefocusU"], row["rlnVoltage"]) == (rows()["DefocusU"][1], 300)
    run("ctf ctf.star -o ctf.h5:/fits --images 2:")
    with h5py.File("ctf.h5") as file:
        assert file["fits"]["rlnDefocusU"] == pytest.approx(rows()["DefocusU"][2:])


def test_a_phase_shift_and_a_range():
    write_mrc("a.mrc", micrograph(9000, phase=60)[None])
    run(f"ctf a.mrc -o ctf.star {OPTICS} --pixel-size 2 --phase-shift --min-defocus 5000 --max-defocus 12000")
    assert rows()["PhaseShift"] == pytest.approx([60], abs=10)
    assert_defoci(rows(), [9000])
    fail("ctf a.mrc -o ctf.star --min-defocus 9000 --max-defocus 8000", "--min-defocus", status=2)


def test_stored_spectra():
    amplitudes = [abs(np.fft.fft2(micrograph(9000, size=256, seed=seed))) for seed in range(4)]
    write_mrc("a_PS.mrc", np.fft.fftshift(np.mean(amplitudes, 0))[None], PIXEL_SIZE)
    run(f"ctf a_PS.mrc --spectra -o ctf.star {QUICK}")
    assert_defoci(rows(), [9000])
    columns = {"MicrographName": ["archived.mrc"], "MicrographPixelSize": [0.8]}
    write_star("in.star", micrographs=columns)
    fail("ctf in.star --spectra -o ctf.star", "archived.mrc", "rlnCtfPowerSpectrum")
    write_star("in.star", micrographs=columns | {"CtfPowerSpectrum": ["a_PS.mrc"]})
    run(f"ctf in.star --spectra -o ctf.star {QUICK}")
    assert_defoci(rows(), [9000])
    assert rows()["MicrographName"] == ["archived.mrc"]
    assert read_star("ctf.star")["optics"]["MicrographPixelSize"] == 0.8


def test_images_without_rings_and_damaged_ones():
    write_micrographs()
    write_mrc("<b>.mrc", noise(1, 384, 384), PIXEL_SIZE)
    write_mrc("flat.mrc", np.ones((1, 384, 384)), PIXEL_SIZE)
    said = run(f"ctf <b>.mrc a.mrc flat.mrc -o ctf.star {QUICK}").stderr
    assert "<b>.mrc: shows no rings for a defocus of 7000 to 11000 A, so it gets no CTF" in said
    assert "flat.mrc: is blank" in said
    assert "no CTF for 2 of 3 micrographs" in said
    assert rows()["MicrographName"] == ["a.mrc"]

    os.truncate("b.mrc", 5000)
    said = run(f"ctf a.mrc b.mrc c.mrc <b>.mrc -o ctf.star --report ctf.html {QUICK}", status=1).stderr
    assert "1 of 4 micrographs failed: b.mrc" in said.splitlines()[-1]
    assert_defoci(rows(), DEFOCI[::2])
    page = Path("ctf.html").read_text()
    assert re.findall(r'<img alt="(.*?)"', page) == ["a.mrc", "c.mrc", "&#60;b&#62;.mrc"]
    assert f"{rows()['DefocusU'][0]:.0f} and " in page
    assert "1 of 4 could not be read: b.mrc" in page
    assert "<b>.mrc" not in page


def test_update_fits_only_what_has_changed():
    write_micrographs()
    line = f"ctf *.mrc -o ctf.star {QUICK}"
    Path("c.mrc").rename("later")
    run(line)
    Path("later").rename("c.mrc")
    assert "1 done, 2 current" in run(f"{line} --update").stderr
    assert_defoci(rows())
    date = Path("ctf.star").stat().st_mtime_ns
    assert "0 done, 3 current" in run(f"{line} --update --report ctf.html").stderr
    assert Path("ctf.star").stat().st_mtime_ns == date
    assert Path("ctf.html").read_text().count("<img") == 3
    with Path(".ctf.star.journal").open("ab") as file:
        file.write(b'\n["cut short\xff\n[1]\n{}')
    assert "3 current" in run(f"{line} --update").stderr
    assert run(f"{line} --update --phase-shift --dry-run").stdout.count("-> ctf.star") == 3


@pytest.mark.parametrize("kind", ["devices", "ranks"])
def test_shared_micrographs_give_the_table_of_a_single_process(kind):
    write_micrographs()
    run(f"ctf *.mrc -o alone.star {QUICK}")
    run_shared(kind, 2, f"ctf *.mrc -o ctf.star {QUICK}")
    assert Path("ctf.star").read_text() == Path("alone.star").read_text()


def test_a_real_spectrum(shared):
    path = shared / "data/real/motion/20170629_00021_frameImage_PS.mrc"
    if not path.exists():
        pytest.skip(f"there is no {path}")
    run("ctf --spectra -o ctf.star --voltage 200 --cs 1.4", path)
    assert (rows()["DefocusU"] + rows()["DefocusV"]) / 2 == pytest.approx([10650], abs=200)


def test_star_has_the_angle_for_relions_order_of_tiff_rows():
    write_tiff("top.tif", stack()[:1, ::-1], b"ImageJ=1.53\nimages=1\n\0")
    run(f"ctf top.tif -o ctf.star {QUICK} --pixel-size {PIXEL_SIZE}")
    run(f"ctf ctf.star -o again.star {QUICK}")
    for path in "ctf.star", "again.star":
        assert rows(path)["DefocusAngle"] == pytest.approx([30], abs=5)
