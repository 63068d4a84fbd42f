"""The page that --report writes."""

import base64
import html
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from browser import open_browser
from pictures import decode_png, likeness
from support import (
    command,
    fail,
    folder_contents,
    offsets,
    read_json,
    read_mrc,
    read_table,
    run,
    write_eman,
    write_mrc,
)
from test_sharing import run_ranks

ALIGN = "align particles.mrcs references.mrcs -o poses.csv"
CLASSIFY = "classify particles.mrcs -k 3 --iterations 4 -o ."
RESULTS = ["classes", "best", "worst", "scores", "angles", "shifts", "convergence"]
REPORT = Path("report.html")


@pytest.fixture(autouse=True)
def _particles(_in_fresh_folder):
    run("simulate . --count 90 --box 32 --views 3 --snr 2 --max-shift 3")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium")
    if not program or str(Path(program).resolve()).endswith("/snap"):
        pytest.skip("there is no chromium, other than a snap, which cannot read the tests' folders")
    with open_browser(program, tmp_path_factory.mktemp("browser")) as opened:
        yield opened


def report(line, device="cpu"):
    run(f"{line} --report {REPORT}", device=device)
    return sections()


def sections():
    page = REPORT.read_text()
    found = dict(re.findall(r'<section id="(\w+)">(.*?)</section>', page, re.DOTALL))
    return found | {"warnings": html.unescape("\n".join(re.findall(r'"warning">(.*?)<', page)))}


def images(section):
    found = re.findall(r'alt="(.*?)".*?base64,(.*?)"', section)
    return {name: decode_png(base64.b64decode(data))[::-1, :, 0] for name, data in found}


def captions(section):
    return [(int(number), text) for number, text in re.findall(r"<b>(\d+)</b> <span>(.*?)<", section)]


def bars(section):
    return [int(count) for count in re.findall(r": (\d+)</title></rect>", section)]


def dots(section):
    return np.array(re.findall(r"<title>(\d+): (\S+)</title></circle>", section), float)


def assert_describes(page, poses):
    good = {name: np.array(cells)[np.array(poses["status"]) == "ok"] for name, cells in poses.items()}
    for number, text in captions(page["classes"]):
        assert text.split(",")[0] == f"n={(good['reference'] == number).sum()}"
    ranked = good["image"][np.argsort(good["score"])]
    assert [number for number, _ in captions(page["worst"])] == list(ranked[:12])
    assert [number for number, _ in captions(page["best"])] == list(ranked[::-1][:12])
    assert bars(page["scores"]) == list(np.histogram(good["score"], 40)[0])
    assert bars(page["angles"]) == list(np.histogram(good["alpha"], 36, (0, 360))[0])
    shifts = [np.clip(part, -4, 4) for part in (offsets(good).real, offsets(good).imag)]
    assert bars(page["shifts"]) == [n for part in shifts for n in np.histogram(part, 33, (-4, 4))[0]]
    assert f"Mean score</dt><dd>{good['score'].mean():.3f}<" in page["summary"]


def test_align(device):
    page = report(f"{ALIGN} --averages m.mrcs --aligned moved.mrcs --stats s.json", device)
    poses = read_table("poses.csv")
    assert_describes(page, poses)
    assert page["warnings"] == ""
    shown = images(page["classes"] + page["best"])
    for name, path in [("reference", "references.mrcs"), ("average", "m.mrcs")]:
        assert all(likeness(shown[f"{name} {n}"], image) > 0.999 for n, image in enumerate(read_mrc(path)))
    best = poses["score"].argmax()
    assert likeness(shown[f"particle {best}"], read_mrc("moved.mrcs")[best]) > 0.95
    stretches = poses["score"].reshape(45, 2).mean(axis=1)
    running = stretches.cumsum() / np.arange(1, 46)
    assert dots(page["convergence"])[:, 1] == pytest.approx([*running, *stretches], abs=1e-4)

    stats = read_json("s.json")
    assert f"({stats['hits']} of {stats['hits'] + stats['misses']})" in page["cache"]
    *phases, total = map(float, re.findall(r">([\d.]+) s", page["time"] + page["summary"]))
    assert len(phases) >= 5
    assert sum(phases) == pytest.approx(total, abs=0.05)


