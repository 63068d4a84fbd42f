"""A dataset says what made it, and keeps those of its input's attributes that stay true."""

import shlex

import h5py
import numpy as np
import pytest
from support import noise, run, write_mrc

ALWAYS = {
    "sample": "Gold é",
    "exposure": np.float32(0.25),
    "max_temperature": 80,
    "cooled": True,
    "operator": np.bytes_("fixed"),
    "labels": ["a", "bb"],
    "stage": np.array((1.5, 2), [("x", ">f8"), ("n", "i2")]),
}
SOMETIMES = {"timestamps": np.arange(5.0), "PixelSize_nm": 0.5, "width": 16, "max": 3.0, "units": "counts"}


@pytest.fixture(autouse=True)
def _input(_in_fresh_folder):
    write_mrc("it's.mrc", noise(1, 16, 16))
    with h5py.File("a b.h5", "w") as file:
        file["frames"] = noise(5, 16, 16)
        file["frames"].attrs.update(ALWAYS | SOMETIMES | {"self": file.ref, "signal": 1})


def attributes(name):
    with h5py.File("a b.h5") as file:
        return dict(file[name].attrs)


def test_the_command_makes_the_result_again():
    run(
        "ccf --max-shift=3 -q --threads 1 --each --peaks {file}:/peaks -o {file}:/maps",
        "a*.h5:/f*",
        "it's.mrc",
    )
    for name in ("peaks", "maps"):
        found = attributes(name)
        assert found["imgcache.version"] in run("--version", device=None).stdout
        assert list(found["imgcache.inputs"]) == ["a b.h5:/frames", "it's.mrc"]
    assert found["imgcache.command"] == (
        r"imgcache ccf 'a b.h5:/frames' $'it\x27s.mrc' -o 'a b.h5:/maps'"
        " --peaks 'a b.h5:/peaks' --max-shift 3"
    )
    assert "sample" not in attributes("peaks")

    run("process --bin 2 --mean --invert", "a b.h5:/frames", "-o", "a b.h5:/mean")
    words = shlex.split(attributes("mean")["imgcache.command"])
    assert words[-4:] == ["--bin", "2", "--mean", "--invert"]
    run("", *words[1:])


@pytest.mark.parametrize(
    ("line", "part", "kept"),
    [
        ("convert", "", "timestamps PixelSize_nm width max units"),
        ("convert --images 1:", "", "PixelSize_nm width units"),
        ("convert", "[::-1, ::2, ::2]", "units"),
        ("process --normalise", "", "timestamps PixelSize_nm width"),
        ("process --bin 2", "", "timestamps"),
        ("process --mean", "", "PixelSize_nm width"),
    ],
)
def test_attributes_are_kept_while_they_are_true(line, part, kept):
    run(line, f"a b.h5:/frames{part}", "-o", "a b.h5:/result")
    found, given = attributes("result"), attributes("frames")
    assert found.keys() & given.keys() == ALWAYS.keys() | set(kept.split())
    for name in found.keys() & given.keys():
        assert repr(found[name]) == repr(given[name])
