"""Runs the manual's commands and Python, and follows its links."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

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


def commands(page):
    found = re.findall(rf"^```sh\n((?s:.*?))^```|{COMMAND}", page.read_text(), re.MULTILINE)
    return [line for block, single in found for line in (block + single).splitlines()]


def pages_with(examples):
    return pytest.mark.parametrize(
        "page", filter(examples, PAGES), ids=lambda page: str(page.relative_to(ROOT))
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
        pytest.skip("the Python package is not installed; tests/package/wheel runs this")
    absent = [name for name in ("torch", "cupy") if not importlib.util.find_spec(name)]
    runnable = [block for block in blocks(page, "python") if not any(name in block for name in absent)]
    assert runnable
    execute(folder, sys.executable, "-c", "\n".join(runnable))


def test_the_program_of_the_readme_runs(folder):
    program = BINARY.with_name("readme_example")
    if not program.exists():
        pytest.skip("it is built with the tests")
    execute(folder, program)
    assert '"count":1,"nx":32,"ny":32' in execute(folder, "imgcache", "info", "map.mrc", "--json")


def test_the_program_of_jobs_runs(folder):
    program = BINARY.with_name("batch_example")
    if not program.exists():
        pytest.skip("it is built with the tests")
    assert "60 particles" in execute(folder, program)
    assert '"count":60,"nx":16,"ny":16' in execute(folder, "imgcache", "info", "centres.mrcs", "--json")


def test_the_program_of_tables_runs(folder):
    program = BINARY.with_name("tables_example")
    if not program.exists():
        pytest.skip("it is built with the tests")
    execute(folder, program)
    assert "_rlnOriginXAngst" in (folder / "out.star").read_text()


def test_each_cpp_block_is_compiled():
    """By CMakeLists.txt here, which takes the first of a page."""
    counts = {page.name: len(blocks(page, "cpp")) for page in PAGES if blocks(page, "cpp")}
    assert counts == {"README.md": 1, "batch.md": 1, "cache.md": 1, "opengl.md": 1, "tables.md": 1}


@pages_with(Path.exists)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles
            ], name
