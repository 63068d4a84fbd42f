"""RELION itself reads what motion and ctf write, and agrees with it."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from movie_files import (
    OPTICS,
    PIXEL_SIZE,
    camera_gain,
    likeness,
    micrograph,
    movement,
    movie,
    path_of,
    read_trajectory,
    write_tiff,
)
from support import noise, read_mrc, read_star, run, write_mrc, write_star

pytestmark = pytest.mark.skipif(not shutil.which("relion_motion_refine"), reason="RELION is not installed")

OPTICS_GROUP = {
    "OpticsGroupName": ["group"],
    "OpticsGroup": [1],
    "Voltage": [300],
    "SphericalAberration": [2.7],
    "AmplitudeContrast": [0.1],
}


def relion(line):
    result = subprocess.run(f"relion_{line}".split(), capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr


def test_its_own_correction_agrees_on_a_tiff_with_a_turned_gain():
    shape = 192, 256
    gain = camera_gain(shape)
    write_tiff("a.tif", movie(shape, gain=gain)[:, ::-1])
    write_mrc("gain.mrc", np.rot90(gain[::-1])[None])
    optics = OPTICS_GROUP | {"MicrographOriginalPixelSize": [PIXEL_SIZE]}
    write_star("movies.star", optics=optics, movies={"MicrographMovieName": ["a.tif"], "OpticsGroup": [1]})
    said = run("motion movies.star -o ours --dose 1.5 --gain gain.mrc").stderr
    _, rotation, _, flip = said.partition("shows that it needs ")[2].split()[:4]
    relion(
        "run_motioncorr --i movies.star --o theirs/ --use_own --dose_weighting --dose_per_frame 1.5 "
        f"--gainref gain.mrc --gain_rot {rotation} --gain_flip {flip}"
    )
    ours, theirs = read_trajectory("ours/a.star"), read_trajectory("theirs/a.star")
    assert np.abs(movement(ours) - movement(theirs)).max() < 0.3
    assert np.array_equal(read_mrc(ours["MicrographGainName"]), read_mrc(theirs["MicrographGainName"]))
    assert likeness(read_mrc("ours/a.mrc"), read_mrc("theirs/a.mrc")[0]) > 0.98
    ours, theirs = (read_star(f"{each}/corrected_micrographs.star") for each in ("ours", "theirs"))
    for label in "AccumMotionTotal", "AccumMotionEarly", "AccumMotionLate":
        assert ours["micrographs"][label] == pytest.approx(theirs["micrographs"][label], abs=0.2)


def test_polishing_starts_from_our_trajectory():
    (ny, nx), frames, box = (512, 640), 8, 32

    def bend(x, y):
        return 3 * x + 2 * y + 1j * (2 * x - 3 * y + 3 * x * y)

    gain = camera_gain((ny, nx))
    rows, columns = np.indices((ny, nx))
    counts = movie((ny, nx), frames, gain=gain, bend=bend(columns / nx - 0.5, rows / ny - 0.5))
    write_mrc("a.mrc", counts, PIXEL_SIZE)
    write_mrc("gain.mrc", gain[None, ::-1])
    Path("defects.txt").write_text("# RELION cannot read this line\n5 5 2 2\n")
    run(f"motion a.mrc -o out --dose 1 --gain gain.mrc --defects defects.txt {OPTICS}")

    x, y = np.array([(110, 100), (530, 120), (320, 256), (130, 400), (520, 390)]).T
    particles = {"CoordinateX": x, "CoordinateY": y, "ImageName": [f"{n + 1}@p.mrcs" for n in range(len(x))]}
    alike = {
        "MicrographName": "out/a.mrc",
        "OpticsGroup": 1,
        "RandomSubset": 1,
        "DefocusU": 1e4,
        "DefocusV": 1e4,
    }
    alike |= dict.fromkeys("DefocusAngle AngleRot AngleTilt AnglePsi OriginXAngst OriginYAngst".split(), 0)
    particles |= {label: [value] * len(x) for label, value in alike.items()}
    optics = OPTICS_GROUP | {"ImagePixelSize": [PIXEL_SIZE], "ImageSize": [box], "ImageDimensionality": [2]}
    write_star("particles.star", optics=optics, particles=particles)
    write_mrc("half.mrc", noise(box, box, box), PIXEL_SIZE)
    shells = range(box // 2 + 1)
    write_star(
        "post.star", fsc={"SpectralIndex": shells, "FourierShellCorrelationCorrected": [0.9 for _ in shells]}
    )
    # With so wide a tolerance, it keeps the tracks that it starts from.
    relion(
        "motion_refine --i particles.star --f post.star --corr_mic out/corrected_micrographs.star "
        f"--o polish/ --m1 half.mrc --m2 half.mrc --angpix_ref {PIXEL_SIZE} --eps 1e30"
    )
    tracks = read_trajectory("polish/out/a_tracks.star")
    ours = read_trajectory("out/a.star")
    for number, place in enumerate(zip(x / nx - 0.5, y / ny - 0.5, strict=True)):
        found = tracks[str(number)] @ [1, 1j] / PIXEL_SIZE
        assert np.abs(found - movement(ours, *place)).max() < 0.01
        assert np.abs(found - path_of(frames) - bend(*place) * np.linspace(0, 1, frames)).max() < 0.3


def test_it_extracts_particles_with_our_ctf():
    write_mrc("a.mrc", micrograph(9000)[None], PIXEL_SIZE)
    run(f"ctf a.mrc -o ctf.star {OPTICS}")
    write_star("a_pick.star", picks={"CoordinateX": [100], "CoordinateY": [200]})
    relion(
        "preprocess --i ctf.star --coord_dir ./ --coord_suffix _pick.star --part_star p.star "
        "--part_dir Extract/ --extract --extract_size 32"
    )
    found = read_star("p.star")
    assert found["particles"]["DefocusU"] == read_star("ctf.star")["micrographs"]["DefocusU"]
    assert (found["optics"]["ImagePixelSize"], found["optics"]["Voltage"]) == (PIXEL_SIZE, 300)
