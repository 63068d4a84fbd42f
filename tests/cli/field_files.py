"""Fields with a few objects at known places and angles, with their template and their map."""

from pathlib import Path

import numpy as np
from support import noise, write_mrc, write_star

BOX, PIXEL_SIZE = 32, 6
ATOMS = np.array([[-7, -3, 0], [-2, -3, 3], [3, -3, 0], [7, -2, -3], [-7, 2, -2], [-5, 6, 3], [2, 3, -5]])
PLACES = np.array([[30, 28], [92, 34], [38, 84], [108, 80]])
TURNS = np.array([0, 40, 160, -100])
VIEWS = [(20, 40, 10), (-100, 80, 130), (140, 120, -60), (60, 95, 75)]


def euler(rot, tilt, psi):
    """RELION's matrix, which takes the map's points to the image's."""

    def turn(degrees, axes):
        matrix, cos, sin = np.eye(3), np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        matrix[np.ix_(axes, axes)] = [[cos, sin], [-sin, cos]]
        return matrix

    return turn(psi, [0, 1]) @ turn(tilt, [2, 0]) @ turn(rot, [0, 1])


def density(shape, points):
    axes = np.ogrid[tuple(slice(n) for n in shape)][::-1]
    return sum(np.exp(-sum((a - p) ** 2 for a, p in zip(axes, point, strict=False)) / 6) for point in points)


def template():
    return density((BOX, BOX), ATOMS + BOX // 2)


def field(seed=0, shape=(112, 136), views=None):
    """Dark objects at PLACES."""
    views = views or [(0, 0, psi) for psi in TURNS]
    points = [ATOMS @ euler(*view)[:2].T + place for view, place in zip(views, PLACES, strict=True)]
    return (noise(*shape, seed=seed) - 3 * density(shape, np.concatenate(points))).astype("f4")


def write_inputs(names="ab", pixel_size=PIXEL_SIZE, views=None):
    write_mrc("t.mrcs", np.array([template()[::-1], template()]), pixel_size)
    write_mrc("map.mrc", density((BOX,) * 3, ATOMS + BOX // 2), pixel_size)
    with Path("map.mrc").open("r+b") as file:  # the marks of a volume
        for word, value in (9, np.int32(BOX)), (12, np.float32(BOX * pixel_size)), (22, np.int32(1)):
            file.seek(4 * word)
            file.write(value.tobytes())
    for seed, name in enumerate(names):
        write_mrc(f"{name}.mrc", field(seed, views=views)[None], pixel_size)


def write_list(names, defoci):
    optics = {"OpticsGroup": [3], "OpticsGroupName": ["first"], "MicrographPixelSize": [PIXEL_SIZE]}
    optics |= {"Voltage": [200], "SphericalAberration": [2], "AmplitudeContrast": [0.9]}
    rows = {"MicrographName": names, "OpticsGroup": [3] * len(names), "DefocusU": defoci}
    rows |= {"DefocusV": np.array(defoci) - 100, "DefocusAngle": [25] * len(names)}
    rows |= {"CtfMaxResolution": [4.5] * len(names), "AccumMotionTotal": [9] * len(names)}
    write_star("in.star", optics=optics, micrographs=rows)


if __name__ == "__main__":  # the manual's inputs
    write_inputs(["field"])
    write_list(["field.mrc"], [1000])
    for name, in_manual in (
        ("t.mrcs", "templates.mrcs"),
        ("map.mrc", "molecule.mrc"),
        ("in.star", "fields.star"),
    ):
        Path(name).rename(in_manual)
