"""The job match: its inputs, its tables, its other outputs, and how it is shared and resumed."""

import base64
import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from field_files import (
    BOX,
    PIXEL_SIZE,
    PLACES,
    TURNS,
    VIEWS,
    density,
    euler,
    field,
    template,
    write_inputs,
    write_list,
)
from movie_files import write_tiff
from pictures import decode_png, is_grey
from support import (
    angle_between,
    fail,
    noise,
    read_mrc,
    read_star,
    read_table,
    run,
    write_eman,
    write_mrc,
    write_star,
)
from test_resume import fail_at_the_end, records_of, stop_once_saved
from test_sharing import run_shared, take_outputs

MATCH = "t.mrcs --diameter 22"
SEARCH = "map.mrc --step 60 --dark"
IN_PARTS = " --exact --defocus-range 400"  # one for each defocus
IMAGEJ = b"ImageJ=1.53\nimages=1\n\0"


def rows_at(places, x, y, among=True, within=1.5):
    """For each place, the row of the pick that is there."""
    distances = np.where(among, np.hypot(x - places[:, :1], y - places[:, 1:]), np.inf)
    assert distances.min(axis=1).max() <= within
    return distances.argmin(axis=1)


def particles(path="p.star"):
    return read_star(path)["particles"]


def statuses(result):
    return [json.loads(line)["status"] for line in result.stdout.splitlines()]


def test_plain_images_of_any_size_give_a_table_in_pixels(device):
    write_inputs("a", pixel_size=0)
    write_eman("b.hdf", np.array([field(1, (120, 150)), field(2, (120, 150))]), numbers=[0, 4])
    told = run(f"match a.mrc b.hdf {MATCH} -o p.csv", device=device).stderr
    assert re.search(r"objects are dark \(found from the data\); threshold [-\d.]+ \(chosen", told)
    assert "optics" not in told
    found = read_table("p.csv")
    assert ",".join(found) == "image,x,y,reference,alpha,score,file,index,tiff_rows,checksum"
    for image, origin in enumerate([("a.mrc", 0), ("b.hdf", 0), ("b.hdf", 4)]):
        among = found["image"] == image
        rows = rows_at(PLACES, found["x"], found["y"], among)
        assert set(rows) == set(np.flatnonzero(among)[:4])
        assert np.all(np.diff(found["score"][among]) <= 0)
        assert np.all(found["reference"][rows] == 1)
        assert angle_between(found["alpha"][rows], -TURNS).max() < 12
        assert {(found["file"][row], found["index"][row]) for row in rows} == {origin}


def test_all_formats_hold_the_same_picks_and_the_lists_ctfs():
    write_inputs()
    write_list(["a.mrc", "b.mrc"], [1000, 1500])
    Path("out").mkdir()
    for output in "p.star", "p.csv", "p.json", "p.h5:/picks":
        run(f"match in.star t.mrcs --diameter 132A -o out/{output}")
    star, table = read_star("out/p.star"), read_table("out/p.csv")
    rows = star["particles"]
    rows_at(PLACES, table["x"], table["y"], table["image"] == 1)
    for label, column in ("CoordinateX", "x"), ("CoordinateY", "y"), ("AutopickFigureOfMerit", "score"):
        assert np.array_equal(rows[label], table[column])
    assert np.array_equal(rows["ClassNumber"], table["reference"] + 1)
    assert angle_between(rows["AnglePsi"], -table["alpha"]).max() < 0.002
    assert list(rows["MicrographName"]) == table["file"] == [f"{'ab'[int(i)]}.mrc" for i in table["image"]]
    for defoci in rows["DefocusU"], rows["DefocusV"] + 100, table["rlnDefocusU"]:
        assert np.array_equal(defoci, 1000 + 500 * table["image"])
    assert set(rows["DefocusAngle"]) == {25}
    assert set(rows["CtfMaxResolution"]) == {4.5}
    assert "AccumMotionTotal" not in rows
    assert set(rows["OpticsGroup"]) == set(star["optics"]["OpticsGroup"]) == {3}
    for label, value in ("MicrographPixelSize", PIXEL_SIZE), ("Voltage", 200), ("AmplitudeContrast", 0.9):
        assert set(star["optics"][label]) == set(table["rln" + label]) == {value}
    assert [row["x"] for row in json.loads(Path("out/p.json").read_text())] == list(table["x"])
    with h5py.File("out/p.h5") as file:
        assert file["picks"].dtype.names == tuple(table)
        assert np.array_equal(file["picks"]["score"], table["score"])


