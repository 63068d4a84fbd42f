"""cryoSPARC's particle files, wherever a STAR file will do."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import fail, noise, read_mrc, read_star, read_table, run, write_mrc

PIXELS = noise(4, 16, 16)
BLOB = {
    "blob/path": np.array([b">J1/a b.mrc"] * 3),
    "blob/idx": np.array([3, 0, 2], "u4"),
    "blob/shape": np.full((3, 2), 16, "u4"),
    "blob/psize_A": np.full(3, 1.5, "f4"),
    "blob/sign": np.full(3, -1, "f4"),
}
CTF = {
    "ctf/accel_kv": np.array([300, 300, 200], "f4"),
    "ctf/cs_mm": np.full(3, 2.7, "f4"),
    "ctf/amp_contrast": np.full(3, 0.07, "f4"),
    "ctf/df1_A": np.array([9000, 10000, 11000], "f4"),
    "ctf/df2_A": np.array([8000, 9500, 10900], "f4"),
    "ctf/df_angle_rad": np.radians([10, 20, 30]).astype("f4"),
    "ctf/phase_shift_rad": np.radians([0, 90, 45]).astype("f4"),
}


def write_cs(path, columns, rows=(0, 1, 2)):
    columns = {"uid": np.array([2**63 + 5, 2**63 + 6, 7], "u8")} | columns
    table = np.zeros(3, [(name, column.dtype, column.shape[1:]) for name, column in columns.items()])
    for name, column in columns.items():
        table[name] = column
    Path(path).parent.mkdir(exist_ok=True)
    with Path(path).open("wb") as file:
        np.save(file, table[list(rows)])


@pytest.fixture(autouse=True)
def _stack(_in_fresh_folder):
    Path("J1").mkdir()
    write_mrc("J1/a b.mrc", PIXELS)


def test_images_pixel_size_and_ctfs():
    write_cs("J2/particles.cs", BLOB | CTF)
    assert "format:      cs" in run("info J2/particles.cs").stdout
    run("convert J2/particles.cs -o out.star")
    np.testing.assert_array_equal(read_mrc("out_images.mrcs"), PIXELS[[3, 0, 2]])
    star = read_star("out.star")
    assert list(star["optics"]["Voltage"]) == [300, 200]
    assert list(star["optics"]["ImagePixelSize"]) == [1.5, 1.5]
    assert list(star["particles"]["OpticsGroup"]) == [1, 1, 2]
    assert list(star["particles"]["DefocusV"]) == [8000, 9500, 10900]
    assert star["particles"]["DefocusAngle"] == pytest.approx([10, 20, 30], abs=1e-4)
    assert star["particles"]["PhaseShift"] == pytest.approx([0, 90, 45], abs=1e-4)


def test_the_passthrough_file_is_joined_by_uid():
    write_cs("J5/J5_020_particles.cs", BLOB, [2, 0])
    write_cs("J5/J5_passthrough_particles.cs", CTF)
    write_cs("J5/J4_passthrough_particles.cs", CTF | {"ctf/df1_A": np.ones(3, "f4")})
    assert "J5_passthrough" in run("convert J5/J5_020_particles.cs -o out.star").stderr
    assert list(read_star("out.star")["particles"]["DefocusU"]) == [11000, 9000]
    fail("info J5/J5_020_particles.cs J5/J5_passthrough_particles.cs", "passthrough")
    write_cs("J6/alone.cs", CTF)
    fail("info J6/alone.cs", "alone.cs", "blob/path", "passthrough")


def test_dark_particles_are_inverted_once():
    write_cs("a.cs", BLOB | {"blob/sign": np.array([1, -1, 1], "f4")})
    expected = PIXELS[[3, 0, 2]] * np.array([-1, 1, -1])[:, None, None]
    run("convert a.cs -o copied.star")
    run("align a.cs copied_images.mrcs -o named.star --no-mirror")
    for name in "a.cs", "copied.star", "named.star":
        run(f"convert {name} -o out.mrcs")
        np.testing.assert_array_equal(read_mrc("out.mrcs"), expected, name)
    fail("align a.cs copied_images.mrcs -o named.lst", "inverted")


def test_poses():
    rotation = pytest.importorskip("scipy.spatial.transform").Rotation
    turns = rotation.random(3, random_state=1)
    shifts = {"shift": np.array([[1, -2]] * 3, "f4"), "psize_A": np.full(3, 3, "f4")}
    parts = shifts | {"pose": turns.as_rotvec().astype("f4"), "class": np.array([0, 1, 0], "u4")}
    write_cs("a.cs", BLOB | {f"alignments3D/{name}": column for name, column in parts.items()})
    run("select a.cs --classes 0 --from 0 -o out.star")
    found = read_star("out.star")["particles"]
    angles = np.stack([found[name] for name in ("AngleRot", "AngleTilt", "AnglePsi")], 1)
    assert (rotation.from_euler("ZYZ", angles, degrees=True) * turns[[0, 2]].inv()).magnitude().max() < 1e-5
    assert (found["OriginXAngst"][0], found["OriginYAngst"][0]) == (3, -6)


def test_tables_name_it(host_device):
    write_cs("a.cs", BLOB | CTF)
    run("classify a.cs -k 2 -o classes", device=host_device)
    assert len(read_star("classes/particles.star")["particles"]["DefocusU"]) == 3
    assert list(read_table("classes/poses.csv")["index"]) == [0, 1, 2]
    run("transform a.cs classes/poses.csv -o aligned.mrcs", device=host_device)


def test_a_cut_file():
    write_cs("a.cs", BLOB)
    Path("a.cs").write_bytes(Path("a.cs").read_bytes()[:-9])
    fail("info a.cs", "a.cs", "truncated")


def test_real_files_agree_with_their_star_file(shared):
    for suffix in "cs", "star":
        shutil.copy(shared / f"data/real/cryosparc/empiar_10076_7.{suffix}", f"in.{suffix}")
    write_mrc("empiar_10076_7.mrc", noise(7, 320, 320))
    for suffix in "cs", "star":
        run(f"process in.{suffix} -o {suffix}.mrcs --ctf flip")
    assert np.corrcoef(read_mrc("cs.mrcs").ravel(), read_mrc("star.mrcs").ravel())[0, 1] > 0.999
