"""Other programs' conventions: pixel sizes, what was done about the CTF, scores, origins and projections."""

import json
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from image_files import info
from support import (
    angle_between,
    assert_close,
    fail,
    noise,
    read_eman,
    read_lst,
    read_mrc,
    read_star,
    read_table,
    run,
    smooth,
    write_eman,
    write_mrc,
    write_star,
)

COUNT, BOX, PIXEL_SIZE = 8, 48, 3
REFERENCES = smooth(4, BOX, BOX, radius=14)
CLEAN = REFERENCES[np.arange(COUNT) % 4]
DEFOCI = np.linspace(20000, 35000, COUNT)


def transfer():
    squares = (np.fft.rfftfreq(BOX, 1) ** 2 + np.fft.fftfreq(BOX, 1)[:, None] ** 2) / PIXEL_SIZE**2
    wavelength = 0.019687
    phase = (
        np.pi * wavelength * DEFOCI[:, None, None] * squares - np.pi / 2 * 2.7e7 * wavelength**3 * squares**2
    )
    return np.sin(phase + np.arcsin(0.1))


def filtered(weights):
    seen = np.fft.irfft2(np.fft.rfft2(CLEAN) * weights)
    return seen + noise(*seen.shape) * seen.std()


@pytest.fixture(autouse=True)
def _stacks(_in_fresh_folder):
    """Particle i is reference i mod 4, unturned."""
    write_mrc("references.mrcs", REFERENCES)
    write_mrc("one.mrcs", filtered(transfer()), 1)
    write_mrc("three.mrcs", filtered(transfer()), PIXEL_SIZE)
    write_mrc("plain.mrcs", filtered(1), PIXEL_SIZE)


def star(stack, optics=None, path="in.star", **columns):
    columns = {"Voltage": 300, "SphericalAberration": 2.7, "AmplitudeContrast": 0.1, **columns}
    rows = {"ImageName": [f"{i + 1}@{stack}" for i in range(COUNT)], "DefocusU": DEFOCI}
    tables = {"optics": {label: [value] for label, value in optics.items()}} if optics else {}
    write_star(path, **tables, particles=rows | {label: [value] * COUNT for label, value in columns.items()})


def eman(path, pixels, pixel_size=PIXEL_SIZE, ctf_pixel_size=PIXEL_SIZE, contrast=10, **more):
    write_eman(path, pixels)
    with h5py.File(path, "r+") as file:
        for number, defocus in enumerate(DEFOCI):
            header = file[f"MDF/images/{number}"].attrs
            header["EMAN.ctf"] = np.bytes_(
                f"E{defocus / 1e4} 0 0 0 {contrast} 300 2.7 {ctf_pixel_size} -1 0 0"
            )
            header["EMAN.apix_x"] = np.array([pixel_size], "f4")
            header.update({f"EMAN.{key}": np.array([value], "i4") for key, value in more.items()})


def aligned(particles, flags=""):
    run(f"align {particles} references.mrcs -o poses.csv {flags}")
    poses = read_table("poses.csv")
    assert list(poses["reference"]) == [0, 1, 2, 3] * 2
    assert angle_between(poses["alpha"], 0).max() < 5
    return poses


@pytest.mark.parametrize(
    ("stack", "optics", "columns"),
    [
        ("one.mrcs", None, {"PixelSize": 3}),
        ("one.mrcs", {"MicrographPixelSize": 3, "MicrographOriginalPixelSize": 1.5}, {}),
        ("one.mrcs", {"MicrographOriginalPixelSize": 3}, {}),
        ("one.mrcs", None, {"Magnification": 50000, "DetectorPixelSize": 15}),
        ("one.mrcs", {"ImagePixelSize": 3, "MicrographPixelSize": 1.5}, {}),
        ("three.mrcs", None, {}),
    ],
)
def test_the_pixel_size_is_found(stack, optics, columns):
    star(stack, optics, **columns)
    assert info("in.star")["pixel_size"] == 3
    aligned("in.star")


def test_the_stated_pixel_size_wins_over_a_header():
    star("three.mrcs", ImagePixelSize=1)
    assert info("in.star")["pixel_size"] == 1


