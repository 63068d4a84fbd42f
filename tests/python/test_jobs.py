"""imgcache.jobs writes the command's bytes, and reports and stops as the rest of the package does."""

import os
import signal
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import imgcache
from imgcache import jobs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

STAR, REFERENCES, POSES = "in/particles.star", "in/references.mrcs", "in/truth.csv"


def chain(batch):
    return imgcache.mask(imgcache.normalise(imgcache.bin(imgcache.apply_ctf(batch, "flip"), 2)), diameter=12)


# The command's words, and the function's arguments and keywords.
SAME: list[tuple[str, list[Any], dict[str, Any]]] = [
    (
        f"align {STAR} {REFERENCES} -o p.star --diameter 280A --max-shift 3 --lowpass 30 --images 5:30",
        [STAR, REFERENCES, "p.star"],
        {"diameter": "280A", "max_shift": 3, "lowpass": 30, "images": range(5, 30)},
    ),
    (
        f"align {STAR} {REFERENCES} -o p.csv --averages a.mrcs --aligned b.mrcs --bin 2 --invert",
        [STAR, REFERENCES, Path("p.csv")],
        {"averages": "a.mrcs", "aligned": Path("b.mrcs"), "bin": 2, "invert": True},
    ),
    (
        f"align {STAR} {REFERENCES} -o p.json --no-mirror --top 2 --ctf none",
        [STAR, REFERENCES, "p.json"],
        {"mirror": False, "top": 2, "ctf": "none"},
    ),
    (
        f"classify {STAR} -k 2 -o . --iterations 2 --seed 3 --diameter 28 --rounds 2 --detail 40",
        [STAR, 2, "."],
        {"iterations": 2, "seed": 3, "diameter": 28, "rounds": 2, "detail": 40},
    ),
    (
        f"ccf {STAR} {REFERENCES} --peaks p.csv --matrix m.csv --max-shift 4 --phase",
        [STAR, REFERENCES],
        {"peaks": "p.csv", "matrix": "m.csv", "max_shift": 4, "phase": True},
    ),
    (
        f"ccf {STAR} -o m.hdf --centred --linear",
        [STAR],
        {"output": "m.hdf", "centred": True, "linear": True},
    ),
    (
        f"ccfx {STAR} {STAR} -o x.mrcs --rows 3:9 --no-sum",
        [STAR, STAR, "x.mrcs"],
        {"rows": range(3, 9), "sum": False},
    ),
    (f"footprint {STAR} -o f.mrcs --circular", [STAR, "f.mrcs"], {"circular": True}),
    (f"convert {STAR} {REFERENCES} -o c.mrcs --float16", [[STAR, REFERENCES], "c.mrcs"], {"float16": True}),
    (f"show {REFERENCES} -o s.png", [REFERENCES, "s.png"], {}),
    (f"select {POSES} -o s.csv --classes 1,3 --from 1", [POSES, "s.csv"], {"classes": [1, 3], "from_": 1}),
    (f"transform in/particles.mrcs {POSES} -o t.mrcs", ["in/particles.mrcs", POSES, "t.mrcs"], {}),
    (
        "simulate . --count 5 --box 16 --views 2 --snr 3 --seed 4",
        ["."],
        {"count": 5, "box": 16, "views": 2, "snr": 3, "seed": 4},
    ),
    (f"process {STAR} -o p.mrcs --ctf flip --bin 2 --normalise --mask 12", [STAR, "p.mrcs", chain], {}),
    (
        f"process {STAR} -o p.mrcs --pixel-size 3 --mean --invert",
        [STAR, "p.mrcs"],
        {"pixel_size": 3, "mean": True, "after_mean": lambda mean: -mean},
    ),
]


@pytest.fixture(autouse=True)
def _inputs(_fresh_folder_and_cache, simulated):
    Path("in").symlink_to(simulated)


def take_outputs():
    """Reads and removes them."""
    found = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    for path in found:
        path.unlink()
    return found


@pytest.mark.parametrize(("words", "arguments", "keywords"), SAME, ids=[each[0].split()[0] for each in SAME])
def test_the_bytes_are_the_commands(command, words, arguments, keywords):
    name = words.split()[0]
    takes_a_device = name not in ("select", "show")
    command(*words.split(), *["--device", "cpu"] * takes_a_device)
    expected = take_outputs()
    summary = getattr(jobs, name)(*arguments, **keywords, device="cpu")
    assert take_outputs() == expected
    assert expected
    assert summary.images > 0


def write_movie(path):
    """A specimen that moves by a pixel in each frame, and its camera's gain."""
    rng = np.random.default_rng(0)
    k = np.hypot(np.fft.rfftfreq(256, 2), np.fft.fftfreq(256, 2)[:, None])
    ice = np.fft.irfft2(
        np.fft.rfft2(rng.normal(size=(256, 256))) * np.sin(np.pi * 0.0197 * 8000 * k**2 + 0.1)
    )
    gain = rng.lognormal(0, 0.1, ice.shape).astype("f4")
    frames = [(20 + 4 * np.roll(ice, step, 1) + rng.normal(size=ice.shape)) / gain for step in range(4)]
    imgcache.write_stack(np.array(frames, "f4"), path)
    return gain


