"""Several inputs as one stack, damaged stacks among many, and the limits of lists."""

import csv
import os
import resource
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import (
    command,
    fail,
    lines_without_files,
    noise,
    read_lst,
    read_mrc,
    read_star,
    run,
    write_eman,
    write_mrc,
    write_star,
)

IMAGES = noise(12, 16, 16)
ALIGN = "references.mrcs --max-shift 1"


@pytest.fixture(autouse=True)
def _stacks(_in_fresh_folder):
    for number, name in enumerate("abc"):
        write_mrc(f"{name}.mrcs", IMAGES[4 * number : 4 * number + 4], 2.0)
    write_mrc("all.mrcs", IMAGES, 2.0)
    write_mrc("references.mrcs", IMAGES[[1, 6]], 2.0)


def rows_of(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def origins(path):
    return [(int(row["image"]), row["file"], int(row["index"])) for row in rows_of(path)]


def write_list(path, files, count=4):
    """The first images of each file, as STAR with CTFs or as LST."""
    images = [(number, file) for file in files for number in range(count)]
    if path.endswith(".lst"):
        Path(path).write_text("#LST\n" + "".join(f"{number}\t{file}\n" for number, file in images))
        return
    optics = {
        "ImagePixelSize": [2],
        "Voltage": [300],
        "SphericalAberration": [2.7],
        "AmplitudeContrast": [0.1],
    }
    names = [f"{number + 1}@{file}" for number, file in images]
    write_star(path, optics=optics, particles={"ImageName": names, "DefocusU": [9000] * len(names)})


@pytest.mark.parametrize("inputs", ["a.mrcs bare.mrcs", "bare.mrcs a.mrcs", "both.lst"])
def test_a_stack_without_a_pixel_size_takes_that_of_the_others(inputs):
    write_mrc("bare.mrcs", IMAGES[4:8])
    write_list("both.lst", ["bare.mrcs", "a.mrcs"])
    assert "bare.mrcs has no pixel size" in run(f"align {inputs} {ALIGN} -o poses.star").stderr
    assert list(read_star("poses.star")["optics"]["ImagePixelSize"]) == [2]


@pytest.mark.parametrize("name", ["poses.STAR", "poses.lst"])
def test_csv_is_recognised_under_the_name_of_a_list(name):
    Path(name).write_text("image,alpha,tx,ty\n2,0,0,0\n")
    run(f"transform a.mrcs {name} -o moved.mrcs")
    assert np.array_equal(read_mrc("moved.mrcs"), IMAGES[2:3])


def test_tables_of_several_formats_are_those_of_one_stack_with_files_and_indices():
    write_eman("b.hdf", IMAGES[4:8], numbers=[0, 2, 3, 7])
    Path("c.lst").write_text("#LST\n" + "".join(f"{number}\tall.mrcs\n" for number in range(8, 12)))
    expected = [("a.mrcs", n) for n in range(4)] + [("b.hdf", n) for n in (0, 2, 3, 7)]
    expected += [("c.lst", n) for n in range(4)]
    for name, inputs in (("one", "all.mrcs"), ("joined", "a.mrcs b.hdf c.lst")):
        run(f"align {inputs} {ALIGN} -o {name}-poses.csv --images 2:")
        run(f"ccf {inputs} references.mrcs --peaks {name}-peaks.csv --matrix {name}-matrix.csv --images 2:")
    for table in ("poses", "peaks", "matrix"):
        assert lines_without_files(f"joined-{table}.csv") == lines_without_files(f"one-{table}.csv")
        assert (
            origins(f"joined-{table}.csv") == [(image, *origin) for image, origin in enumerate(expected)][2:]
        )

    real = expected[:8] + [("all.mrcs", n) for n in range(8, 12)]
    run(f"align a.mrcs b.hdf c.lst {ALIGN} -o poses.lst")
    assert [(file, number) for number, file, _ in read_lst("poses.lst")] == real
    run(f"align a.mrcs b.hdf c.lst {ALIGN} -o poses.star")
    assert read_star("poses.star")["particles"]["ImageName"] == [f"{n + 1:06}@{file}" for file, n in real]


def write_identities(path, rows):
    lines = [f"{image},0,0,0,{file},{index}\n" for image, file, index in rows]
    Path(path).write_text("image,alpha,tx,ty,file,index\n" + "".join(lines))


def test_rows_are_read_back_by_file_and_index():
    write_identities("poses.csv", [(1, "a.mrcs", 1), (6, "./b.mrcs", 2), (6, "c.mrcs", 3)])
    write_list("list.star", ["c.mrcs", "b.mrcs", "a.mrcs"])
    for inputs in ("a.mrcs b.mrcs c.mrcs", "c.mrcs a.mrcs b.mrcs a.mrcs", "list.star"):
        run(f"transform {inputs} poses.csv -o moved.mrcs")
        assert np.array_equal(read_mrc("moved.mrcs"), IMAGES[[1, 6, 11]])
    fail("transform a.mrcs b.mrcs poses.csv -o no.mrcs", "poses.csv: line 4", "c.mrcs")
    fail("transform all.mrcs poses.csv -o no.mrcs", "poses.csv: line 2", "--by-position")
    fail("transform all.mrcs poses.csv -o no.mrcs --by-position", "poses.csv: line 4", "this number too")
    run("ccf a.mrcs b.mrcs c.mrcs references.mrcs --peaks peaks.csv --max-shift 0 --images 3:9")
    run("transform all.mrcs peaks.csv -o moved.mrcs --by-position")
    assert np.array_equal(read_mrc("moved.mrcs"), IMAGES[3:9])

    run("select poses.csv -o chosen.csv --images 2:")
    assert origins("chosen.csv") == [(6, "./b.mrcs", 2), (6, "c.mrcs", 3)]
    run("select poses.csv -o chosen.star --images 2:")
    assert read_star("chosen.star")["particles"]["ImageName"] == ["000003@./b.mrcs", "000004@c.mrcs"]
    run("transform a.mrcs b.mrcs c.mrcs chosen.star -o moved.mrcs")
    assert np.array_equal(read_mrc("moved.mrcs"), IMAGES[[6, 11]])


@pytest.mark.parametrize("output", ["csv", "star", "lst"])
def test_names_stay_text_and_are_read_back(output):
    names = [
        "a,b;c.mrcs",
        'say "so".mrcs',
        " it's ",
        "#1.mrcs",
        "_x",
        "data_y",
        "=1+1",
        "+a",
        "-b",
        "@c",
        "007",
    ]
    names += ["'caf\u00e9'", "two\n#lines"] if output == "csv" else ["'caf\u00e9'"]
    images = noise(len(names), 16, 16)
    for name, image in zip(names, images, strict=True):
        write_mrc(name, image[None], 2.0)

    def run_on_names(line, *words):
        subprocess.run([*command(line), "--", *words], check=True, capture_output=True, timeout=60)

    run_on_names(f"align --max-shift 1 -o poses.{output} --aligned aligned.mrcs", *names, "references.mrcs")
    run_on_names("transform -o moved.mrcs", *reversed(names), f"poses.{output}")
    assert np.abs(read_mrc("moved.mrcs") - read_mrc("aligned.mrcs")).max() < 0.02
    if output == "csv":
        cells = [row["file"] for row in rows_of("poses.csv")]
        assert [os.path.normpath(cell) for cell in cells] == names
        assert not any(cell[0] in "=+-@ 0" for cell in cells)
    else:
        run(f"convert poses.{output} named.mrcs")
        assert np.array_equal(read_mrc("named.mrcs"), images)


def test_thousands_of_inputs_need_few_descriptors():
    names = [f"{number}.mrcs" for number in range(2000)]
    for number, name in enumerate(names):
        write_mrc(name, np.full((1, 2, 2), number))
    write_identities("poses.csv", [(number, name, 0) for number, name in enumerate(names)])
    run(
        f"transform {' '.join(names)} poses.csv -o moved.mrcs --skip-bad",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40)),
    )
    assert np.array_equal(read_mrc("moved.mrcs")[:, 1, 1], np.arange(2000))