@pytest.mark.parametrize(
    ("stack", "optics", "columns"),
    [
        ("one.mrcs", None, {}),
        ("three.mrcs", None, {"Magnification": 140000, "DetectorPixelSize": 14}),
        ("three.mrcs", {"MicrographPixelSize": 1.5}, {}),
    ],
)
def test_no_ctf_is_computed_from_a_doubtful_pixel_size(stack, optics, columns):
    star(stack, optics, **columns)
    fail("align in.star references.mrcs -o poses.csv", "in.star", "--pixel-size")
    assert "--pixel-size" in run("classify in.star -k 2 -o classes", status=1).stderr.splitlines()[-1]
    aligned("in.star", "--pixel-size 3")
    run("align in.star references.mrcs -o told.star --pixel-size 3")
    aligned("told.star")

    run("convert in.star copy.hdf")
    run("convert copy.hdf copy.star")
    for copy in ("copy.hdf", "copy.star"):
        fail(f"align {copy} references.mrcs -o poses.csv", "--pixel-size")


def test_the_pixel_size_of_an_eman_ctf_replaces_a_placeholder():
    eman("in.hdf", read_mrc("one.mrcs"), pixel_size=1)
    aligned("in.hdf")


def test_corrected_particles_are_not_corrected_again():
    star("plain.mrcs", {"ImagePixelSize": 3, "CtfDataAreCtfCorrected": 1})
    scores = aligned("in.star")["score"]
    run("convert in.star copy.hdf")
    run("convert copy.hdf copy.star")
    for copy in ("copy.hdf", "copy.star"):
        assert aligned(copy)["score"] == pytest.approx(scores, abs=1e-4)
    eman("a__ctf_wiener.hdf", read_mrc("plain.mrcs"))
    assert aligned("a__ctf_wiener.hdf")["score"] == pytest.approx(scores, abs=1e-4)


@pytest.mark.parametrize("mark", [{}, {"ctf_phase_flipped": 0}])
def test_eman2_marks_flipped_particles_by_their_name(mark):
    eman("told.hdf", filtered(abs(transfer())), **mark)
    expected = aligned("told.hdf", "--phase-flipped")["score"]
    shutil.copy("told.hdf", "a__ctf_flip_lp5.hdf")
    Path("link.hdf").symlink_to("a__ctf_flip_lp5.hdf")
    Path("set.lst").write_text("#LST\n" + "".join(f"{i}\ta__ctf_flip_lp5.hdf\n" for i in range(COUNT)))
    run("convert set.lst copy.hdf")
    for name in ("a__ctf_flip_lp5.hdf", "link.hdf", "set.lst", "copy.hdf"):
        assert aligned(name)["score"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "line",
    [
        "align in.star references.mrcs -o out.star --phase-flipped",
        "align a__ctf_flip.hdf references.mrcs -o out.star --quiet",
        "classify flipped.star -k 2 --iterations 1 -o out",
        "select flipped.star -o out.star",
        "convert a__ctf_flip.hdf out.star",
    ],
)
def test_the_last_line_gives_the_flag_that_relion_needs(line):
    star("three.mrcs")
    star("three.mrcs", {"CtfDataArePhaseFlipped": 1}, "flipped.star")
    eman("a__ctf_flip.hdf", read_mrc("three.mrcs"))
    assert run(line).stderr.splitlines()[-1].endswith("--ctf_phase_flipped")
    assert "ctf_phase_flipped" not in run("select in.star -o raw.star").stderr


@pytest.mark.parametrize(("pixel_size", "flags"), [(3, ""), (1, "--pixel-size 3"), (0, "--pixel-size 3")])
def test_the_search_is_centred_on_the_origins(pixel_size, flags):
    write_mrc("moved.mrcs", np.roll(CLEAN, (-9, 8), (1, 2)), pixel_size)
    rows = {"ImageName": [f"{i + 1}@moved.mrcs" for i in range(COUNT)]}
    write_star("in.star", particles=rows | {"OriginXAngst": [-22] * COUNT, "OriginYAngst": [27] * COUNT})
    poses = aligned("in.star", f"--max-shift 2 {flags}")
    assert_close(poses["tx"] + 1j * poses["ty"], np.full(COUNT, -8 + 9j), 0.01)

    run(f"classify in.star -k 4 --mirror --iterations 2 --max-shift 1 -o out {flags}")
    particles = read_star("out/particles.star")["particles"]
    assert np.hypot(particles["OriginXAngst"] + 24, particles["OriginYAngst"] - 27).max() < 7