def test_register_writes_the_commands_bytes(command):
    Path("raw").mkdir()
    write_movie("raw/a.mrcs")
    command(*"register raw/a.mrcs -o still.mrcs --reference 2 --crop --device cpu".split())
    command(*"register raw/a.mrcs --shifts shifts.csv --mean mean.mrc --device cpu".split())
    expected = take_outputs()
    jobs.register("raw/a.mrcs", "still.mrcs", reference=2, crop=True, device="cpu")
    jobs.register("raw/a.mrcs", shifts="shifts.csv", mean=Path("mean.mrc"), device="cpu")
    assert take_outputs() == expected


def test_motion_and_ctf_write_the_commands_bytes(command):
    Path("raw").mkdir()
    imgcache.write_stack(1 / write_movie("raw/a.mrcs")[::-1], "raw/gain.mrc")
    Path("raw/defects.txt").write_text("3 4 2 2\n")

    def take():
        return {path: data for path, data in take_outputs().items() if not path.name.startswith(".")}

    command(
        *"motion raw/a.mrcs -o . --total-dose 6 --pre-exposure 1 --gain raw/gain.mrc --gain-rot 0"
        " --gain-flip 1 --gain-mode divide --defects raw/defects.txt --no-local --unweighted --spectra"
        " --pixel-size 2 --voltage 300 --cs 0.01 --amplitude-contrast 0.09 --device cpu".split()
    )
    command(*"ctf corrected_micrographs.star -o ctf.star --min-defocus 4000 --device cpu".split())
    expected = take()
    results: list[jobs.InputResult] = []
    summary = jobs.motion(
        "raw/a.mrcs", ".", total_dose=6, pre_exposure=1, gain=Path("raw/gain.mrc"), gain_rot=0, gain_flip=1,
        gain_mode="divide", defects="raw/defects.txt", local=False, unweighted=True, spectra=True,
        pixel_size=2, voltage=300, cs=0.01, amplitude_contrast=0.09, device="cpu", on_input=results.append,
    )  # fmt: skip
    jobs.ctf("corrected_micrographs.star", "ctf.star", min_defocus=4000, device="cpu")
    assert imgcache.read_table("ctf.star")["rlnDefocusU"] == pytest.approx([8000], abs=200)
    assert take() == expected
    assert (summary.images, [result["status"] for result in results]) == (1, ["ok"])
    assert any("total dose 6 " in line for line in summary.messages)

    with pytest.raises(imgcache.Error, match=r"1 of 2 movies failed: absent\.mrc"):
        jobs.motion(["absent.mrc", "raw/a.mrcs"], "out", dose=1, bin=2, pixel_size=2, device="cpu")
    assert imgcache.info("out/a.mrc").pixel_size == 4


def test_the_summary_progress_and_warnings(cache, pixels):
    pixels[3] = 0
    imgcache.write_stack(pixels, "stack.mrcs")
    reports = []
    with pytest.warns(UserWarning, match="1 blank") as caught:
        summary = jobs.ccf(
            "stack.mrcs",
            "stack.mrcs",
            peaks="p.csv",
            device=cache.device,
            gpu_memory="64M",
            stats="stats.json",
            progress=lambda *report: reports.append(report),
        )
    assert {each.filename for each in caught} == {__file__}
    assert (summary.images, summary.resumed) == (10, 0)
    assert summary.failures == {"blank": 1, "not_finite": 0, "unreadable": 0}
    assert summary.counters["bytes_read"] >= pixels.nbytes
    assert summary.messages[0].startswith(f"device: {cache.device}")
    assert reports == sorted(reports)
    assert reports[-1] == (10, 10)
    assert "hits" in Path("stats.json").read_text()


def test_ctrl_c_stops_a_job_that_then_resumes():
    def classify(folder, **common):
        return jobs.classify(STAR, 2, folder, iterations=6, device="cpu", **common)

    def interrupt(done, total):
        if Path("stopped/classify.checkpoint").exists() and done > total / 2:
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            classify("stopped", progress=interrupt)
    finally:
        signal.signal(signal.SIGINT, before)
    assert not Path("stopped/poses.csv").exists()
    assert any("resuming at iteration" in line for line in classify("stopped", resume=True).messages)
    classify("whole")
    for name in "poses.csv", "classes.mrcs":
        assert Path("stopped", name).read_bytes() == Path("whole", name).read_bytes()


