"""Runs the manual's commands, C++ and Python, follows its links, and checks its C++ reference."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("IMGCACHE_BIN") or shutil.which("imgcache") or ROOT / "build/bin/imgcache")
PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]
# An indented line that is a command, but not a synopsis with its FILE or [--flag].
COMMAND = r"^    (?:\$ )?((?:mpirun .*)?imgcache (?!\w+ [A-Z]{2}|.*\[).*)"
INPUTS = """
imgcache simulate . --count 60 --box 32 --views 10
imgcache align particles.mrcs references.mrcs -o particles.star
cp particles.star run_data.star
cp references.mrcs classes.mrcs
cp particles.mrcs denoised.mrcs
mkdir Extract
cp particles.mrcs Extract/first.mrcs
for copy in particles.hdf more.hdf data.h5:/particles; do imgcache convert particles.mrcs $copy; done
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def tour():
    """test_tour.py runs it."""
    return blocks(ROOT / "README.md", "sh")[0]


def commands(page):
    found = re.findall(rf"^```sh\n((?s:.*?))^```|{COMMAND}", page.read_text(), re.MULTILINE)
    return [line for block, single in found if block != tour() for line in (block + single).splitlines()]


def pages_with(examples):
    return pytest.mark.parametrize(
        "page", list(filter(examples, PAGES)), ids=lambda page: str(page.relative_to(ROOT))
    )


def execute(folder, *words):
    environment = os.environ | {"PATH": f"{BINARY.resolve().parent}:{os.environ['PATH']}"}
    result = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    execute(folder, "bash", "-ec", INPUTS)
    shutil.copytree(ROOT / "data", folder / "data")
    with h5py.File(folder / "run.h5", "w") as file:
        file["data"] = np.random.default_rng(1).poisson(9, (4, 3, 360, 360)).astype("u2")
    execute(folder, "imgcache", "convert", "run.h5", "--axes", "tcyx", "-o", "cells.tif")
    execute(folder, sys.executable, "-B", ROOT / "tests/cli/movie_files.py")
    execute(folder, sys.executable, "-B", ROOT / "tests/cli/field_files.py")
    return folder


@pytest.fixture
def folder(inputs, tmp_path):
    return shutil.copytree(inputs, tmp_path / "example")


@pages_with(commands)
def test_commands_run(page, folder):
    has_gpu = execute(folder, "imgcache", "devices").startswith("cuda")
    script = []
    for line in commands(page):
        if line.startswith("mpirun") or ("--device cuda" in line and not has_gpu):
            name, *words = line.partition("imgcache ")[2].split()
            help_text = execute(folder, "imgcache", name, "--help")
            assert all(word in help_text for word in words if word.startswith("-")), line
        else:
            script.append(line)
    execute(folder, "bash", "-exc", "\n".join(script))


@pages_with(lambda page: blocks(page, "bash"))
def test_other_scripts_parse(page, tmp_path):
    for script in blocks(page, "bash"):
        execute(tmp_path, "bash", "-nc", script)


@pages_with(lambda page: blocks(page, "python"))
def test_python_runs(page, folder):
    if not importlib.util.find_spec("imgcache"):
        pytest.skip("the Python package is neither installed nor built with IMGCACHE_PYTHON")
    absent = [name for name in ("torch", "cupy") if not importlib.util.find_spec(name)]
    runnable = [block for block in blocks(page, "python") if not any(name in block for name in absent)]
    assert runnable
    execute(folder, sys.executable, "-c", "\n".join(runnable))


def run_program(folder, name):
    program = BINARY.with_name(f"{name}_example")
    if not program.exists():
        pytest.skip("it is built with the tests")
    return execute(folder, program)


@pytest.mark.parametrize(
    ("name", "printed", "output", "count", "box"),
    [
        ("readme", "", "map.mrc", 1, 32),
        ("batch", "60 particles", "centres.mrcs", 60, 16),
        ("cpp", "60 particles", "aligned.mrcs", 60, 32),
        ("operations", "", "average.mrc", 1, 16),
    ],
)
def test_programs_write_their_images(name, printed, output, count, box, folder):
    assert printed in run_program(folder, name)
    assert f'"count":{count},"nx":{box},"ny":{box}' in execute(folder, "imgcache", "info", output, "--json")


def test_the_program_of_tables_runs(folder):
    run_program(folder, "tables")
    assert "_rlnOriginXAngst" in (folder / "out.star").read_text()


def test_each_cpp_block_is_compiled():
    """By CMakeLists.txt here, which names the pages."""
    pages = {page.stem for page in PAGES if blocks(page, "cpp")}
    assert pages == {"README", "batch", "cache", "contributing", "cpp", "opengl", "operations", "tables"}


def test_the_reference_names_exactly_the_public_headers():
    public = {
        str(header.relative_to(folder))
        for folder in ROOT.glob("*/include/imgcache")
        for header in folder.rglob("*.hpp")
    }
    named = re.findall(r"`(?:<imgcache/)?([\w/]+\.hpp)>?`", (ROOT / "docs/cpp.md").read_text())
    assert "imgcache.hpp" in public
    assert set(named) == public


@pages_with(Path.exists)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`|\n     [^\n]*", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles
            ], name
