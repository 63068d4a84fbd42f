"""What bench prints; not how fast anything is."""

import json
from pathlib import Path

from support import fail, run


def test_prints_a_line_for_each_workload(host_device):
    result = run("bench --box 16,18 --count 4 --stats stats.json", device=host_device)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    per_box = ["maps", "peaks", "footprints", "single", "align_footprint"]
    expected = [(name, box) for box in (16, 18) for name in per_box]
    expected += [(name, 0) for name in ("hit_few", "hit_many", "upload_pinned", "stream")]
    assert [(line["workload"], line["box"]) for line in lines] == expected
    assert all(list(line) == ["peer", "workload", "box", "rate", "unit"] for line in lines)
    assert json.loads(Path("stats.json").read_text())["hits"] > 0


def test_runs_the_chosen_workloads():
    result = run("bench --box 16 --count 2 --workload maps,hit_few")
    assert [json.loads(line)["workload"] for line in result.stdout.splitlines()] == ["maps", "hit_few"]
    fail("bench --workload nap", "nap", "maps", status=2)