def test_each_calls_a_function_for_each_dataset(cache, pixels):
    for scan in (1, 2, 3):
        imgcache.write_stack(scan * pixels, f"a.h5:/scan{scan}/frames")

    def measure(images, name):
        if "scan2" in name:
            raise ValueError("no good")
        return images * 2, {"peak": np.asarray(images).max((1, 2))}

    def statuses(**keywords):
        results: list[jobs.InputResult] = []
        with (
            pytest.warns(UserWarning, match="ValueError: no good"),
            pytest.raises(imgcache.Error, match="1 of 3"),
        ):
            jobs.each(
                "a.h5:/*/frames", ["{file}:{group}/twice", "{file}:{group}/peaks"], measure,
                device=cache.device, update=True, on_input=results.append, **keywords,
            )  # fmt: skip
        return [result["status"] for result in results]

    assert statuses(settings="twice") == ["ok", "failed", "ok"]
    assert statuses(settings="twice") == ["skipped", "failed", "skipped"]
    assert statuses(settings="other") == ["ok", "failed", "ok"]
    assert_allclose(imgcache.open_stack("a.h5:/scan3/twice"), 6 * pixels, rtol=1e-6)
    assert_allclose(imgcache.read_table("a.h5:/scan3/peaks")["peak"], 3 * pixels.max((1, 2)), rtol=1e-6)
    with pytest.raises(imgcache.Error, match="needs settings"):
        jobs.each("a.h5:/*/frames", "{stem}.mrcs", measure, update=True)


def test_a_function_runs_on_each_devices_thread(pixels):
    imgcache.write_stack(pixels, "stack.mrcs")
    weights, threads = imgcache.Image(pixels[0]), set()

    def weigh(batch):
        threads.add(threading.get_ident())
        return np.asarray(batch * weights.clone(batch.cache)) + batch.indices[:, None, None].astype("f4")

    jobs.process("stack.mrcs", "out.mrcs", weigh, device="simulated,simulated")
    assert_allclose(
        imgcache.open_stack("out.mrcs"), pixels * pixels[0] + np.arange(10)[:, None, None], atol=1e-5
    )
    assert len(threads) == 2


@pytest.mark.parametrize("device", ["cpu", "simulated,simulated"])
def test_a_functions_exception_reaches_the_caller_and_leaves_no_file(device):
    def fail(batch):
        if 39 in batch.indices:
            raise KeyError("mine")
        return batch

    with pytest.raises(KeyError, match="mine"):
        jobs.process(STAR, "out.mrcs", fail, device=device)
    with pytest.raises(TypeError, match="must return images"):
        jobs.process(STAR, "out.mrcs", lambda batch: None, device=device)  # type: ignore[arg-type, return-value]
    assert os.listdir() == ["in"]


def test_a_batch_that_outlives_its_job_is_refused():
    kept = []

    def keep(batch):
        kept.append(batch)
        return batch

    jobs.process(REFERENCES, "out.mrcs", keep, device="cpu")
    with pytest.raises(imgcache.InvalidArgument, match="only within its function"):
        np.array(kept[0])
    assert_array_equal(imgcache.open_stack("out.mrcs"), imgcache.open_stack(REFERENCES))


def test_wrong_usage():
    with pytest.raises(TypeError, match="devise"):
        jobs.convert(STAR, "out.mrcs", devise="cpu")  # type: ignore[call-arg]
    for call, words in [
        (lambda: jobs.ccf(STAR, REFERENCES), "--peaks"),
        (lambda: jobs.align(STAR, REFERENCES, "p.csv", diameter="wide"), "diameter cannot be 'wide'"),
        (lambda: jobs.convert(STAR, "out.mrcs", images=slice(0, 9, 2)), "no step"),
        (lambda: jobs.select(POSES, "out.csv", classes=[]), "classes is empty"),
    ]:
        with pytest.raises(imgcache.InvalidArgument, match=words):
            call()
    with pytest.raises(FileNotFoundError):
        jobs.convert("absent.mrcs", "out.mrcs")


def test_each_input_goes_to_the_callback(tmp_path):
    for name in "ac":
        imgcache.write_stack(np.ones((2, 4, 4), np.float32), tmp_path / f"{name}.mrc")
    results: list[imgcache.jobs.InputResult] = []
    keywords: imgcache.jobs.RunOptions = {"each": True, "on_input": results.append, "device": "cpu"}
    assert imgcache.jobs.convert(tmp_path / "*.mrc", "{file}.tif", **keywords).images == 4
    assert [result["outputs"] for result in results] == [[f"{tmp_path}/{name}.mrc.tif"] for name in "ac"]

    (tmp_path / "b.mrc").write_text("damaged")
    with pytest.raises(imgcache.Error, match="1 of 3 inputs failed"), pytest.warns(match="b.mrc"):
        imgcache.jobs.convert(tmp_path / "*.mrc", "{file}.tif", **keywords)
    assert [result["status"] for result in results[2:]] == ["ok", "failed", "ok"]
