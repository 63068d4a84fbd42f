"""A table means the same images wherever it is read."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from support import (
    assert_close,
    fail,
    noise,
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

SHIFTS = {"a": [(1, 0), (2, -1), (0, 3), (-2, -2)], "b": [(-3, 1), (0, -2), (2, 2), (1, -3)]}
REFERENCES = smooth(4, 32, 32, radius=10)


@pytest.fixture(autouse=True)
def _stacks(_in_fresh_folder):
    """Image i of each stack is reference i, shifted."""
    write_mrc("references.mrcs", REFERENCES, 2)
    for name, shifts in SHIFTS.items():
        moved = [np.roll(image, (dy, dx), (0, 1)) for image, (dx, dy) in zip(REFERENCES, shifts, strict=True)]
        write_mrc(f"{name}.mrcs", np.array(moved), 2)


def names(path, *images):
    write_star(path, particles={"ImageName": images})


def assert_restores(line, rows=(0, 1, 2, 3)):
    run(f"transform {line} -o moved.mrcs")
    assert_close(read_mrc("moved.mrcs"), REFERENCES[list(rows)], 0.03)


@pytest.mark.parametrize(
    "line",
    ["align a.mrcs references.mrcs -o", "ccf a.mrcs references.mrcs --peaks", "ccf a.mrcs b.mrcs --matrix"],
)
def test_every_table_names_its_file(line):
    run(f"{line} t.csv --images 1:")
    table = read_table("t.csv")
    assert (table["file"], list(table["index"])) == (["a.mrcs"] * 3, [1, 2, 3])

    run(f"{line} t.json --images 1:")
    run(f"{line} t.tsv --images 1:")
    expected = pd.read_csv("t.csv")
    pd.testing.assert_frame_equal(pd.read_csv("t.tsv", sep="\t"), expected)
    rows = pd.DataFrame(json.loads(Path("t.json").read_text())).astype({"tiff_rows": float})
    pd.testing.assert_frame_equal(rows, expected)


def test_other_formats_are_not_csv_in_disguise():
    fail("align a.mrcs references.mrcs -o t.xlsx", "t.xlsx", ".csv")


@pytest.mark.parametrize("table", ["t.csv", "t.json", "t.tsv"])
@pytest.mark.parametrize("line", ["align a.mrcs references.mrcs -o", "ccf a.mrcs references.mrcs --peaks"])
def test_poses_and_peaks_are_undone(line, table):
    run(f"{line} {table}")
    assert_restores(f"a.mrcs {table}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"image": 0,\n"alpha" 1}]', "line 2"),
        ('[{"image": [0]}]', "cell"),
        ("[]", "no rows"),
        ('[{"image": 0}, 3]', "row"),
    ],
)
def test_faulty_json_is_named(text, cause):
    Path("t.json").write_text(text)
    fail("transform a.mrcs t.json -o out.mrcs", "t.json", cause)


@pytest.mark.parametrize("table", ["t.csv", "t.star", "t.lst"])
def test_another_stack_needs_by_position(table):
    run(f"align a.mrcs references.mrcs -o {table}")
    write_mrc("twice.mrcs", 2 * read_mrc("a.mrcs"), 2)
    fail(f"transform twice.mrcs {table} -o out.mrcs", table, "a.mrcs", "twice.mrcs", "--by-position")
    fail(f"select {table} --particles twice.mrcs -o out.csv", "--by-position")
    run(f"transform twice.mrcs {table} -o out.mrcs --by-position")
    assert_close(read_mrc("out.mrcs"), 2 * REFERENCES, 0.03)
    for count in (3, 5):
        write_mrc("other.mrcs", noise(count, 32, 32))
        fail(f"transform other.mrcs {table} -o out.mrcs --by-position", "4 images", f"has {count}")


@pytest.mark.parametrize("table", ["t.csv", "t.star"])
def test_a_part_of_a_table_goes_by_position_too(table):
    run(f"align a.mrcs references.mrcs -o {table} --images 1:3")
    shutil.copy("a.mrcs", "copy.mrcs")
    assert_restores(f"copy.mrcs {table} --by-position", [1, 2])


def test_a_stack_that_was_replaced_is_another():
    names("some.star", "1@a.mrcs", "2@a.mrcs", "4@a.mrcs")
    run("align a.mrcs references.mrcs -o t.csv")
    run("align some.star references.mrcs -o some.csv")
    names("some.star", "1@a.mrcs", "3@a.mrcs", "4@a.mrcs")
    fail("transform some.star some.csv -o out.mrcs", "some.star", "other images", "--by-position")
    shutil.copy("b.mrcs", "a.mrcs")
    fail("transform a.mrcs t.csv -o out.mrcs", "a.mrcs", "other images")


def test_datasets_of_one_file_are_told_apart():
    with h5py.File("both.h5", "w") as file:
        file.update({name: read_mrc(f"{name}.mrcs") for name in "ab"})
    run("align both.h5:/a references.mrcs -o t.csv")
    assert_restores("both.h5:a t.csv")
    fail("transform both.h5:/b t.csv -o out.mrcs", "--by-position")


def test_a_subset_selects_its_own_images_from_the_whole():
    names("whole.star", *(f"{i}@{name}.mrcs" for name in "ab" for i in range(1, 5)))
    names("subset.star", "3@b.mrcs", "2@a.mrcs")
    run("align subset.star references.mrcs -o t.csv")
    run("select t.csv --particles whole.star -o out.star")
    assert read_star("out.star")["particles"]["ImageName"] == ["3@b.mrcs", "2@a.mrcs"]
    assert_restores("a.mrcs b.mrcs t.csv", [2, 1])
    Path("subset.star").unlink()
    fail("select t.csv --particles whole.star -o out.star", "subset.star", "--by-position")


@pytest.mark.parametrize("folders", [False, True])
def test_joined_tables_keep_their_own_poses(folders):
    text, stacks = "", []
    for name in "ab":
        Path(name).mkdir()
        stacks.append(f"{name}/s.mrcs" if folders else f"{name}.mrcs")
        shutil.move(f"{name}.mrcs", stacks[-1])
        where, line = (
            (name, "s.mrcs ../references.mrcs") if folders else (".", f"{name}.mrcs references.mrcs")
        )
        text += run(f"align {line} -o /dev/stdout", cwd=where).stdout
    Path("all.csv").write_text(text)
    assert_restores(f"{stacks[1]} {stacks[0]} all.csv", [0, 1, 2, 3] * 2)

    Path("bare.csv").write_text("".join(",".join(line.split(",")[:8]) + "\n" for line in text.splitlines()))
    fail(f"transform {stacks[0]} {stacks[1]} bare.csv -o out.mrcs", "bare.csv", "column file")


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_project_may_move(move, absolute):
    for folder in ("old/data", "old/results"):
        Path(folder).mkdir(parents=True)
    shutil.move("a.mrcs", "old/data")
    stack = Path("old/data/a.mrcs").resolve() if absolute else "data/a.mrcs"
    run(f"align {stack} ../references.mrcs -o results/t.csv", cwd="old")
    move("old", "new")
    assert_restores("new/data/a.mrcs new/results/t.csv")
    run("select t.csv -o ../t.lst", cwd="new/results")
    assert_restores("new/t.lst new/t.lst")


def test_a_file_of_the_same_name_elsewhere_is_another():
    Path("there").mkdir()
    shutil.move("b.mrcs", "there/a.mrcs")
    run("align a.mrcs references.mrcs -o t.csv")
    fail("transform a.mrcs ../t.csv -o out.mrcs", "--by-position", cwd="there")
    run("align a.mrcs references.mrcs -o there/t.csv")
    run("select t.csv -o t.lst", cwd="there")
    assert_restores("there/t.lst there/t.lst")
    run("select there/t.csv -o again.csv")
    assert_restores("a.mrcs again.csv")


@pytest.mark.parametrize("suffix", ["star", "lst"])
def test_a_list_in_another_folder_names_the_same_pixels(suffix):
    for folder, stack in (("d1", "a"), ("d2", "b")):
        Path(folder).mkdir()
        shutil.copy(f"{stack}.mrcs", f"{folder}/s.mrcs")
    run(f"align s.mrcs ../references.mrcs -o s.{suffix}", cwd="d1")
    shutil.copy("a.mrcs", "d2/b.mrcs")
    run(f"align b.mrcs references.mrcs -o b.{suffix}")
    for source, name, stack in (
        (f"d1/s.{suffix}", "d1/s.mrcs", "a.mrcs"),
        (f"b.{suffix}", "b.mrcs", "b.mrcs"),
    ):
        output = Path(f"d2/good.{suffix}")
        run(f"select {source} -o {output}")
        listed = (
            read_lst(output)[0][1] if suffix == "lst" else read_star(output)["particles"]["ImageName"][0][7:]
        )
        assert listed == name
        for folder in (".", "d1", "d2"):
            run(f"convert {output.resolve()} -o {Path('out.mrcs').resolve()}", cwd=folder)
            assert np.array_equal(read_mrc("out.mrcs"), read_mrc(stack))

    run(f"convert ../d1/s.{suffix} -o ../out.mrcs", cwd="d2")
    assert np.array_equal(read_mrc("out.mrcs"), read_mrc("a.mrcs"))


def test_classes_of_star_need_their_first_number():
    run("align a.mrcs references.mrcs -o t.star")
    fail("select t.star --classes 1,2 -o out.star", "t.star", "--from 0", "--from 1")
    for first, expected in ((0, [2, 3]), (1, [1, 2])):
        run(f"select t.star --classes 1,2 --from {first} -o out.star")
        assert list(read_star("out.star")["particles"]["ClassNumber"]) == expected
    fail("select t.star --classes 99 --from 0 -o none.star", "t.star", "none of those", "0 to 3")
    fail("select t.star --classes 0 --from 1 -o none.star", "class 0", status=2)

    run("select t.star -o t.csv")
    fail("select t.csv --classes 4 -o none.csv", "none of those")
    run("select t.csv --classes 4 --from 1 -o out.csv")
    assert list(read_table("out.csv")["reference"]) == [3]


def test_classes_from_0_are_those_of_the_picture():
    write_star("classes.star", classes={"ReferenceImage": [f"{i}@references.mrcs" for i in (4, 2, 1)]})
    write_eman("gaps.hdf", REFERENCES[1:], [1, 4, 9])
    for references, shown in (("classes.star", 0), ("gaps.hdf", 9)):
        for suffix in ("star", "lst", "csv"):
            run(f"align a.mrcs {references} -o t.{suffix} --images 3:")
            run(f"select t.{suffix} -o copy.{suffix}")
            run(f"select copy.{suffix} --classes {shown} --from 0 -o out.csv")
            assert list(read_table("out.csv")["reference"]) == [shown]


@pytest.mark.parametrize(
    "line", ["align a.star b.star old.star references.mrcs --ctf none", "convert a.star b.star old.star"]
)
def test_several_star_files_keep_their_columns_and_groups(line):
    scope = {"Voltage": [300], "SphericalAberration": [2.7], "AmplitudeContrast": [0.1]}
    for name, tilt, more in (
        ("a", 0.5, {"CoordinateX": [7]}),
        ("b", -0.25, {"CtfScalefactor": [0.9], "AmplitudeContrast": [0.07]}),
    ):
        optics = {
            "OpticsGroupName": ["one"],
            "OpticsGroup": [1],
            "ImagePixelSize": [2],
            "BeamTiltX": [tilt],
            **scope,
        }
        row = {
            "ImageName": [f"1@{name}.mrcs"],
            "OpticsGroup": [1],
            "DefocusU": [9000],
            "MicrographName": [f"{name}.mrc"],
        }
        write_star(f"{name}.star", optics=optics, particles=row | more)
    write_star(
        "old.star", images={"ImageName": ["2@a.mrcs"], "DefocusU": [8000], "BeamTiltX": [1.5], **scope}
    )
    run(f"{line} -o out.star")
    groups, particles = read_star("out.star").values()
    assert list(particles["OpticsGroup"]) == [1, 2, 3]
    assert list(groups["BeamTiltX"]) == [0.5, -0.25, 1.5]
    assert list(groups["AmplitudeContrast"]) == [0.1, 0.07, 0.1]
    assert len(set(groups["OpticsGroupName"])) == 3
    assert particles["MicrographName"] == ["a.mrc", "b.mrc", "None"]
    assert (list(particles["CoordinateX"]), list(particles["CtfScalefactor"])) == ([7, 0, 0], [1, 0.9, 1])
    assert not particles["PhaseShift"].any()


def test_a_stack_that_differs_only_where_the_checksum_does_not_look_is_refused():
    images = noise(40, 32, 32)
    write_mrc("many.mrcs", images, 2)
    run("ccf many.mrcs references.mrcs --peaks peaks.csv")
    Path("other").mkdir()
    shutil.copy("many.mrcs", "other")
    run("transform other/many.mrcs peaks.csv -o moved.mrcs")
    images[[1, 2]] = images[[2, 1]]
    write_mrc("other/many.mrcs", images, 2)
    fail("transform other/many.mrcs peaks.csv -o moved.mrcs", "peaks.csv", "--by-position")


def test_a_checksum_that_a_spreadsheet_has_rounded_is_passed_over():
    run("ccf a.mrcs references.mrcs --peaks peaks.csv")
    table = pd.read_csv("peaks.csv")
    table.assign(checksum=[f"{value:.5E}" for value in table.checksum]).to_csv("saved.csv", index=False)
    assert_restores("a.mrcs saved.csv")
    fail("transform b.mrcs saved.csv -o moved.mrcs", "--by-position")


@pytest.mark.parametrize("flags", ["", "--float16 --images 3:"])
def test_the_truth_of_one_simulation_is_refused_for_another(flags):
    line = f"simulate made --count 20 --box 16 --views 2 {flags}"
    run(line)
    shutil.copy("made/truth.csv", "made/earlier.csv")
    run(line + " --seed 9")
    run("transform made/particles.mrcs made/truth.csv -o moved.mrcs")
    fail("transform made/particles.mrcs made/earlier.csv -o moved.mrcs", "has other images")


@pytest.mark.parametrize("suffix", ["star", "lst"])
def test_our_list_keeps_its_stack_whatever_the_working_folder_has(suffix, monkeypatch):
    Path("job").mkdir()
    shutil.copy("b.mrcs", "job/a.mrcs")
    with monkeypatch.context() as inside:
        inside.chdir("job")
        run(f"align a.mrcs ../references.mrcs -o poses.{suffix}")
    run(f"convert job/poses.{suffix} -o read.mrcs")
    assert np.array_equal(read_mrc("read.mrcs"), read_mrc("b.mrcs"))


def test_select_names_files_so_that_the_project_may_move(monkeypatch):
    Path("job").mkdir()
    shutil.move("a.mrcs", "job")
    with monkeypatch.context() as inside:
        inside.chdir("job")
        run("ccf a.mrcs ../references.mrcs --peaks peaks.csv")
    run("select job/peaks.csv -o good.star")
    assert read_star("good.star")["particles"]["ImageName"][0] == "000001@job/a.mrcs"
    run("select job/peaks.csv -o good.csv")
    assert set(read_table("good.csv")["file"]) == {"job/a.mrcs"}
    shutil.copy("job/peaks.csv", "strayed.csv")
    fail("select strayed.csv -o good.star", "strayed.csv", "line 2", "cannot find 'a.mrcs'")


def test_select_takes_the_pixel_size_of_origins_from_the_stack():
    origins = {"OriginXAngst": [4, 6], "OriginYAngst": [0, -2], "AnglePsi": [0, 0]}
    write_star("p.star", particles={"ImageName": ["1@a.mrcs", "2@a.mrcs"], **origins})
    run("select p.star -o p.csv")
    assert list(read_table("p.csv")["tx"]) == [2, 3]


def test_tables_of_other_columns_cannot_be_joined():
    run("ccf a.mrcs references.mrcs --peaks peaks.csv")
    Path("both.csv").write_text("image,dx,dy\n0,1,1\n" + Path("peaks.csv").read_text())
    fail("transform a.mrcs both.csv -o moved.mrcs", "line 3", "another table starts here")


def test_a_file_alone_means_its_usual_dataset_beside_another():
    run("align a.mrcs references.mrcs -o poses.csv --aligned out.h5 --averages out.h5:/averages")
    with h5py.File("out.h5") as file:
        assert set(file) == {"images", "averages"}
        aligned = file["images"][()]
    run("convert out.h5 -o read.mrcs")
    assert np.array_equal(read_mrc("read.mrcs"), aligned)
    with h5py.File("out.h5", "a") as file:
        file["raw"] = aligned
    fail("convert out.h5 -o read.mrcs", "several datasets")
