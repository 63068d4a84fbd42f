"""The options for EER movies."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import imgcache

eer = runpy.run_path(str(Path(__file__).parents[1] / "cli/eer_files.py"))
SHAPE = (20, 32)


def test_groups_and_upsamples(cache):
    rng = np.random.default_rng(0)
    frames = [eer["random_electrons"](rng, SHAPE, 0.1) for _ in range(5)]
    eer["write_eer"]("a.eer", SHAPE, frames, pixel_size=1.5)
    assert imgcache.info("a.eer").count == 5
    found = imgcache.info("a.eer", eer_grouping=2, eer_upsampling=2)
    assert (found.format, found.count, found.shape, found.pixel_size) == ("eer", 2, (40, 64), 0.75)
    with pytest.warns(UserWarning, match="the last 1 of its 5 frames"):
        movie = imgcache.open_stack("a.eer", cache=cache, eer_grouping=2, eer_upsampling=2)
    assert_array_equal(np.array(movie * 1.0), [eer["summed"](frames[n : n + 2], SHAPE, 2) for n in (0, 2)])
    with pytest.raises(ValueError, match="1, 2 or 4"):
        imgcache.open_stack("a.eer", eer_upsampling=3)
