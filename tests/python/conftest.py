import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import imgcache

STAR_HEAD = """data_optics
loop_
_rlnOpticsGroup
_rlnImagePixelSize
_rlnVoltage
_rlnSphericalAberration
_rlnAmplitudeContrast
1 10.0 300 2.7 0.1

data_particles
loop_
_rlnImageName
_rlnDefocusU
_rlnDefocusV
_rlnDefocusAngle
_rlnOpticsGroup
"""


@pytest.fixture(scope="session")
def lacking():
    """Skips a test for the GPU, unless the machine is meant to run it."""
    return pytest.fail if os.environ.get("IMGCACHE_REQUIRE_GPU") == "1" else pytest.skip


@pytest.fixture(autouse=True)
def _fresh_folder_and_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    imgcache.set_default_cache(imgcache.Cache("cpu"))
    yield
    imgcache.set_default_cache(None)


@pytest.fixture(params=["cpu", "simulated", "cuda"])
def cache(request, lacking):
    """It is the default one too."""
    try:
        made = imgcache.Cache(request.param, gpu_memory="1G")
    except imgcache.DeviceUnavailable as error:
        lacking(str(error))
    imgcache.set_default_cache(made)
    return made


@pytest.fixture
def small_cache(cache):
    """Its stacks of `pixels` have chunks of four images."""
    cache.gpu_memory = 80 * 4 * 24 * 32 * 4
    return cache


@pytest.fixture
def pixels():
    return np.random.default_rng(1).standard_normal((10, 24, 32), np.float32)


@pytest.fixture(scope="session")
def program():
    found = os.environ.get("IMGCACHE_BIN") or shutil.which("imgcache", path=Path(sys.executable).parent)
    return Path(found or "build/bin/imgcache").resolve()


@pytest.fixture(scope="session")
def command(program):
    return lambda *words: subprocess.run(
        [program, *map(str, words)], check=True, stdout=subprocess.PIPE
    ).stdout


@pytest.fixture(scope="session")
def simulated(command, tmp_path_factory):
    """A folder with particles.star, whose particles have CTFs, and references.mrcs."""
    folder = tmp_path_factory.mktemp("simulated")
    command("simulate", folder, "--count", 40, "--box", 32, "--views", 4)
    rows = [f"{i + 1}@{folder}/particles.mrcs {9000 + 200 * i} {9500 + 200 * i} {4 * i} 1" for i in range(40)]
    (folder / "particles.star").write_text(STAR_HEAD + "\n".join(rows) + "\n")
    return folder


@pytest.fixture(scope="session")
def python():
    """Runs a script in a new interpreter that finds the same package, and gives what it printed."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(str(Path(folder).resolve()) for folder in sys.path if folder)
    }

    def run(*words):
        result = subprocess.run(
            [sys.executable, *map(str, words)], env=environment, capture_output=True, text=True, timeout=300
        )
        assert result.returncode == 0, result.stderr
        return result

    return run