def test_images_without_a_ctf_get_none_from_the_others():
    write_inputs()
    write_list(["a.mrc"], [1000])
    run(f"match in.star b.mrc {MATCH} -o p.csv")
    table = read_table("p.csv")
    assert np.array_equal(np.isnan(table["rlnDefocusU"]), table["image"] == 1)
    run(f"match in.star b.mrc {MATCH} -o p.star")
    assert np.array_equal(particles()["DefocusU"], np.nan_to_num(table["rlnDefocusU"]))
    assert set(read_star("p.star")["optics"]["Voltage"]) == {200, 0}


def test_a_contrast_that_the_images_do_not_show_is_told_as_assumed():
    write_mrc("a.mrc", noise(1, 100, 100))
    for outcome in ("1 done", "1 current"):
        told = run("match a.mrc --blobs --diameter 12 -o p.csv --update").stderr
        assert outcome in told
        assert "objects are bright (assumed)" in told


def test_blobs_and_the_flags_that_override():
    write_mrc(
        "a.mrc", (noise(112, 136) + 3 * density((56, 68), PLACES / 2).repeat(2, 0).repeat(2, 1))[None], 2
    )
    assert "objects are bright (found" in run("match a.mrc --blobs --diameter 12 -o p.csv").stderr
    found = read_table("p.csv")
    rows_at(PLACES, found["x"], found["y"], within=3)
    run("match a.mrc --blobs --diameter 48A --pixel-size 4 -o p.star")
    assert np.array_equal(particles()["CoordinateX"], found["x"])
    assert set(particles()["ClassNumber"]) == {0}

    threshold = found["score"][1:3].mean()
    told = run(f"match a.mrc --blobs --diameter 12 --bright --threshold {threshold} -o p.csv").stderr
    assert told.count("(as given)") == 2
    assert np.array_equal(read_table("p.csv")["x"], found["x"][:2])
    run("match a.mrc --blobs --diameter 12 --min-distance 400A -o p.csv")
    assert np.array_equal(read_table("p.csv")["x"], found["x"][:1])
    run("match a.mrc --blobs --diameter 12 --threshold 1e9 -o p.star")
    assert len(particles()["CoordinateX"]) == 0


def test_star_has_relions_order_of_tiff_rows():
    write_inputs("")
    write_tiff("top.tif", field()[None], IMAGEJ)
    write_tiff("bottom.tif", field()[None, ::-1])
    run(f"match top.tif bottom.tif {MATCH} -o p.csv")
    table = read_table("p.csv")
    for image, order in enumerate(["top", "bottom"]):
        rows = rows_at(PLACES, table["x"], table["y"], table["image"] == image)
        assert {table["tiff_rows"][row] for row in rows} == {order}
    run(f"match top.tif bottom.tif {MATCH} -o p.star")
    is_top = table["image"] == 0
    assert particles()["CoordinateY"] == pytest.approx(np.where(is_top, 111 - table["y"], table["y"]))
    assert angle_between(particles()["AnglePsi"], np.where(is_top, 1, -1) * table["alpha"]).max() < 0.002

    write_star("in.star", micrographs={"MicrographName": ["top.tif"]})
    run(f"match in.star {MATCH} -o p.csv")
    listed = read_table("p.csv")
    rows_at(PLACES * [1, -1] + [0, 111], listed["x"], listed["y"])
    assert set(listed["tiff_rows"]) == {"bottom"}