@pytest.mark.parametrize("via", ["hdf", "lst"])
@pytest.mark.parametrize("shift", [80, 100, 178])
def test_a_phase_shift_survives_eman(via, shift):
    star("three.mrcs", PhaseShift=shift)
    run(f"convert in.star copy.{via}" if via == "hdf" else "select in.star -o copy.lst")
    run(f"convert copy.{via} out.star")
    optics, particles = read_star("out.star").values()
    assert list(optics["AmplitudeContrast"]) == [0.1]
    assert particles["PhaseShift"] == pytest.approx([shift] * COUNT, abs=1e-3)


@pytest.mark.parametrize(("contrast", "phase"), [(-50, -30), (150, 150), (-150, -150), (86.6025, 60)])
def test_star_gets_a_plausible_contrast_from_eman(contrast, phase):
    eman("in.hdf", CLEAN, contrast=contrast)
    run("convert in.hdf out.star")
    optics, particles = read_star("out.star").values()
    assert list(optics["AmplitudeContrast"]) == [0.1]
    assert particles["PhaseShift"] + np.degrees(np.arcsin(0.1)) == pytest.approx([phase] * COUNT, abs=1e-3)


def test_a_reference_adds_its_own_psi_and_origin():
    write_mrc("large.mrcs", np.pad(REFERENCES, ((0, 0), (8, 8), (8, 8))), PIXEL_SIZE)
    own = {
        "AngleRot": [20] * 4,
        "AngleTilt": [10, 40, 70, 100],
        "AnglePsi": [50] * 4,
        "OriginXAngst": [6] * 4,
    }
    write_star("views.star", particles={"ImageName": [f"{i + 1}@large.mrcs" for i in range(4)], **own})
    write_mrc("turned.mrcs", np.roll(np.rot90(CLEAN, 1, (1, 2)), 1, 1), PIXEL_SIZE)  # y becomes x
    run("align turned.mrcs views.star -o out.star")
    run("align turned.mrcs views.star -o out.csv --no-mirror")
    run("select out.csv --references views.star -o selected.star")
    run("align turned.mrcs views.star -o out.lst --no-mirror")
    run("select out.lst -o from_lst.star")
    for path in ("out.star", "selected.star", "from_lst.star"):
        particles = read_star(path)["particles"]
        assert particles["AngleTilt"] == pytest.approx(own["AngleTilt"] * 2, abs=1e-3)
        assert angle_between(particles["AnglePsi"], 140).max() < 0.3
        assert_close(particles["OriginXAngst"] + 1j * particles["OriginYAngst"], np.full(COUNT, -6j), 0.03)


