"""extract, and tables of picks in place of a stack."""

import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import assert_close, fail, noise, read_json, read_mrc, read_star, run, write_mrc, write_star

needs_relion = pytest.mark.skipif(not shutil.which("relion_preprocess"), reason="RELION is not installed")

NAMES = ["mics/a.mrc", "mics/a_1.mrc", "mics/b.mrc"]
# Some boxes cross the edges, and one has its centre beyond them.
X = np.array([30.0, 70.9, 3.5, 116.2, 60.0, 88.4, 25.7, -2.5, 50.0])
Y = np.array([40.0, 20.5, 50.0, 97.0, 60.6, 30.0, 70.2, 30.0, 2.0])
IMAGE = np.repeat(np.arange(3), 3)
OPTICS = {
    "OpticsGroup": [1, 2],
    "OpticsGroupName": ["first", "second"],
    "MicrographPixelSize": [1.5, 1.5],
    "Voltage": [300, 200],
    "SphericalAberration": [2.7, 2.7],
    "AmplitudeContrast": [0.1, 0.1],
}
PLACES = {"CoordinateX": X, "CoordinateY": Y, "MicrographName": [NAMES[i] for i in IMAGE]}


def boxes_of(images, box, size=None, x=X, y=Y, image=IMAGE, radius=None, sign=-1):
    """By the definition: repeated edges, Fourier cropping, a plane, and the background's deviation."""
    size = size or box
    radius = int(0.375 * size) if radius is None else radius
    v, u = np.mgrid[:size, :size] - size // 2
    outside = u**2 + v**2 > radius**2
    plane = np.stack([np.ones_like(u), u, v], -1)
    result = []
    for number, left, top in zip(image, np.trunc(x) - box // 2, np.trunc(y) - box // 2, strict=True):
        padded = np.pad(images[number].astype("f8"), box, "edge")
        window = padded[int(top) + box :, int(left) + box :][:box, :box]
        if size != box:
            rows = np.r_[: size // 2 + 1, -size // 2 + 1 : 0]
            window = np.fft.irfft2(np.fft.rfft2(window)[rows, : size // 2 + 1])
        window = window - plane @ np.linalg.lstsq(plane[outside], window[outside], rcond=None)[0]
        result.append(sign * window / window[outside].std())
    return np.array(result)


def write_csv(path, **columns):
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def with_spots(images, height):
    v, u = np.mgrid[: images.shape[1], : images.shape[2]]
    images = images.copy()
    for number, x, y in zip(IMAGE, X, Y, strict=True):
        images[number] += height * np.exp(-((u - x) ** 2 + (v - y) ** 2) / 20)
    return images


def write_micrographs(images):
    for name, image in zip(NAMES, images, strict=True):
        write_mrc(name, image[None], 1.5)


@pytest.fixture
def images():
    Path("mics").mkdir()
    made = with_spots(noise(3, 100, 120) + 50 + 0.03 * np.arange(120, dtype="f4"), -3)
    write_micrographs(made)
    ctfs = {"DefocusU": [1e4, 2e4, 3e4], "DefocusV": [1.1e4, 2e4, 3e4], "DefocusAngle": [10, 20, 30]}
    write_star(
        "mics.star", optics=OPTICS, micrographs={"MicrographName": NAMES, "OpticsGroup": [1, 2, 1], **ctfs}
    )
    write_star("picks.star", particles={**PLACES, "AutopickFigureOfMerit": np.arange(9)})
    return made


def write_coordinate_files():
    Path("pick/mics").mkdir(parents=True)
    files = [f"pick/{name[:-4]}_autopick.star" for name in NAMES]
    for number, file in enumerate(files):
        write_star(file, **{"": {"CoordinateX": X[number == IMAGE], "CoordinateY": Y[number == IMAGE]}})
    return files


def relion(line):
    result = subprocess.run(f"relion_{line}".split(), capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr


def pixels_of_list(path):
    names = [name.split("@") for name in read_star(path)["particles"]["ImageName"]]
    return np.array([read_mrc(file)[int(number) - 1] for number, file in names])


@pytest.mark.parametrize(("flags", "size", "radius"), [("", 32, 12), ("--bin 2 --diameter 30A", 16, 5)])
def test_boxes_are_as_defined(images, device, flags, size, radius):
    run(f"extract picks.star --box 32 -o out.mrcs --micrographs mics.star {flags}", device=device)
    assert_close(read_mrc("out.mrcs"), boxes_of(images, 32, size, radius=radius))
    optics, rows = read_star("out.star").values()
    assert list(optics["ImagePixelSize"]) == [48 / size] * 2
    assert list(optics["ImageSize"]) == [size] * 2
    assert (optics["OpticsGroupName"], list(optics["Voltage"])) == (["first", "second"], [300, 200])
    assert rows["ImageName"] == [f"{number:06}@out.mrcs" for number in range(1, 10)]
    assert rows["MicrographName"] == PLACES["MicrographName"]
    assert np.array_equal([rows["CoordinateX"], rows["CoordinateY"]], [X, Y])
    assert np.array_equal(rows["DefocusU"], 1e4 * (IMAGE + 1))
    assert np.array_equal(rows["OpticsGroup"], IMAGE % 2 + 1)
    assert np.array_equal(rows["AutopickFigureOfMerit"], np.arange(9))


@needs_relion
@pytest.mark.parametrize(
    ("ours", "theirs"), [("", "--bg_radius 12"), ("--rescale 20", "--scale 20 --bg_radius 7")]
)
def test_relion_cuts_the_same(images, ours, theirs):
    write_coordinate_files()
    relion(
        "preprocess --i mics.star --coord_dir pick/ --coord_suffix _autopick.star --part_star theirs.star "
        f"--part_dir theirs/ --extract --extract_size 32 --norm --invert_contrast {theirs}"
    )
    run(f"extract pick/mics/*.star --micrographs mics.star --box 32 -o ours.star {ours}")
    order = np.argsort(read_star("ours.star")["particles"]["MicrographName"], kind="stable")
    assert_close(read_mrc("ours.mrcs")[order], pixels_of_list("theirs.star"))


@needs_relion
def test_relion_recentres_the_same_from_our_poses(images):
    write_star("inner.star", particles={key: np.array(cells)[X > 0] for key, cells in PLACES.items()})
    run("classify inner.star --micrographs mics.star --box 32 --rescale 16 --iterations 2 -k 2 -o classes")
    relion(
        "preprocess --i mics.star --reextract_data_star classes/particles.star --recenter --extract "
        "--part_star theirs.star --part_dir theirs/ --extract_size 40 --norm --bg_radius 15 --invert_contrast"
    )
    run("extract classes/particles.star --box 40 -o ours.star")
    ours, theirs = (read_star(f"{name}.star")["particles"] for name in ("ours", "theirs"))
    assert not np.array_equal(ours["CoordinateX"], X[X > 0])
    for label in ("CoordinateX", "CoordinateY", "OriginXAngst", "OriginYAngst", "DefocusU"):
        assert np.allclose(ours[label], theirs[label], atol=1e-4)
    assert_close(read_mrc("ours.mrcs"), pixels_of_list("theirs.star"))
    relion("refine --i ours.star --o ./run --K 1 --iter 1 --ctf --particle_diameter 45 --psi_step 90")


def test_every_form_of_table_gives_the_same_boxes(images):
    expected = boxes_of(images, 24)
    columns = {"image": IMAGE, "x": X, "y": Y, "reference": IMAGE, "alpha": X * 0 + 30, "score": Y}
    named = {**columns, "file": PLACES["MicrographName"], "index": IMAGE * 0}
    write_csv("picks.csv", **named)
    write_csv("numbered.csv", **columns)
    rows = [
        dict(zip(named, row, strict=True))
        for row in zip(*(np.array(c).tolist() for c in named.values()), strict=True)
    ]
    Path("picks.json").write_text(json.dumps(rows))
    with h5py.File("picks.h5", "w") as file:
        file["picks"] = np.array(
            list(zip(X, Y, np.array(named["file"]), strict=True)), [("x", "f8"), ("y", "f8"), ("file", "S64")]
        )
    write_mrc("all.mrcs", images, 1.5)
    write_csv("stacked.csv", x=X, y=Y, file=["all.mrcs"] * 9, index=IMAGE)
    files = write_coordinate_files()
    Path("pick/mics/none_autopick.star").write_text("\ndata_\n\n")
    write_star("list.star", coordinate_files={"MicrographName": NAMES, "MicrographCoordinates": files})
    for picks in (
        "picks.json",
        "picks.h5:/picks",
        "stacked.csv",
        "list.star",
        "numbered.csv --micrographs mics.star",
        "numbered.csv --micrographs all.mrcs",
        f"{' '.join(files)} pick/mics/none_autopick.star --micrographs mics.star",
        "picks.csv",
    ):
        run(f"extract {picks} --box 24 -o out.star")
        assert_close(read_mrc("out.mrcs"), expected)
    written = read_star("out.star")["particles"]
    assert np.array_equal(written["ClassNumber"], IMAGE + 1)
    assert np.array_equal(written["AnglePsi"], [330] * 9)
    assert np.array_equal(written["AutopickFigureOfMerit"], Y)
    run("select picks.csv --classes 1 -o chosen.star")
    assert read_star("chosen.star")["particles"]["MicrographName"] == [NAMES[1]] * 3


def test_a_spreadsheet_keeps_its_other_columns(images):
    text = "My picks\r\n\r\nX;Y;File;who saw it;rlnVoltage\r\n70,9;20,5;mics/a.mrc;Ann Lee;200\r\n"
    Path("picks.csv").write_text(text, "utf-8-sig")
    run("extract picks.csv --box 24 -o out.star")
    assert_close(read_mrc("out.mrcs"), boxes_of(images, 24)[1])
    tables = read_star("out.star")
    assert tables["particles"]["_who_saw_it"] == ["Ann Lee"]
    assert tables["optics"]["Voltage"] == 200


@pytest.mark.parametrize(
    "origins",
    [
        {"OriginXAngst": [-3.9] * 9, "OriginYAngst": [1.8] * 9, "ImagePixelSize": [3] * 9},
        {
            "OriginX": [-1.3] * 9,
            "OriginY": [0.6] * 9,
            "DetectorPixelSize": [3] * 9,
            "Magnification": [1e4] * 9,
        },
    ],
)
def test_origins_recentre(images, origins):
    write_star("old.star", particles={**PLACES, "ImageName": ["1@gone.mrcs"] * 9, **origins})
    run("extract old.star --box 24 -o new.star")
    assert_close(read_mrc("new.mrcs"), boxes_of(images, 24, x=np.trunc(X) + 3, y=Y - 1))
    rows = read_star("new.star")["particles"]
    assert np.allclose([rows["OriginXAngst"], rows["OriginYAngst"]], [[0.6] * 9, [0.3] * 9])
    assert np.allclose(rows["CoordinateY"], Y - 1)
    run("extract new.star --box 24 -o again.star")
    assert np.array_equal(read_mrc("again.mrcs"), read_mrc("new.mrcs"))
    run("extract old.star --box 24 -o kept.star --no-recentre")
    assert_close(read_mrc("kept.mrcs"), boxes_of(images, 24))
    assert np.allclose(read_star("kept.star")["particles"]["OriginXAngst"], -3.9)


def test_objects_come_out_bright(images):
    bright = with_spots(noise(3, 100, 120), 3)
    write_micrographs(bright)
    assert "bright" in run("extract picks.star --box 24 -o out.star").stderr
    assert_close(read_mrc("out.mrcs"), boxes_of(bright, 24, sign=1))
    run("extract picks.star --box 24 -o dark.star --dark")
    assert np.array_equal(read_mrc("dark.mrcs"), -read_mrc("out.mrcs"))
    # The table remembers, where the pixels no longer tell.
    write_micrographs(images)
    run("extract out.star --box 24 -o again.mrcs --no-normalise")
    assert np.array_equal(read_mrc("again.mrcs")[0], images[0, 28:52, 18:42])


def test_rows_of_tiff_stay_as_they_were_picked(images):
    run("convert mics/a.mrc -o a.tif --tiff-rows top")
    write_csv("picks.csv", x=X[:3], y=Y[:3], file=["a.tif"] * 3, tiff_rows=["top"] * 3)
    run("extract picks.csv --box 24 -o out.star")
    run("extract out.star --box 24 -o again.star")
    for name in ("out.mrcs", "again.mrcs"):
        assert_close(read_mrc(name), boxes_of(images, 24)[:3])
    write_star(
        "relion.star", particles={"CoordinateX": X[:3], "CoordinateY": Y[:3], "MicrographName": ["a.tif"] * 3}
    )
    run("extract relion.star --box 24 -o out.star --dark")
    assert_close(read_mrc("out.mrcs"), boxes_of(images[:, ::-1], 24)[:3])


@pytest.mark.parametrize("budget", ["100K", "230K", "64M"])
@pytest.mark.parametrize("is_sorted", [True, False])
def test_any_order_and_any_budget(images, host_device, budget, is_sorted):
    random = np.random.default_rng(1)
    image = random.integers(3, size=150)
    x, y, image = (
        random.uniform(0, 120, 150),
        random.uniform(0, 100, 150),
        np.sort(image) if is_sorted else image,
    )
    write_csv("picks.csv", x=x, y=y, file=[NAMES[i] for i in image])
    run(
        f"extract picks.csv --box 16 --bin 2 -o out.mrcs --gpu-memory {budget} --stats s.json",
        device=host_device,
    )
    assert_close(read_mrc("out.mrcs"), boxes_of(images, 16, 8, x, y, image))
    if budget == "64M" or (is_sorted and budget == "230K"):
        assert read_json("s.json")["bytes_read"] == images.nbytes


def test_compressed_integers_and_outputs_beside_them(images):
    counts = (10 * images).astype("u2")
    with h5py.File("all.h5", "w") as file:
        file.create_dataset("fields", data=counts, compression="gzip")
        file["picks"] = np.array(
            [(*row, "all.h5:/fields") for row in zip(X, Y, IMAGE, strict=True)],
            [("x", "f8"), ("y", "f8"), ("index", "i8"), ("file", "S14")],
        )
    for budget in ("60K", "64M"):
        run(f"extract all.h5:/picks --box 16 -o all.h5:/boxes --gpu-memory {budget}")
        with h5py.File("all.h5") as file:
            assert_close(file["boxes"][()], boxes_of(counts, 16))
    run("convert all.star -o copy.mrcs")
    assert_close(read_mrc("copy.mrcs"), boxes_of(counts, 16))


def test_picks_work_as_a_stack(images, device):
    picks = "picks.star --box 32 --rescale 16 --micrographs mics.star"
    run(f"extract {picks} -o stack.star", device=device)
    before = set(os.listdir())
    run(f"classify {picks} -k 2 --iterations 3 -o cut", device=device)
    assert set(os.listdir()) == before | {"cut"}
    run("classify stack.star -k 2 --iterations 3 -o read", device=device)
    assert_close(read_mrc("cut/classes.mrcs"), read_mrc("read/classes.mrcs"))
    cut, read = (read_star(f"{name}/particles.star")["particles"] for name in ("cut", "read"))
    assert cut.pop("ImageName")[1] == "000002@picks.star"
    assert all(np.array_equal(cells, read[label]) for label, cells in cut.items())

    # Both of its tables say where the particles are.
    for table, name in (("cut/particles.star", "a"), ("cut/poses.csv", "b")):
        run(f"extract {table} --box 24 -o {name}.star")
    x, y = (np.trunc(at) - np.round(cut[f"Origin{axis}Angst"] / 1.5) for at, axis in ((X, "X"), (Y, "Y")))
    assert_close(read_mrc("a.mrcs"), boxes_of(images, 24, x=x, y=y))
    assert_close(read_mrc("b.mrcs"), read_mrc("a.mrcs"))
    assert np.array_equal(read_star("b.star")["particles"]["DefocusU"], cut["DefocusU"])


def test_the_other_commands_take_picks(images):
    box = "--box 32"
    run(f"extract picks.star {box} -o stack.star")
    assert json.loads(run(f"info picks.star {box} --bin 2 --json").stdout)["pixel_size"] == 3
    run(f"show picks.star {box} -o picks.png")
    for line in ("convert {} -o {}", "process {} --bin 2 -o {}", "ccf {} stack.mrcs -o {}"):
        run(line.format("picks.star", "cut.mrcs") + f" {box}")
        run(line.format("stack.star", "read.mrcs"))
        assert np.array_equal(read_mrc("cut.mrcs"), read_mrc("read.mrcs"))
    for poses in ("poses.csv", "poses.json", "poses.h5:/poses", "poses.star"):
        run(f"align picks.star stack.mrcs {box} -o {poses} --aligned aligned.mrcs --report r.html --force")
        run(f"transform picks.star {poses} {box} -o moved.mrcs")
        assert_close(read_mrc("moved.mrcs"), read_mrc("aligned.mrcs"), 1e-2)
    fail(f"transform picks.star poses.csv {box} --bin 2 -o moved.mrcs", "other images")

    Path("far").mkdir()
    for table, chosen in (
        ("poses.csv", "far/a.csv"),
        ("poses.csv", "far/a.star"),
        ("poses.star", "far/b.star"),
    ):
        run(f"select {table} {box} --classes 1-4 --from 0 -o {chosen}")
        run(f"extract {chosen} {box} -o chosen.mrcs")
        assert np.array_equal(read_mrc("chosen.mrcs"), read_mrc("stack.mrcs")[1:5])
    for chosen in ("far/c.star", "far/c.csv"):
        run(f"select picks.star --min-score 6 -o {chosen}")
        run(f"extract {chosen} {box} -o chosen.mrcs")
        assert np.array_equal(read_mrc("chosen.mrcs"), read_mrc("stack.mrcs")[6:])


def test_outputs_hold_from_any_folder(images, monkeypatch):
    Path("project").mkdir()
    for name in ("mics", "picks.star"):
        shutil.move(name, "project")
    monkeypatch.chdir("project")
    run("classify picks.star --box 24 --iterations 1 -o ../classes")
    monkeypatch.chdir("..")
    for table in ("particles.star", "poses.csv"):
        run(f"extract classes/{table} --box 24 --no-recentre -o out.mrcs")
        assert_close(read_mrc("out.mrcs"), boxes_of(images, 24))


def test_each_and_update(images):
    write_coordinate_files()
    line = "extract pick/mics/*.star --micrographs mics.star --box 24 --each --update -o {stem}.mrcs --json"

    def statuses(more=""):
        return [json.loads(text)["status"] for text in run(f"{line} {more}").stdout.splitlines()]

    assert statuses() == ["ok"] * 3
    assert_close(read_mrc("b_autopick.mrcs"), boxes_of(images, 24)[6:])
    write_mrc("mics/b.mrc", images[:1], 1.5)
    assert statuses() == ["skipped", "skipped", "ok"]
    assert statuses("--bin 2") == ["ok"] * 3


def test_skip_bad_leaves_rows_out(images):
    os.truncate("mics/a_1.mrc", 5000)
    fail("extract picks.star --box 24 -o out.star", "picks.star", "row 4", "a_1.mrc")
    assert "a_1.mrc" in run("extract picks.star --box 24 -o out.star --skip-bad").stderr
    assert_close(read_mrc("out.mrcs"), boxes_of(images, 24)[IMAGE != 1])


def test_refusals(images):
    write_csv("picks.csv", x=[5, 500], y=[5, 5], file=NAMES[:2])
    write_csv("words.csv", x=[5, "left"], y=[5, 5], file=NAMES[:2])
    write_csv("lost.csv", x=[5], y=[5], file=["c.mrc"])
    write_csv("bare.csv", x=[5], y=[5])
    write_csv("none.csv", x=[], y=[], file=[])
    run("classify picks.star --box 24 --iterations 1 -o classes")
    run("classify picks.csv --box 24 --iterations 1 --skip-bad -o of_csv")
    run("extract picks.star --box 24 -o stack.star")
    run("classify stack.star --box 32 --iterations 1 -o anew")
    for table in (
        "picks.star",
        "picks.csv",
        *(f"{name}/particles.star" for name in ("classes", "of_csv", "anew")),
    ):
        fail(f"classify {table} -k 2 -o out", table, "--box")
    for table, *words in (
        ("picks.csv", "row 2", "outside"),
        ("words.csv", "line 3", "left"),
        ("lost.csv", "c.mrc", "cannot be found"),
        ("bare.csv", "--micrographs"),
        ("none.csv", "no picks"),
        ("mics.star", "no picks"),
        ("mics/a.mrc", "no table of picks"),
    ):
        fail(f"extract {table} --box 24 -o out.star", table, *words)
    fail("extract picks.star --box 24 -o picks.mrcs --force", "picks.star")
    fail("extract picks.star --box 24 -o mics/b.mrc --force", "b.mrc")
    fail("extract picks.star --box 24 -o mics.mrcs", "mics.star", "--force")
    for flags in (
        "--box 24 --bin 5",
        "--box 24 --rescale 26",
        "--box 24 --background 25",
        "--box 2",
        "--dark",
    ):
        fail(f"convert picks.star -o out.mrcs {flags}", status=2)
    fail("classify mics/a.mrc -o out", "--classes", status=2)
