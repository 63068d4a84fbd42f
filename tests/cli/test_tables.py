"""Poses as CSV, STAR and LST: what align writes, and transform and select."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import oracles
import pytest
from support import (
    angle_between,
    assert_close,
    fail,
    lines_without_files,
    noise,
    offsets,
    read_eman,
    read_lst,
    read_mrc,
    read_star,
    read_table,
    run,
    write_eman,
    write_mrc,
    write_star,
)

COUNT = 8
PIXEL_SIZE = 2.5
OPTICS: dict[str, Any] = {
    "OpticsGroupName": ["first"],
    "OpticsGroup": [1],
    "ImagePixelSize": [PIXEL_SIZE],
    "ImageSize": [32],
    "ImageDimensionality": [2],
    "Voltage": [300],
    "SphericalAberration": [2.7],
    "AmplitudeContrast": [0.1],
}
PARTICLES: dict[str, Any] = {
    "MicrographName": [f"movies/{row}.mrc" for row in range(COUNT)],
    "ImageName": [f"{row // 2 + 1:06}@stacks/{'ab'[row % 2]}.mrcs" for row in range(COUNT)],
    "OpticsGroup": [1] * COUNT,
    "DefocusU": 3000 + 100 * np.arange(COUNT),
    "DefocusV": 2000 + 100 * np.arange(COUNT),
    "DefocusAngle": [20] * COUNT,
    "AngleRot": [77] * COUNT,
}
POSES = """image,reference,alpha,tx,ty,mirror,score,status
0,0,30.000,1.500,-2.000,0,0.500000,ok
1,1,200.250,0.000,1.000,0,0.250000,ok
2,-1,,,,,,blank
5,2,90.000,-1.000,0.500,0,0.750000,ok
6,1,315.000,2.000,2.000,1,0.600000,ok
"""
ALIGN = "align particles.star references.mrcs --ctf none"


@pytest.fixture(autouse=True)
def images(_in_fresh_folder):
    """Row 2 is blank. particles.star names the images of particles.mrcs, in two other stacks."""
    run(f"simulate . --count {COUNT} --views 3 --box 32 --snr inf --max-shift 3")
    particles = read_mrc("particles.mrcs")
    particles[2] = 0
    Path("stacks").mkdir()
    for name, pixels in {
        "particles": particles,
        "references": read_mrc("references.mrcs"),
        "stacks/a": particles[::2],
        "stacks/b": particles[1::2],
    }.items():
        write_mrc(f"{name}.mrcs", pixels, PIXEL_SIZE)
    write_star("particles.star", optics=OPTICS, particles=PARTICLES)
    Path("given.csv").write_text(POSES)
    return particles


def solved(poses):
    return {name: np.array(column)[poses["reference"] >= 0] for name, column in poses.items()}


def assert_star_has(particles, poses, pixel_size=PIXEL_SIZE):
    assert angle_between(-particles["AnglePsi"], poses["alpha"]).max() < 1e-3
    origins = particles["OriginXAngst"] + 1j * particles["OriginYAngst"]
    assert -origins / pixel_size == pytest.approx(offsets(poses), abs=2e-3)


def test_star_output_keeps_the_input_and_sets_the_poses():
    write_star("particles.star", optics=OPTICS, particles=PARTICLES, notes={"Comment": ["kept"]})
    run(f"{ALIGN} -o poses.csv --no-mirror")
    poses = solved(read_table("poses.csv"))
    messages = run(f"{ALIGN} -o poses.star").stderr
    for note in ("cannot hold a mirror", "rlnAngleTilt are set to 0", "1 image without a result left out"):
        assert note in messages

    before, after = read_star("particles.star"), read_star("poses.star")
    assert list(after) == ["optics", "particles", "notes"]
    assert str(after["optics"]) + str(after["notes"]) == str(before["optics"]) + str(before["notes"])
    particles = after["particles"]
    assert list(particles)[: len(PARTICLES)] == list(PARTICLES)
    for label in PARTICLES.keys() - {"AngleRot"}:
        assert list(particles[label]) == list(np.delete(before["particles"][label], 2))
    assert not np.any([particles["AngleRot"], particles["AngleTilt"]])
    assert np.array_equal(particles["ClassNumber"], poses["reference"] + 1)
    assert particles["ParticleFigureOfMerit"] == pytest.approx(poses["score"], abs=2e-6)
    assert_star_has(particles, poses)


@pytest.mark.parametrize(
    ("columns", "numbers"),
    [({}, [3, 1, 2]), ({"ClassNumber": [40, 7, 12]}, [40, 7, 12])],
)
def test_star_references_give_class_numbers_and_directions(columns, numbers):
    names = [f"{number}@references.mrcs" for number in (3, 1, 2)]
    rot, tilt = np.array([10, 20, 30]), np.array([1, 2, 3])
    write_star(
        "classes.star", classes={"ReferenceImage": names, "AngleRot": rot, "AngleTilt": tilt, **columns}
    )
    run("align particles.mrcs classes.star -o poses.csv --no-mirror")
    rows = solved(read_table("poses.csv"))["reference"].astype(int)
    assert "set to 0" not in run("align particles.mrcs classes.star -o aligned.star").stderr
    run("select poses.csv --particles particles.mrcs --references classes.star -o selected.star")
    for path in ("aligned.star", "selected.star"):
        particles = read_star(path)["particles"]
        assert list(particles["ClassNumber"]) == [numbers[row] for row in rows]
        assert np.array_equal([particles["AngleRot"], particles["AngleTilt"]], [rot[rows], tilt[rows]])


@pytest.mark.parametrize(
    ("optics", "given", "written"),
    [(False, [], [""]), (False, ["", "Angst"], ["", "Angst"]), (True, [""], ["", "Angst"])],
)
def test_origins_go_by_the_columns(optics, given, written):
    origins = {f"Origin{axis}{unit}": [9] * COUNT for unit in given for axis in "XY"}
    scale = {} if optics else {"DetectorPixelSize": [5] * COUNT, "Magnification": [20000] * COUNT}
    tables = {"optics": OPTICS} if optics else {}
    write_star("particles.star", **tables, particles={**PARTICLES, **origins, **scale})
    run("select given.csv --particles particles.star --images :1 -o out.star")
    particles = read_star("out.star")["particles"]
    assert len([label for label in particles if label.startswith("Origin")]) == 2 * len(written)
    for unit in written:
        origin = particles[f"OriginX{unit}"] + 1j * particles[f"OriginY{unit}"]
        assert -origin / (PIXEL_SIZE if unit else 1) == pytest.approx(offsets(read_table("given.csv"))[:1])


def test_star_is_made_from_eman_headers(images):
    write_eman("my stack.hdf", images[:3], [0, 1, 5])
    with h5py.File("my stack.hdf", "r+") as file:
        for number, contrast, voltage in ((0, 10, 300), (1, 150, 300), (5, 10, 200)):
            header = file[f"MDF/images/{number}"].attrs
            header["EMAN.ctf"] = np.bytes_(f"E1.5 0.2 30 0 {contrast} {voltage} 2.7 2 -1 0 0")
            header["EMAN.apix_x"] = np.array([2], "f4")
            header["EMAN.ctf_phase_flipped"] = np.array([1], "i4")
    Path("given.csv").write_text(POSES.replace("2,-1,,,,,,blank\n", "").rsplit("6,1", 1)[0])
    assert "only from .mrcs" in run("select given.csv -o out.star --particles", "my stack.hdf").stderr
    optics, particles = read_star("out.star").values()
    assert particles["ImageName"] == [f"{number:06}@my stack.hdf" for number in (1, 2, 6)]
    assert (list(particles["OpticsGroup"]), list(optics["Voltage"])) == ([1, 1, 2], [300, 200])
    assert list(optics["CtfDataArePhaseFlipped"]) == [1, 1]
    assert (particles["DefocusU"][0], particles["DefocusV"][0]) == (16000, 14000)
    assert particles["PhaseShift"] == pytest.approx([0, 150 - np.degrees(np.arcsin(0.1)), 0])
    assert_star_has(particles, read_table("given.csv"), pixel_size=2)
    run("convert out.star out.mrcs")
    assert np.array_equal(read_mrc("out.mrcs"), images[:3])


def test_lst_output_carries_the_pose_and_the_ctf():
    run(f"{ALIGN} -o poses.csv --aligned aligned.hdf")
    poses = solved(read_table("poses.csv"))
    assert poses["mirror"].any()
    run(f"{ALIGN} -o poses.lst")
    headers = read_eman("aligned.hdf")[1]
    for row, (number, file, values) in enumerate(read_lst("poses.lst")):
        image = int(poses["image"][row])
        assert f"{number + 1:06}@{file}" == PARTICLES["ImageName"][image]
        assert values["xform.align2d"]["__class__"] == "Transform"
        matrix = json.loads(values["xform.align2d"]["matrix"])
        assert matrix == pytest.approx(headers[image]["xform.align2d"].item())
        assert (values["class"], -values["score"]) == (poses["reference"][row], poses["score"][row])
        assert values["ctf"]["__class__"] == "EMAN2Ctf"
        assert (values["ctf"]["defocus"], values["ctf"]["dfdiff"]) == pytest.approx((0.25 + image / 100, 0.1))
    assert row == COUNT - 2


def test_a_subset_gets_the_poses_of_the_whole():
    run("align particles.star references.mrcs -o all.csv")
    run("align particles.star references.mrcs -o part.csv --images 5:")
    whole, part = read_table("all.csv"), read_table("part.csv")
    for name in ("image", "reference", "alpha", "score"):
        assert part[name] == pytest.approx(whole[name][5:], abs=2e-3)


@pytest.mark.parametrize("flag", ["--ctf none", "--ctf flip", "--phase-flipped"])
def test_ctf_flags_reach_the_search(flag):
    run("align particles.star references.mrcs -o weighted.csv --images :2")
    run(f"align particles.star references.mrcs -o other.csv --images :2 {flag} --aligned aligned.hdf")
    assert not np.allclose(read_table("weighted.csv")["score"], read_table("other.csv")["score"], atol=1e-4)
    assert ("ctf_phase_flipped" in read_eman("aligned.hdf")[1][0]) == (flag == "--phase-flipped")


def test_the_astigmatism_turns_with_the_pixels():
    y, x = np.mgrid[:32, :32] - 16
    along = (x + 1j * y) * np.exp(-1j * np.radians(PARTICLES["DefocusAngle"][0]))
    for name in "ab":
        write_mrc(
            f"stacks/{name}.mrcs", np.tile(np.exp(-(along.real**2) / 18 - along.imag**2 / 4), (4, 1, 1))
        )
    run("transform particles.star given.csv -o out.hdf")
    for image, header in zip(*read_eman("out.hdf"), strict=True):
        offset = x + 1j * y - np.average(x + 1j * y, weights=image)
        twice_the_axis = np.angle((image * offset**2).sum(), deg=True)
        # Interpolation blurs more along one axis, which turns the blob by up to a degree.
        assert angle_between(2 * float(header["ctf"].split()[2]), twice_the_axis) / 2 < 1


@pytest.mark.parametrize("suffix", ["csv", "star", "lst"])
@pytest.mark.parametrize("stack", ["particles.star", "particles.mrcs"])
def test_transform_repeats_aligned(stack, suffix):
    run(f"align {stack} references.mrcs --ctf none -o poses.{suffix} --aligned aligned.mrcs --images 1:")
    expected = read_mrc("aligned.mrcs") if suffix == "csv" else np.delete(read_mrc("aligned.mrcs"), 1, axis=0)
    for source in [stack] if suffix == "csv" else [stack, f"poses.{suffix}"]:
        run(f"transform {source} poses.{suffix} -o out.mrcs")
        inside = oracles.disc(32, 0.3)
        assert_close(read_mrc("out.mrcs")[:, inside], expected[:, inside], 1e-3)


def test_transform_writes_an_image_for_each_row(images, host_device):
    header, *rows = POSES.splitlines()
    Path("top.csv").write_text("\n".join([header, "6,0,5,0,0,0,0.1,ok", *rows[::-1], "0,2,5,0,0,0,0.1,ok"]))
    messages = run("transform particles.star top.csv -o out.mrcs", device=host_device).stderr
    for note in ("highest score", "rows for 5 of 8 images", "1 image without a pose"):
        assert note in messages
    poses, inside = read_table("given.csv"), oracles.disc(32, 0.3)
    found = read_mrc("out.mrcs")[::-1]
    for row in (0, 1, 3, 4):
        expected = oracles.transform(images[int(poses["image"][row])], poses, row)
        assert_close(found[row][inside], expected[inside])
    run("transform particles.star given.csv -o part.mrcs --images 1:6", device=host_device)
    assert np.array_equal(read_mrc("part.mrcs"), found[1:4])


def test_select_by_class_and_score():
    lines = POSES.splitlines()
    result = run("select given.csv --classes 1-2,9 --min-score 0.6 -o out.csv")
    assert "selected 2 of 5 images" in result.stderr
    assert Path("out.csv").read_text().splitlines() == [lines[0], *lines[4:]]
    assert "selected 0 of" in run("select given.csv --min-score 9 -o out.csv").stderr
    assert Path("out.csv").read_text().splitlines() == lines[:1]


@pytest.mark.parametrize("first", ["star", "lst"])
@pytest.mark.parametrize("second", ["star", "lst"])
def test_select_converts_between_all_formats(images, first, second):
    run(f"select given.csv --particles particles.star --images :6 -o all.{first}")
    classes = "1,3 --from 1" if first == "star" else "0,2"
    run(f"select all.{first} --classes {classes} --min-score 0.3 -o some.{second}")
    run(f"select some.{second} --particles particles.star -o out.csv")
    assert lines_without_files("out.csv") == [POSES.splitlines()[row] for row in (0, 1, 4)]
    run(f"convert some.{second} some.hdf")
    pixels, headers = read_eman("some.hdf")
    assert np.array_equal(pixels, images[[0, 5]])
    assert headers[1]["ctf"].startswith(b"E0.3 0.1 20 0 10 300 2.7 2.5 ")


def test_select_from_star_copies_rows_and_needs_no_stacks():
    write_star("data.star", optics=OPTICS, particles={**PARTICLES, "ClassNumber": [1, 2] * 4})
    shutil.rmtree("stacks")
    run("select data.star --classes 2 --from 1 -o out.star")
    lines = Path("data.star").read_text().splitlines()
    assert Path("out.star").read_text().splitlines() == [line for line in lines if "a.mrcs" not in line]


def test_star_cannot_take_a_mirror():
    select = "select given.csv --particles particles.star -o out.star"
    fail(select, "given.csv", "line 6", "mirrored", "--no-poses")
    run(f"{select} --no-poses")
    particles = read_star("out.star")["particles"]
    assert list(particles) == list(PARTICLES)
    assert particles["ImageName"] == [PARTICLES["ImageName"][row] for row in (0, 1, 5, 6)]


@pytest.mark.parametrize("layout", ["optics", "optics_last", "no_optics", "both"])
@pytest.mark.parametrize(
    "line", ["align in.star references.mrcs -o particles.star", "classify in.star -k 2 -o . --force"]
)
def test_star_output_records_flipped_phases(layout, line):
    flag = "CtfDataArePhaseFlipped"
    old_style = {key: OPTICS[key] * COUNT for key in ("Voltage", "SphericalAberration", "AmplitudeContrast")}
    tables = {
        "optics": {"optics": OPTICS, "particles": PARTICLES},
        "optics_last": {"particles": PARTICLES, "optics": OPTICS},
        "no_optics": {"particles": PARTICLES | old_style},
        "both": {"optics": OPTICS | {flag: [0]}, "particles": PARTICLES | {flag: [0] * COUNT}},
    }[layout]
    write_star("in.star", **tables)
    shutil.copy("stacks/b.mrcs", "stacks/a.mrcs")  # no blank row, so the output has all
    run(f"{line} --phase-flipped")
    written = read_star("particles.star")
    assert list(written) == list(tables)
    assert (flag in written["particles"]) == (layout in ("no_optics", "both"))
    assert all(written[name][flag].all() for name in written if name == "optics" or flag in written[name])

    run("align particles.star references.mrcs -o told.csv --phase-flipped")
    run("align particles.star references.mrcs -o read.csv")
    assert solved(read_table("told.csv"))["score"] == pytest.approx(read_table("read.csv")["score"], abs=1e-5)


def test_csv_from_a_list_names_what_its_numbers_count():
    run(f"{ALIGN} -o part.star --images 5:7")
    for flag, file, numbers in (
        ("", "part.star", [0, 1]),
        ("--particles particles.star", "particles.star", [5, 6]),
    ):
        run(f"select part.star {flag} -o part.csv")
        table = read_table("part.csv")
        assert (table["file"], list(table["image"]), list(table["index"])) == ([file] * 2, numbers, numbers)


def test_no_poses_drops_those_of_a_list():
    run(f"{ALIGN} -o poses.star")
    run("select poses.star --no-poses -o bare.star")
    before, after = (read_star(name)["particles"] for name in ("poses.star", "bare.star"))
    assert list(after) == [label for label in PARTICLES if label != "AngleRot"]
    assert all(np.array_equal(after[label], before[label]) for label in after)

    run("select poses.star -o poses.lst")
    for source in ("poses.star", "poses.lst"):
        run(f"select {source} --no-poses -o bare.lst")
        for _, _, values in read_lst("bare.lst"):
            assert "ctf" in values
            assert not {"xform.align2d", "class", "score"} & set(values)


def test_classes_with_mirrors_zero_the_old_angles():
    old = {label: [3] * COUNT for label in ("AnglePsi", "OriginXAngst", "OriginYAngst")}
    write_star("in.star", optics=OPTICS, particles=PARTICLES | old)
    run("classify in.star -k 2 --iterations 1 --mirror -o out")
    particles = read_star("out/particles.star")["particles"]
    assert not any(particles[label].any() for label in ("AnglePsi", "AngleRot"))
    origins = particles["OriginXAngst"] + 1j * particles["OriginYAngst"]
    assert -origins / PIXEL_SIZE == pytest.approx(offsets(solved(read_table("out/poses.csv"))), abs=2e-3)
    assert particles["ClassNumber"].all()

    run("classify particles.mrcs -k 2 -o out")
    classes = read_star("out/particles.star")["particles"]["ClassNumber"]
    assert np.array_equal(classes, solved(read_table("out/poses.csv"))["reference"] + 1)

    before = Path(shutil.copy("in.star", "out/particles.star")).read_text()
    assert "does not match the new classes" in run("classify particles.mrcs -k 2 -o out").stderr
    assert Path("out/particles.star").read_text() == before
    assert [path.name for path in Path("out").glob("*.star")] == ["particles.star"]


def test_a_failure_removes_only_the_folders_that_it_made():
    Path("old").mkdir()
    for folder in ("old", "old/new/deeper/"):
        fail(f"classify particles.mrcs -k {COUNT} -o {folder}", "usable")
        assert list(Path("old").iterdir()) == []


def test_notes_name_stacks_that_are_hidden_or_missing():
    shutil.copytree("stacks", "project/stacks")
    shutil.copy("particles.star", "project")
    hidden = "stacks/a.mrcs is taken from the working folder"
    assert hidden not in run("info particles.star").stderr
    assert hidden in run("convert project/particles.star out.mrcs").stderr
    assert hidden in run("select project/particles.star -o out.lst").stderr
    assert "cannot be found" not in run("select particles.star -o out.lst").stderr
    Path("stacks/b.mrcs").unlink()
    assert "1 of 2 stacks, such as stacks/b.mrcs" in run("select particles.star -o out.lst").stderr


def test_names_that_would_find_nothing_are_rewritten(monkeypatch):
    Path("project").mkdir()
    for name in ("particles.star", "stacks"):
        shutil.move(name, "project")
    run("select given.csv --particles project/particles.star --images :6 -o out.star")
    assert read_star("out.star")["particles"]["ImageName"][0] == "000001@project/stacks/a.mrcs"
    run("transform project/particles.star out.star -o here.mrcs")
    monkeypatch.chdir("project")
    run("transform ../out.star ../out.star -o there.mrcs")
    assert np.array_equal(read_mrc("there.mrcs"), read_mrc("../here.mrcs"))


def reordered(text):
    return "".join(",".join(["x y", *line.split(",")[::-1]]) + "\n" for line in text.splitlines())


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + POSES.replace("\n", "\r\n"),
        POSES.replace(",", "\t"),
        "# the image, then its pose\n# " + POSES,
        "# image,alpha,tx,ty\nsep=,\n" + POSES,
        POSES.replace(",", " , ").upper(),
        POSES.replace(",", ";").replace(".", ","),
        "".join(
            ",".join(f'"{c}"' for c in line.split(",")).replace(".", ",") + "\n" for line in POSES.split()
        ),
        "Poses, from Monday\n,,,\n" + POSES.replace("\n", "\n\n# a remark\n,,,,,,,\n").strip(),
        reordered(POSES).replace("x y,ok", '"two\nlines, ""quoted""",ok'),
        POSES.replace(",0,0.", ",FALSE,0.").replace(",1,0.6", ",True,0.6").replace("\n5,2,", "\n5.0,2.0,"),
        POSES.replace("\n5,", "\n" + POSES.split()[0] + "\n5,"),
    ],
)
def test_csv_as_people_save_it(text):
    Path("saved.csv").write_bytes(text.encode())
    run("select saved.csv -o out.csv")
    assert Path("out.csv").read_text() == POSES.replace("2,-1,,,,,,blank\n", "")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("alpha", "angle", ["line 1", "lacks alpha"]),
        ("score", "tx", ["line 1", "tx stands twice"]),
        ("200.250", "200,250", ["line 3", "9 cells", "decimal commas"]),
        ("200.250", "north", ["line 3", "alpha is 'north'"]),
        ("200.250", "", ["line 3", "alpha is ''"]),
        ("200.250", '"200', ["line 3", "quote"]),
        ("\n5,", "\n1.005,", ["line 5", "thousands"]),
        ("\n5,", "\n#REF!,", ["line 5", "image is '#REF!'"]),
        ("\n5,", "\n8,", ["line 5", "particles.star has no image 8"]),
        ("0.250000,ok", "0.250000,ok.", ["line 3", "status is 'ok.'"]),
        (",1,0.6", ",2,0.6", ["line 6", "mirror"]),
        (",0.600000,ok\n", "", ["line 6", "6 cells"]),
    ],
)
def test_a_faulty_csv_is_named_with_its_line(old, new, words):
    Path("bad.csv").write_text(POSES.replace(old, new))
    fail("transform particles.star bad.csv -o out.mrcs", "bad.csv", *words)