def damage(kind):
    """Spoils bad.mrcs, which has four images."""
    if kind == "truncated":
        Path("bad.mrcs").write_bytes(Path("b.mrcs").read_bytes()[:2000])
    elif kind == "garbage":
        Path("bad.mrcs").write_bytes(noise(999).tobytes())
    elif kind == "empty":
        Path("bad.mrcs").touch()
    elif kind == "shape":
        write_mrc("bad.mrcs", noise(4, 8, 8), 4.0)


def skipped_lines(result):
    return [line for line in result.stderr.splitlines() if "; skipped" in line]


@pytest.mark.parametrize("kind", ["missing", "truncated", "garbage", "empty", "shape"])
@pytest.mark.parametrize(("path", "place"), [("list.star", 0), ("list.lst", 1)])
def test_a_damaged_stack_of_a_list_fails_or_is_marked(kind, path, place):
    damage(kind)
    files = ["a.mrcs", "c.mrcs"]
    write_list(path, [*files[:place], "bad.mrcs", *files[place:]])
    images = f"images {4 * place}-{4 * place + 3}"
    fail(f"align {path} {ALIGN} -o poses.csv", path, "line ", "bad.mrcs", *([images] * (kind != "shape")))

    result = run(f"align {path} {ALIGN} -o poses.csv --skip-bad --averages averages.mrcs")
    statuses = [row["status"] for row in rows_of("poses.csv")]
    assert statuses == ["unreadable" if row // 4 == place else "ok" for row in range(12)]
    assert np.isfinite(read_mrc("averages.mrcs")).all()
    assert "4 unreadable" in result.stderr
    (line,) = skipped_lines(result)
    assert "bad.mrcs" in line
    assert images in line


def test_of_several_inputs_only_one_whose_count_is_known_has_rows():
    damage("garbage")
    write_mrc("small.mrcs", noise(2, 8, 8))
    write_list("lost.lst", ["absent.mrcs"], count=1)
    fail("ccf a.mrcs bad.mrcs references.mrcs --peaks peaks.csv", "bad.mrcs")
    fail("ccf a.mrcs small.mrcs references.mrcs --peaks peaks.csv", "a.mrcs", "small.mrcs", "images 4-5")
    fail("ccf bad.mrcs no.mrcs references.mrcs --peaks peaks.csv --skip-bad", "no image can be read")

    result = run(
        "ccf small.mrcs bad.mrcs a.mrcs lost.lst no.mrcs references.mrcs --peaks peaks.csv --skip-bad"
    )
    rows = rows_of("peaks.csv")
    assert [row["file"] for row in rows] == ["small.mrcs"] * 2 + ["a.mrcs"] * 4 + ["lost.lst"]
    assert [row["status"] for row in rows] == ["unreadable"] * 2 + ["ok"] * 4 + ["unreadable"]
    assert len(skipped_lines(result)) == 4
    for name in ("small.mrcs: ", "bad.mrcs", "absent.mrcs", "no.mrcs"):
        assert sum(name in line for line in skipped_lines(result)) == 1


def test_a_truncated_input_keeps_the_rows_that_its_header_claims():
    damage("truncated")
    line = f"align a.mrcs bad.mrcs c.mrcs {ALIGN}"
    fail(f"{line} -o poses.csv", "bad.mrcs", "truncated", "images 4-7")
    fail(f"align bad.mrcs bad.mrcs {ALIGN} -o poses.csv --skip-bad", "no image can be read")
    (warning,) = skipped_lines(run(f"{line} -o poses.csv --skip-bad"))
    assert "images 4-7" in warning
    lost = [
        (row["image"], row["file"], row["index"]) for row in rows_of("poses.csv") if row["status"] != "ok"
    ]
    assert lost == [(str(4 + index), "bad.mrcs", str(index)) for index in range(4)]
    run(f"{line} -o poses.lst --skip-bad")
    assert [file for _, file, _ in read_lst("poses.lst")] == ["a.mrcs"] * 4 + ["c.mrcs"] * 4


def test_a_list_among_inputs_takes_a_cubic_file_for_a_stack():
    cube = noise(16, 16, 16)
    write_mrc("cube.mrc", cube, 4.0)
    header = bytearray(Path("cube.mrc").read_bytes())
    header[36:40], header[88:92] = (16).to_bytes(4, "little"), (1).to_bytes(4, "little")  # mz and ispg
    Path("cube.mrc").write_bytes(header)
    fail(f"align cube.mrc {ALIGN} -o poses.csv", "volumes", "--stack")
    write_list("cube.star", ["cube.mrc"])
    run("convert a.mrcs cube.star -o all.mrcs")
    assert np.array_equal(read_mrc("all.mrcs")[4:], cube[:4])


def test_rows_of_a_skipped_input_do_not_shift_the_others():
    write_identities("poses.csv", [(1, "a.mrcs", 1), (6, "b.mrcs", 2), (11, "c.mrcs", 3)])
    Path("b.mrcs").write_text("damaged")
    run("transform a.mrcs b.mrcs c.mrcs poses.csv -o moved.mrcs --skip-bad")
    assert np.array_equal(read_mrc("moved.mrcs"), IMAGES[[1, 11]])
    Path("plain.csv").write_text("image,alpha,tx,ty\n5,0,0,0\n")
    fail("transform a.mrcs b.mrcs c.mrcs plain.csv -o no.mrcs --skip-bad", "b.mrcs", "unknown count")


def test_maps_matrices_and_selections_mark_skipped_images():
    damage("shape")
    inputs = "a.mrcs bad.mrcs c.mrcs"
    lost = [row // 4 == 1 for row in range(12)]
    write_identities("poses.csv", [(row, inputs.split()[row // 4], row % 4) for row in range(12)])
    for line in (f"transform {inputs} poses.csv", f"footprint {inputs}", f"ccf {inputs} --self"):
        fail(f"{line} -o no.mrcs", "bad.mrcs", "images 4-7")
        run(f"{line} -o out.mrcs --skip-bad")
        assert list(np.isnan(read_mrc("out.mrcs")).all(axis=(1, 2))) == lost

    run(f"ccf {inputs} references.mrcs --matrix matrix.csv --skip-bad")
    assert [(row["0"], row["status"]) == ("", "unreadable") for row in rows_of("matrix.csv")] == lost
    fail("select poses.csv -o no.lst", "bad.mrcs", "images 4-7")
    run("select poses.csv -o good.lst --skip-bad")
    assert [file for _, file, _ in read_lst("good.lst")] == ["a.mrcs"] * 4 + ["c.mrcs"] * 4


def test_damage_that_shows_late_costs_only_its_chunk():
    with h5py.File("late.h5", "w") as file:
        images = file.create_dataset("images", data=IMAGES[4:8], chunks=(2, 16, 16), compression="gzip")
        images.attrs["pixel_size"] = 2.0
        offset = images.id.get_chunk_info(1).byte_offset
    with Path("late.h5").open("r+b") as file:
        file.seek(offset + 100)
        file.write(bytes(64))
    write_list("inner.lst", ["late.h5"])
    write_list("outer.star", ["a.mrcs", "inner.lst", "c.mrcs"])
    for inputs in ("a.mrcs late.h5 c.mrcs", "outer.star"):
        fail(f"ccf {inputs} references.mrcs --peaks no.csv", "late.h5", "images 4-7")
        result = run(f"classify {inputs} -k 2 --iterations 2 -o classes --skip-bad")
        statuses = [row["status"] for row in rows_of("classes/poses.csv")]
        assert statuses == ["ok"] * 6 + ["unreadable"] * 2 + ["ok"] * 4
        (line,) = skipped_lines(result)
        assert "late.h5" in line
        assert "images 6-7" in line
        shutil.rmtree("classes")


def test_unreadable_images_need_no_ctf_of_their_own():
    write_list("a.star", ["a.mrcs", "c.mrcs"])
    run("convert a.star good.hdf")
    write_list("list.lst", ["absent.hdf", "good.hdf"])
    run(f"align list.lst {ALIGN} -o poses.star --skip-bad --ctf weight")
    particles = read_star("poses.star")["particles"]
    assert particles["ImageName"] == [f"{n:06}@good.hdf" for n in range(1, 5)]
    assert np.allclose(particles["DefocusU"], 9000)


def test_images_that_a_stack_lacks_are_skipped():
    write_list("list.lst", ["a.mrcs"], count=6)
    run("convert list.lst out.mrcs --skip-bad")
    assert np.array_equal(read_mrc("out.mrcs")[:4], IMAGES[:4])
    assert np.isnan(read_mrc("out.mrcs")[4:]).all()


@pytest.mark.parametrize("flag", ["", "--skip-bad"])
def test_a_list_that_includes_itself_is_refused(flag):
    write_list("self.lst", ["a.mrcs", "self.lst"])
    write_list("one.star", ["a.mrcs", "two.lst"])
    write_list("two.lst", ["link.star"])
    Path("link.star").symlink_to("one.star")
    for inputs in ("self.lst", "one.star", "a.mrcs two.lst"):
        fail(f"transform {inputs} poses.csv -o no.mrcs {flag}", "includes itself")


def test_lists_that_name_each_other_many_times_are_opened_once():
    """There are 4^16 ways down to the stack."""
    inner = "a.mrcs"
    for depth in range(16):
        write_list(f"{depth}.lst", ["./" * dots + inner for dots in range(4)])
        inner = f"{depth}.lst"
    run(f"convert {inner} out.mrcs")
    assert np.array_equal(read_mrc("out.mrcs"), np.tile(IMAGES[:4], (4, 1, 1)))


def test_lines_have_limits():
    Path("long.lst").write_text("#LST\n0\t" + "x" * 2**24)
    Path("wide.csv").write_text("image,alpha,tx,ty\n0,0,0,0" + "," * 2**16)
    fail("info long.lst", "long.lst: line 2", "16777216 bytes")
    fail("select wide.csv -o no.csv", "wide.csv: line 2", "65536 cells")


def test_65537_rows_pass_through_every_table():
    count = 2**16 + 1
    pixels = np.arange(count, dtype="f4").repeat(4).reshape(count, 2, 2)
    write_mrc("many.mrcs", pixels[:-1], 2.0)
    write_mrc("last.mrcs", pixels[-1:], 2.0)
    rows = [(number, "many.mrcs", number) for number in range(count - 1)] + [(count - 1, "last.mrcs", 0)]
    write_identities("poses.csv", rows)
    run("select poses.csv -o poses.star")
    run("select poses.star -o poses.lst")
    run("transform last.mrcs many.mrcs poses.lst -o moved.mrcs")
    assert np.array_equal(read_mrc("moved.mrcs"), pixels)