@pytest.mark.skipif(not shutil.which("relion_project"), reason="RELION is not installed")
def test_relion_projects_our_angles_onto_the_particles():
    def project(name):
        line = f"relion_project --i map.mrc --ang {name}.star --o {name}_seen --angpix 3"
        subprocess.run(line.split(), capture_output=True, timeout=60, check=True)
        return read_mrc(f"{name}_seen.mrcs")

    z, y, x = np.mgrid[:BOX, :BOX, :BOX] - BOX // 2
    blobs = np.random.default_rng(1).uniform(-9, 9, (12, 3))
    write_mrc(
        "map.mrc", sum(np.exp(-((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) / 6) for a, b, c in blobs), 3
    )
    optics = {
        "OpticsGroup": [1],
        "Voltage": [300],
        "SphericalAberration": [2.7],
        "ImagePixelSize": [3],
        "ImageSize": [BOX],
        "ImageDimensionality": [2],
    }
    directions = {"AngleRot": [20, -100], "AngleTilt": [35, 120], "OpticsGroup": [1, 1]}
    for name, psi, origin in (("views", [50, -170], [6, -3]), ("truth", [-25, 80], [-4, 5])):
        poses = {"AnglePsi": psi, "OriginXAngst": origin, "OriginYAngst": origin[::-1]}
        write_star(f"{name}.star", optics=optics, particles=directions | poses)
    project("views")
    truth = project("truth")
    write_mrc("particles.mrcs", np.concatenate([truth, truth[:, :, ::-1]]), 3)

    # Through EMAN2's matrices too, which hold a mirror image as the view from the other side.
    run("align particles.mrcs views_seen.star -o found.lst")
    run("select found.lst -o found.star")
    assert_close(project("found"), read_mrc("particles.mrcs"), 0.03)
    run("convert found.lst found.hdf")
    with h5py.File("found.hdf", "r+") as file:
        for image in file["MDF/images"].values():
            del image.attrs["EMAN.xform.align2d"]
    run("align truth_seen.mrcs found.hdf -o again.star")
    assert_close(project("again"), truth, 0.03)


def test_eman_scores_are_lower_when_better():
    records = "".join(f'{i}\tplain.mrcs\t{{"score": {-i / 10}, "class": {i % 2}}}\n' for i in range(COUNT))
    Path("in.lst").write_text("#LST\n" + records)
    run("select in.lst --min-score 0.55 -o good.lst")
    assert [(number, values["score"]) for number, _, values in read_lst("good.lst")] == [(6, -0.6), (7, -0.7)]

    scores = aligned("in.lst")["score"]
    run("align in.lst references.mrcs -o once.lst")
    run("align once.lst references.mrcs -o twice.lst")
    run("select twice.lst --no-poses -o bare.lst")
    for path in ("once.lst", "twice.lst", "bare.lst"):
        assert [values["class"] for *_, values in read_lst(path)] == [0, 1] * 4
    assert [-values["score"] for *_, values in read_lst("twice.lst")] == pytest.approx(scores)
    run("select twice.lst --classes 2 -o out.csv")
    assert read_table("out.csv")["score"] == pytest.approx(scores[[2, 6]])


def test_lists_of_the_first_release_keep_their_sense():
    pose = {"__class__": "Transform", "matrix": "[1,0,0,0,0,1,0,0,0,0,1,0]"}
    records = [
        f"{i}\tplain.mrcs\t{json.dumps({'class': 3, 'score': score, 'xform.align2d': pose})}\n"
        for i, score in enumerate((0.2, 0.7))
    ]
    comment = "# Each record is padded to the length on the next line, its end included."
    Path("old.lst").write_text(f"#LSX\n{comment}\n# {len(records[0])}\n" + "".join(records))
    run("select old.lst -o new.lst")
    for path in ("old.lst", "new.lst"):
        run(f"select {path} --min-score 0.5 -o out.csv")
        assert list(read_table("out.csv")["score"]) == [0.7]
        run(f"align {path} references.mrcs -o again.lst")
        assert [values["class"] for *_, values in read_lst("again.lst")] == [0, 1]
        run(f"convert {path} -o copy.hdf")
        with h5py.File("copy.hdf") as file:
            assert file["MDF/images/1"].attrs["EMAN.score"] == pytest.approx(-0.7)


def test_a_star_file_of_volumes():
    write_mrc("volume.mrc", noise(16, 16, 16))
    optics = {"OpticsGroup": [1], "ImageSize": [16], "ImageDimensionality": [3]}
    write_star("in.star", optics=optics, particles={"ImageName": ["1@volume.mrc"]})
    run("convert in.star out.hdf")
    assert np.array_equal(read_eman("out.hdf")[0], read_mrc("volume.mrc")[None])


def test_lists_as_other_programs_export_them():
    write_star("arrow.star", particles={"ImageName": ["1@>plain.mrcs", "2@>plain.mrcs"]})
    lacking = {"ClassNumber": ["nan", 2], "ParticleFigureOfMerit": ["-nan", 0.5], "AnglePsi": ["NaN", 0]}
    write_star("nan.star", particles={"ImageName": ["1@plain.mrcs", "2@plain.mrcs"], **lacking})
    Path("dict.lst").write_text(
        "#LST\n0\tplain.mrcs\t{'score': -0.5, 'ok': True, 'at': (1, 2), 'text': 'None \"x\"'}\n"
        '1\tplain.mrcs\t{"score": NaN}\n'
    )
    for name in ("arrow.star", "nan.star", "dict.lst"):
        run(f"convert {name} -o out.hdf")
        assert np.array_equal(read_eman("out.hdf")[0], read_mrc("plain.mrcs")[:2])
    assert read_eman("out.hdf")[1][0]["text"] == b'None "x"'

    run("select arrow.star -o out.star")
    assert read_star("out.star")["particles"]["ImageName"][0] == "000001@plain.mrcs"
    for name in ("nan.star", "dict.lst"):
        assert "selected 1 of" in run(f"select {name} --min-score 0 -o out.lst").stderr


@pytest.mark.parametrize(
    "columns",
    [
        {"ImageName": ["plain.mrcs"], "TomoVisibleFrames": ["[1,1]"]},
        {"TomoName": ["ts1"], "CoordinateX": [1]},
    ],
)
def test_a_tomography_set_is_named(columns):
    write_star("tilts.star", particles=columns)
    fail("info tilts.star", "tilts.star", "tomography set")