def test_tables_that_do_not_fit():
    fail("select given.csv -o out.star", "given.csv", "--particles")
    fail("select particles.star --classes 1 -o out.star", "particles.star", "no classes")
    fail("select particles.star --min-score 0 -o out.star", "particles.star", "no scores")
    fail("select given.csv -o given.csv", "is an input")
    fail("transform particles.star particles.star -o out.mrcs", "no poses")
    fail("transform particles.star particles.mrcs -o out.mrcs", "particles.mrcs", "not a text file")
    fail("transform particles.star given.csv -o stacks/b.mrcs", "is an input")
    fail("transform particles.star given.csv -o out.mrcs --images 3:5", "given.csv", "3:5")
    fail("ccf particles.star references.mrcs --peaks out.star", "CSV", status=2)
    write_mrc("other.mrcs", noise(COUNT, 32, 32))
    run("select given.csv --particles particles.star -o poses.lst")
    fail("transform other.mrcs poses.lst -o out.mrcs", "poses.lst", "line 4", "stacks/a.mrcs", "other.mrcs")


@pytest.mark.skipif(not shutil.which("relion_stack_create"), reason="RELION is not installed")
@pytest.mark.parametrize("stack", ["particles.star", "particles.mrcs"])
def test_relion_reads_our_star_and_agrees_with_aligned(stack):
    def relion(line):
        result = subprocess.run(line.split(), capture_output=True, text=True, timeout=60, check=True)
        assert "label" not in (result.stdout + result.stderr).lower(), "a column that it does not know"

    run(f"align {stack} references.mrcs --ctf none -o poses.star --aligned aligned.mrcs")
    relion("relion_star_handler --i poses.star --o some.star --select rlnClassNumber --minval 2 --maxval 2")
    ours, theirs = (read_star(path)["particles"] for path in ("poses.star", "some.star"))
    assert theirs["AnglePsi"] == pytest.approx(ours["AnglePsi"][ours["ClassNumber"] == 2], abs=1e-4)

    relion("relion_stack_create --i poses.star --o moved --apply_transformation")
    inside = oracles.disc(32, 0.3)
    expected = np.delete(read_mrc("aligned.mrcs"), 2, axis=0)
    assert_close(read_mrc("moved.mrcs")[:, inside], expected[:, inside], 1e-4)