def test_classify(fast_device):
    page = report(CLASSIFY, fast_device)
    poses = read_table("poses.csv")
    assert_describes(page, poses)
    shown = images(page["classes"])
    assert all(likeness(shown[f"average {n}"], a) > 0.999 for n, a in enumerate(read_mrc("classes.mrcs")))
    classes = read_table("classes.csv")
    order = [number for number, _ in captions(page["classes"])]
    assert sorted(order) == [0, 1, 2]
    assert list(classes["quality"][order]) == sorted(classes["quality"], reverse=True)
    assert [bool(mark) for mark in re.findall(r"<figure(.*?)>", page["classes"])] == list(
        classes["good"][order]
    )
    steps = dots(page["convergence"])
    assert list(steps[:, 0]) == [1, 2, 3, 4, 2, 3, 4]
    assert steps[3, 1] == pytest.approx(poses["score"].mean(), abs=1e-4)
    changed = steps[4:, 1] * 0.9
    assert changed == pytest.approx(changed.round(), abs=1e-3)
    assert 0 < changed[0] < 90


@pytest.mark.parametrize("line", [ALIGN, CLASSIFY])
def test_a_report_changes_no_result(line):
    run(line)
    without = folder_contents()
    report(line)
    REPORT.unlink()
    assert folder_contents() == without


@pytest.mark.parametrize("line", [ALIGN, ALIGN + " --method footprint", ALIGN + " --bin 2", CLASSIFY])
def test_shifts_that_pile_up_give_a_warning(line):
    warning = report(f"{line} --max-shift 1")["warnings"]
    found = offsets(read_table("poses.csv"))
    stopped = (np.maximum(abs(found.real), abs(found.imag)) > 0.99).sum()
    assert f"pile up at the limit: {stopped} of 90" in warning
    assert report(f"{line} --max-shift 0")["warnings"] == ""


def test_numbers_are_those_of_the_files():
    write_eman("gaps.hdf", read_mrc("references.mrcs"), [3, 7, 20])
    page = report("align particles.mrcs gaps.hdf -o poses.csv --images 30:80")
    assert [number for number, _ in captions(page["classes"])] == [3, 7, 20]
    assert_describes(page, read_table("poses.csv"))
    subset = images(page["best"])
    whole = images(report("align particles.mrcs gaps.hdf -o poses.csv --top 2")["best"])
    common = [name for name in subset if name in whole and name.startswith("particle")]
    assert common
    assert all(likeness(subset[name], whole[name]) > 0.999 for name in common)


@pytest.mark.parametrize("line", [ALIGN, CLASSIFY])
def test_skipped_and_blank_particles_are_told(line):
    Path("cut.mrcs").write_bytes(Path("particles.mrcs").read_bytes()[:1030])
    write_mrc("blank.mrcs", np.zeros((2, 32, 32)), 10)
    page = report(line.replace("particles.mrcs", "cut.mrcs blank.mrcs particles.mrcs") + " --skip-bad")
    assert "cut.mrcs" in page["warnings"]
    assert "No result for 92 of 182 images: 2 blank, 90 unreadable" in page["warnings"]
    assert sum(bars(page["scores"])) == 90
    assert min(number for number, _ in captions(page["worst"])) >= 92


def test_one_particle_or_none_with_a_result():
    assert sum(bars(report(f"{ALIGN} --images :1")["scores"])) == 1
    assert not re.search(r"\b(nan|inf)\b", re.sub('base64,.*?"', "", REPORT.read_text()))
    write_mrc("particles.mrcs", np.zeros((2, 32, 32)), 10)
    assert "No result for 2 of 2" in report(ALIGN)["warnings"]


def test_of_many_classes_the_largest_are_shown():
    write_mrc("many.mrcs", np.concatenate([np.zeros((300, 32, 32)), read_mrc("references.mrcs")]), 10)
    classes = report("align particles.mrcs many.mrcs -o poses.csv")["classes"]
    assert "256 largest of 303" in classes
    assert [number for number, _ in captions(classes)] == [*range(253), 300, 301, 302]


@pytest.mark.parametrize("line", [ALIGN, CLASSIFY])
@pytest.mark.parametrize("way", ["devices", "ranks"])
def test_a_shared_job_reports_on_all_of_its_parts(line, way):
    alone = report(line)
    line += f" --report {REPORT} --stats s.json"
    if way == "devices":
        run(line, device="cpu,cpu")
    else:
        run_ranks(2, line)
    shared = sections()
    assert_describes(shared, read_table("poses.csv"))
    assert dots(shared["convergence"]) == pytest.approx(dots(alone["convergence"]), abs=2e-4)
    assert shared["command"].count("device: cpu") == 2
    assert f"({read_json('s.json')['hits']} of " in shared["cache"]


