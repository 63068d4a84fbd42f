"""Living in a Python process: progress, Ctrl-C, threads, exit and other libraries."""

import gc
import importlib.util
import re
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import imgcache
from imgcache import Stack, _libraries

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"

LONG_CALLS = {
    "align": lambda stack, progress: imgcache.align(stack, stack[:2], progress=progress),
    "average": lambda stack, progress: imgcache.average(
        stack, {"reference": 0, "alpha": 0, "tx": 0, "ty": 0}, progress=progress
    ),
    "ccf": lambda stack, progress: imgcache.ccf(stack, progress=progress),
    "ccf_matrix": lambda stack, progress: imgcache.ccf_matrix(stack, stack[:2], progress=progress),
    "ccf_peaks": lambda stack, progress: imgcache.ccf_peaks(stack, stack[:2], progress=progress),
    "classify": lambda stack, progress: imgcache.classify(stack, 2, iterations=2, progress=progress),
    "map_batches": lambda stack, progress: imgcache.map_batches(stack, imgcache.fft, progress=progress),
    "mask": lambda stack, progress: imgcache.mask(stack, progress=progress),
    "mean": lambda stack, progress: imgcache.mean(stack, progress=progress),
    "statistics": lambda stack, progress: imgcache.statistics(stack, progress=progress),
    "write_stack": lambda stack, progress: imgcache.write_stack(stack, "out.mrcs", progress=progress),
}


@pytest.fixture(autouse=True)
def _ctrl_c_raises():
    """A shell starts its background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("name", LONG_CALLS)
def test_progress_reaches_the_total_and_ctrl_c_stops(cache, pixels, name):
    stack = Stack(pixels[:, :, :24])
    with pytest.raises(KeyboardInterrupt):
        LONG_CALLS[name](stack, lambda done, total: signal.raise_signal(signal.SIGINT))
    assert not list(Path().iterdir())
    stack[0] = pixels[0, :, :24]  # no lock is left

    reports = []
    LONG_CALLS[name](stack, lambda *report: reports.append(report))
    assert reports == sorted(reports)
    assert reports[-1][0] == reports[-1][1] >= 10


def test_a_bar_shows_progress_only_on_request_or_on_a_terminal(pixels, capsys):
    imgcache.fft(pixels)
    assert capsys.readouterr().err == ""
    imgcache.fft(pixels, progress=True)
    assert re.search(r"fft: 100%.* 10/10 ", capsys.readouterr().err)


def test_another_thread_runs_during_a_call_and_can_interrupt_it(pixels):
    """The progress function is C, and Python does not switch threads, so only the call frees the GIL."""
    stack = Stack(pixels[:, :, :24])
    reports: dict[int, int] = {}
    finished = threading.Event()

    def interrupt():
        while not finished.wait(0.001):
            if reports:
                return signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    thread = threading.Thread(target=interrupt)
    thread.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            imgcache.classify(stack, 2, iterations=20_000, progress=reports.__setitem__)
    finally:
        sys.setswitchinterval(interval)
        finished.set()
        thread.join()
    assert max(reports) < max(reports.values())


@pytest.mark.parametrize(
    "call", [imgcache.fft, np.array, Stack, lambda stack: imgcache.write_stack(stack, "a.mrcs")]
)
def test_ctrl_c_ends_a_wait_for_another_threads_array(cache, pixels, call):
    stack = Stack(pixels)
    with ThreadPoolExecutor(1) as thread:
        held = [thread.submit(stack.modify_cpu).result()]
    timer = threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    gc.collect()  # with an array of an earlier test, this thread would not wait
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            timer.start()
            call(stack)
    finally:
        timer.cancel()
        timer.join()
    held.clear()
    stack[0] = pixels[1]  # no lock is left


def test_threads_share_a_cache(small_cache, pixels):
    stack = Stack(pixels)

    def work(position):
        assert_array_equal(stack[[position, 0]], pixels[[position, 0]])
        return np.array(imgcache.ifft(imgcache.fft(stack if position % 2 else pixels))[position])

    with ThreadPoolExecutor(4) as threads:
        assert_allclose(list(threads.map(work, list(range(10)) * 3)), np.tile(pixels, (3, 1, 1)), atol=1e-5)


def test_exit_is_quiet_with_arrays_alive_and_a_daemon_at_work(python):
    script = """
import imgcache, numpy, threading
imgcache.set_default_cache(imgcache.Cache("cpu"))
pixels = numpy.ones((4, 8, 8), "float32")
cycle = [numpy.from_dlpack(imgcache.Stack.view(pixels)), imgcache.ccf(pixels).modify_cpu()]
cycle.append(cycle)
started = threading.Event()
def work():
    while True:
        imgcache.column_sum(pixels)
        started.set()
threading.Thread(target=work, daemon=True).start()
started.wait()
"""
    assert python("-c", script).stderr == ""


@pytest.mark.parametrize("other", ["h5py", "torch"])
@pytest.mark.parametrize("ours_first", [True, False])
def test_either_import_order(python, simulated, other, ours_first):
    if not importlib.util.find_spec(other):
        pytest.skip(f"{other} is not installed")
    script = f"""
import {", ".join(["imgcache", other] if ours_first else [other, "imgcache"])}, h5py, numpy
references = imgcache.open_stack({str(simulated / "references.mrcs")!r})
with h5py.File("theirs.h5", "w") as file:
    file["images"] = numpy.asarray(references)[::-1]
imgcache.write_stack(imgcache.ccf("theirs.h5", normalise=True), "ours.h5:/maps")
with h5py.File("ours.h5") as file:
    assert numpy.allclose(file["maps"][:, 0, 0], 1, atol=1e-4)
assert list(imgcache.align("theirs.h5", references)["reference"]) == [3, 2, 1, 0]
if {other == "torch"}:
    images = torch.from_dlpack(references)
    assert torch.allclose(torch.fft.irfft2(torch.fft.rfft2(images)), images, atol=1e-3)
    ones = torch.ones(32, 32, device=images.device)
    assert torch.addmm(ones[0], ones, ones).eq(33).all() and (ones @ ones).eq(32).all()
"""
    python("-c", script)


def test_the_cuda_libraries_that_pip_installed_come_first(monkeypatch, tmp_path):
    wanted = ["cu13/lib/libcublasLt.so.13", "cu13/lib/libcufft.so.12"]
    paths = [tmp_path / "nvidia" / name for name in [*wanted, "cublas/lib/libcublasLt.so.12"]]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (tmp_path / "nvidia/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "nvidia", raising=False)
    loaded: list[str] = []
    monkeypatch.setattr("ctypes.CDLL", loaded.append)
    _libraries.load_cuda_of_pip(13)
    assert loaded == [str(path) for path in paths[:2]]


def test_the_training_example_learns_and_reads_its_file_once(python, simulated):
    if not importlib.util.find_spec("torch"):
        pytest.skip("torch is not installed")
    lines = python(EXAMPLES / "train_loop.py", simulated / "particles.star", 8).stdout.splitlines()
    losses, read = zip(*[(float(line.split()[3][:-1]), int(line.split()[4])) for line in lines], strict=True)
    assert losses[-1] < 0.9 * losses[0]
    assert read == (40 * 32 * 32 * 4,) * 8


def test_errors_show_control_characters_as_text():
    with pytest.raises(FileNotFoundError, match=r"gone\\x1b") as caught:
        imgcache.open_stack("gone\x1b.mrcs")
    assert caught.value.filename == "gone\x1b.mrcs"