@pytest.mark.skipif(not shutil.which("relion_preprocess"), reason="RELION is not installed")
def test_relion_cuts_boxes_that_its_angles_turn_onto_the_template():
    write_inputs("a")
    write_tiff("b.tif", field(1)[None, ::-1], IMAGEJ)
    write_list(["a.mrc", "b.tif"], [1000, 1000])
    run(f"match in.star {MATCH} -o p.star")
    for line in (
        f"preprocess --i in.star --reextract_data_star p.star --extract --extract_size {BOX}"
        " --invert_contrast --part_dir boxes/ --part_star boxes.star",
        "stack_create --i boxes.star --o turned --apply_transformation",
    ):
        result = subprocess.run(f"relion_{line}".split(), capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stderr
    likeness = [np.corrcoef(box.ravel(), template().ravel())[0, 1] for box in read_mrc("turned.mrcs")]
    # RELION drops the coordinates' fractions, so a box may be nearly a pixel off on each axis.
    assert sum(np.array(likeness) > 0.5) == 2 * len(PLACES)
    assert np.median(likeness) > 0.7


@pytest.mark.parametrize("table", ["p.csv", "p.json", "p.h5:/picks", "p.star"])
def test_the_table_alone_lets_extract_find_the_images(table):
    write_inputs("a")
    write_list(["a.mrc"], [1000])
    write_eman("b.hdf", np.array([field(1), field(2)]), numbers=[0, 4])
    write_tiff("c.tif", field(3)[None], IMAGEJ)
    Path("out").mkdir()
    run(f"match in.star b.hdf c.tif {MATCH} --pixel-size 6 --dark --threshold 8 -o out/{table}")
    run(f"extract {table} --box {BOX} --dark -o boxes.star", cwd="out")
    boxes = read_mrc("out/boxes.mrcs")
    assert len(boxes) == 4 * len(PLACES)
    # Every object is in the middle of its box, whatever its angle.
    y, x = np.ogrid[:BOX, :BOX]
    assert boxes[:, np.hypot(x - BOX // 2, y - BOX // 2) < 9].mean(axis=1).min() > 0.8


def test_bad_images_cost_only_their_own_picks(host_device):
    write_inputs("bd")
    write_mrc("a.mrc", np.where(field() > 3, np.nan, field())[None], PIXEL_SIZE)
    Path("c.mrc").write_bytes(Path("b.mrc").read_bytes()[:3000])
    write_mrc("e.mrc", np.zeros((1, 112, 136)), PIXEL_SIZE)
    line = f"match ?.mrc absent.mrc {MATCH} -o p.csv --json --maps m.mrcs"
    result = run(line, device=host_device, status=1)
    assert statuses(result) == ["failed", "ok", "failed", "ok", "ok", "failed"]
    assert re.search("3 of 6 images failed, first a.mrc: .*finite", result.stderr)
    found = read_table("p.csv")
    assert set(found["image"]) == {1, 3}
    rows_at(PLACES, found["x"], found["y"], found["image"] == 3)
    assert [len(np.unique(scores)) > 1 for scores in read_mrc("m.mrcs")] == [0, 1, 0, 1, 0, 0]
    fail(f"match c.mrc {MATCH} -o p.csv", "c.mrc")


def test_maps_are_padded_to_the_largest_and_peak_at_the_picks():
    write_inputs("a")
    write_mrc("b.mrc", field(1, (130, 128))[None], PIXEL_SIZE)
    run(f"match a.mrc b.mrc {MATCH} --method ncc -o p.csv --maps m.mrcs")
    maps, found = read_mrc("m.mrcs"), read_table("p.csv")
    assert maps.shape == (2, 130, 136)
    assert not maps[0, 112:].any()
    assert not maps[1, :, 128:].any()
    at_picks = maps[tuple(np.round(found[column]).astype(int) for column in ("image", "y", "x"))]
    assert at_picks == pytest.approx(found["score"], abs=0.03)
    assert set(found["image"]) == {0, 1}


def test_the_report_rings_the_picks_of_a_bounded_number_of_images():
    write_inputs("")
    write_mrc("<b>.mrcs", np.array([field(seed) for seed in range(20)]), PIXEL_SIZE)
    told = run(f"match <b>.mrcs {MATCH} --dark --step 30 -o p.csv --report p.html").stderr
    page = Path("p.html").read_text()
    assert "<b>.mrcs" not in page
    assert f"<dt>Threshold</dt><dd>{re.findall(r'threshold ([^ ]+)', told)[0]}</dd>" in page
    found = read_table("p.csv")
    assert sum(map(int, re.findall(r'<rect class="marked".*?: (\d+)</title>', page))) == len(found["x"])
    pictures = re.findall(r"base64,([^\"]+)", page)
    assert len(pictures) == 16
    picture = decode_png(base64.b64decode(pictures[0]))[::-1]
    y, x = (np.array(np.nonzero(~is_grey(picture))) + 0.5) * 136 / picture.shape[1] - 0.5
    first = found["image"] == 0
    distances = np.hypot(x - found["x"][first, None], y - found["y"][first, None])
    assert np.all(abs(distances - 11).min(axis=0) < 0.5)
    assert np.all((abs(distances - 11) < 0.5).sum(axis=1) > 100)


def test_a_range_gives_its_rows_of_the_whole_table():
    write_inputs("abc")
    run(f"match ?.mrc {MATCH} -o all.csv")
    run(f"match ?.mrc {MATCH} -o part.csv --images 1:2")
    lines = Path("all.csv").read_text().splitlines()
    assert Path("part.csv").read_text().splitlines()[1:] == [line for line in lines if line.startswith("1,")]


def test_update_keeps_the_threshold_and_does_only_what_is_new():
    write_inputs("")
    for seed in range(20):
        write_mrc(f"m{seed}.mrc", field(seed)[None], PIXEL_SIZE)
    line = f"match m*.mrc {MATCH} --no-rotate -o p.csv --update --json"
    Path("map.mrc").unlink()
    run(line)
    before, date = Path("p.csv").read_text(), Path("p.csv").stat().st_mtime_ns
    assert set(statuses(run(line))) == {"skipped"}
    assert Path("p.csv").stat().st_mtime_ns == date
    write_mrc("m20.mrc", field(20)[None], PIXEL_SIZE)
    assert statuses(run(line)) == ["skipped"] * 20 + ["ok"]
    assert Path("p.csv").read_text().startswith(before)
    assert read_table("p.csv")["image"][-1] == 20
    write_mrc("t.mrcs", template()[None], PIXEL_SIZE)
    assert set(statuses(run(line))) == {"ok"}
    assert set(statuses(run(line.replace("--update", "--resume")))) == {"skipped"}


def test_a_map_gives_relions_angles_in_either_order_of_rows(fast_device):
    write_inputs("a", views=VIEWS)
    write_tiff("top.tif", field(views=VIEWS)[None], IMAGEJ)
    told = run(
        "match a.mrc map.mrc top.tif map.mrc --step 20 --dark --pixel-size 6 -o p.star", device=fast_device
    ).stderr
    assert "for one false positive an image" in told
    assert "images: 2 done" in told
    found = particles()
    for name, flip in ("a.mrc", 1), ("top.tif", -1):
        places = PLACES * [1, flip] + [0, 0 if flip == 1 else 111]
        among = np.array(found["MicrographName"]) == name
        for row, view in zip(
            rows_at(places, found["CoordinateX"], found["CoordinateY"], among, 2), VIEWS, strict=True
        ):
            turn = euler(*(found[f"Angle{angle}"][row] for angle in ("Rot", "Tilt", "Psi")))
            assert np.trace(turn @ (np.diag([1, flip, flip]) @ euler(*view)).T) > 1 + 2 * np.cos(
                np.radians(30)
            )
    assert list(Path().glob("*checkpoint*")) == []


def test_a_picks_defocus_is_added_to_its_micrographs():
    write_inputs("a", views=VIEWS)
    write_list(["a.mrc"], [3000])
    for output in "p.csv", "p.star":
        run(f"match in.star {SEARCH} --defocus-range 200A --threshold 3 -o {output}")
    table = read_table("p.csv")
    assert ",".join(table).startswith("image,x,y,reference,alpha,score,rot,tilt,psi,peak,defocus,")
    assert table["defocus"].any()
    for defoci in table["rlnDefocusU"], particles()["DefocusU"], particles()["DefocusV"] + 100:
        assert np.array_equal(defoci, 3000 + table["defocus"])
    assert np.array_equal(particles()["_imgcachePeak"], table["peak"])


@pytest.mark.parametrize("kind", ["devices", "ranks"])
@pytest.mark.parametrize(
    "rest",
    [MATCH + " --step 45", MATCH + " --step 45 --maps out/m.mrcs", SEARCH + IN_PARTS + " --maps out/m.mrcs"],
)
def test_sharing_changes_no_byte(kind, rest):
    write_inputs("abc")
    write_list(["a.mrc", "b.mrc", "c.mrc"], [1000, 1500, 2000])
    Path("out").mkdir()
    line = f"match in.star {rest} -o out/p.star"
    run(line)
    alone = take_outputs()
    run_shared(kind, 2, line)
    shared = take_outputs()
    for outputs in alone, shared:
        del outputs[".p.star.journal"]
    assert shared == alone


@pytest.mark.parametrize("rest", [MATCH, SEARCH])
def test_devices_that_share_go_on_past_a_bad_image(rest):
    write_inputs("ac")
    write_mrc("b.mrc", np.full((1, 112, 136), np.inf), PIXEL_SIZE)
    result = run(f"match ?.mrc {rest} -o p.csv --maps m.mrcs --json", device="cpu,cpu", status=1)
    assert statuses(result) == ["ok", "failed", "ok"]
    assert set(read_table("p.csv")["image"]) == {0, 2}


def test_a_search_resumes_after_its_finished_images_and_refuses_another_jobs():
    write_inputs()
    Path("out").mkdir()
    line = f"match a.mrc b.mrc {SEARCH} -o out/p.csv --maps out/m.mrcs"
    run(line)
    expected = take_outputs()
    fail_at_the_end(line)
    assert len(records_of("out/p.csv.checkpoint")) == 4
    fail(line + " --resume --threshold 5", "cannot resume", "--threshold 5")
    fail(line.replace("b.mrc", "") + " --resume", "cannot resume", "left out")
    told = run(line + " --resume").stderr
    assert "resuming after 2 images" in told
    assert "searching" not in told
    resumed = take_outputs()
    assert set(resumed) == set(expected)
    assert all(resumed[name] == expected[name] for name in ("p.csv", "m.mrcs"))
    fail_at_the_end(line)
    write_mrc("b.mrc", field(7)[None], PIXEL_SIZE)
    fail(line + " --resume", "cannot resume", "b.mrc")


def test_a_search_resumes_within_an_image():
    write_inputs("a", views=VIEWS)
    write_list(["a.mrc"], [3000])
    line = f"match in.star map.mrc --step 30 --dark {IN_PARTS} -o p.csv --threads 1"
    run(line)
    expected = Path("p.csv").read_bytes()
    Path("p.csv").unlink()
    stop_once_saved(line, "p.csv.checkpoint.part", signal.SIGKILL)
    assert re.search(r"resuming after \d+ of \d+ parts", run(line + " --resume", device="cpu,cpu").stderr)
    assert Path("p.csv").read_bytes() == expected
    assert list(Path().glob("*checkpoint*")) == []


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("", "templates"),
        ("--blobs", "--diameter"),
        ("--blobs --diameter 20 --no-rotate", "--no-rotate"),
        ("--blobs --diameter 20 --step 5", "--step"),
        ("t.mrcs --dark --bright", "exclude"),
        ("t.mrcs --no-rotate --step 5", "exclude"),
        ("t.mrcs --step 0", "--step"),
        ("t.mrcs --symmetry C2", "--symmetry needs a 3D map"),
        ("t.mrcs --defocus-range 0", "--defocus-range needs a 3D map"),
        ("t.mrcs --exact", "--exact needs a 3D map"),
        ("t.mrcs --maps m.mrcs --update", "--update"),
        ("t.mrcs --float16", "--maps"),
        ("t.mrcs --each", "--each"),
        ("map.mrc --method ncc", "--method ncc needs 2D"),
        ("map.mrc --symmetry Q4", "Q4"),
        ("map.mrc --no-rotate", "--no-rotate needs 2D"),
    ],
)
def test_flags_without_meaning_are_refused(rest, words):
    write_inputs("a")
    fail(f"match a.mrc {rest} -o p.csv", words, status=2)


def test_inputs_are_kept_and_their_lacks_are_named():
    write_inputs(pixel_size=0)
    fail("match a.mrc t.mrcs --diameter 130A -o p.csv", "a.mrc", "--pixel-size")
    fail(f"match a.mrc b.mrc {MATCH} -o p.csv --maps b.mrc", "b.mrc", "is an input")
    fail(f"match a.mrc {MATCH} -o p.csv --maps t.mrcs", "t.mrcs")
    fail(f"match a.mrc {MATCH} -o p.xlsx", ".xlsx")
    write_mrc("large.mrc", noise(1, 520, 520))
    fail("match large.mrc large.mrc --diameter 30 -o p.csv", "large.mrc", "--blobs")
    write_mrc("small.mrc", noise(1, 16, 16))
    fail("match small.mrc a.mrc -o p.csv", "small.mrc", "a.mrc", "the templates last")