def test_a_report_may_be_asked_for_on_resuming_align():
    line = "align particles.mrcs particles.mrcs references.mrcs -o poses.csv --threads 1"
    unbroken = report(line)
    run(f"{line} --stats /dev/full", status=1)
    os.truncate("poses.csv.checkpoint", Path("poses.csv.checkpoint").stat().st_size - 1)
    resumed = report(f"{line} --resume")
    assert "resuming after 128 of 180" in resumed["command"]
    assert all(resumed[name] == unbroken[name] for name in RESULTS)


def test_a_report_may_be_asked_for_on_resuming_classify():
    run("simulate . --count 2500 --box 12 --views 3")
    line = "classify particles.mrcs -k 2 --iterations 2 --max-shift 0 -o ."
    unbroken = report(line)
    # A table too long for its buffer fails at once, which saves the last iteration.
    Path("poses.csv").unlink()
    Path("poses.csv").symlink_to("/dev/full")
    run(line, status=1)
    Path("poses.csv").unlink()
    resumed = report(f"{line} --resume")
    assert all(resumed[name] == unbroken[name] for name in RESULTS[:-1])
    assert "resumed at iteration 2" in resumed["convergence"]
    assert dots(resumed["convergence"]).tolist() == dots(unbroken["convergence"])[1:2].tolist()


@pytest.mark.parametrize("line", [ALIGN, CLASSIFY])
def test_a_bad_target_fails_before_the_work(line):
    assert fail(f"{line} --report absent/r.html", "absent/r.html").stderr.count("\n") == 1
    fail(f"{line} --report particles.mrcs", ".html", status=2)
    fail(f"{line} --report r --stats r", "two outputs", status=2)


@pytest.mark.parametrize(("line", "pictures"), [(ALIGN, 54), (CLASSIFY, 51)])
@pytest.mark.parametrize("width", [400, 1200])
def test_a_browser_shows_all_and_fetches_nothing(line, pictures, width, browser):
    report(f"{line} --max-shift 1")
    browser.open(REPORT, width)
    assert browser.each("section", "e.id") == ["summary", *RESULTS, "time", "cache", "command"]
    assert browser.each("img", "e.naturalWidth == 32 && e.width > 60") == [True] * pictures
    assert set(browser.each("svg", "e.clientWidth > 250 && e.getBBox().height < 210")) == {True}
    assert "pile up" in browser.each(".warning")[0]
    assert browser.evaluate("document.documentElement.scrollWidth") <= width
    requests = [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")]
    assert [url for url in requests if not url.startswith("data:")] == [REPORT.resolve().as_uri()]
    assert browser.seen("Log.entryAdded") == []


@pytest.fixture(
    params=[
        ("<script>document.title=1<", "title><img src=x onerror=\"alert('&lt;')\"> {} $(id) \\ Å.mrcs"),
        ("<!--\n\x1b\u202e", os.fsdecode(b"pre>\xff\xc0\xaf\xed\xa0\x80\xe2.mrcs")),
    ]
)
def odd_words(request):
    """The arguments of a report on a file whose path looks like markup."""
    path = Path(*request.param)
    path.parent.mkdir()
    Path("particles.mrcs").rename(path)
    words = command("align", path, "references.mrcs", path, "references.mrcs", "-o", "p.csv", "--skip-bad")
    words += ["--images", ":3", "--report", str(REPORT)]
    subprocess.run(words, check=True, capture_output=True)
    return words[1:]


def words_of(line):
    script = line.replace("imgcache", "printf '%s\\0'", 1)
    return os.fsdecode(subprocess.check_output(["bash", "-c", script])).split("\0")[:-1]


def test_the_command_can_be_pasted(odd_words):
    assert words_of(html.unescape(re.findall("<pre>(.*?)</pre>", REPORT.read_text())[0])) == odd_words


def test_names_stay_text_in_a_browser(odd_words, browser):
    browser.open(REPORT)
    assert browser.each("script, [onerror], img:not([src^='data:']), h1 *, pre *, li *") == []
    assert words_of(browser.each("pre")[0]) == odd_words
    assert browser.each("h1") == [browser.evaluate("document.title")]
    name = browser.each("h1")[0].removeprefix("Alignment of ").removesuffix(" and 2 more")
    spelt = re.sub(rb"\\x(..)", lambda code: bytes.fromhex(code[1].decode()), name.encode())
    assert spelt == os.fsencode(odd_words[1])
