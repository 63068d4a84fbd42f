import functools
import os

import pytest

pytest.register_assert_rewrite("support")

from support import SHARED, run  # noqa: E402


@functools.cache
def reason_for_no_gpu():
    lines = run("devices").stdout.splitlines()
    return None if lines[-1].startswith("simulated") else lines[-1]


def require(device):
    if device == "cuda" and (reason := reason_for_no_gpu()):
        if os.environ.get("IMGCACHE_REQUIRE_GPU") == "1":
            pytest.fail(reason)
        pytest.skip(reason)
    return device


@pytest.fixture(params=["cpu", "simulated", "cuda"])
def device(request):
    return require(request.param)


@pytest.fixture(params=["cpu", "simulated"])
def host_device(request):
    """For the command's own logic, which is not worth a second of CUDA start-up."""
    return request.param


@pytest.fixture(params=["cpu", "cuda"])
def fast_device(request):
    """For work that would take long on the simulated device."""
    return require(request.param)


@pytest.fixture(autouse=True)
def _in_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip(f"no outside data at {SHARED}")
    return SHARED
