"""Finds objects in large images, and cuts boxes at them. docs/picking.md describes the methods."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._boxes import Contrast, Length, lengths
from ._columns import Columns
from ._errors import InvalidArgument, warn
from ._image import Image
from ._operands import Images, only_image, take
from ._pixels import working_on
from ._progress import Progress, meter
from ._results import Rows, read_rows, to_rows
from ._stack import Stack


class Matches(NamedTuple):
    """What match() finds.

    Attributes:
        picks: image, x, y, reference, alpha and score, with the best of each image first. A 3D map adds rot,
            tilt, psi, peak and defocus.
        contrast: Whether the objects are "dark" or "bright".
        threshold: The least score that was kept.
        maps: If they were asked for: each pixel's best score, an image for each that was searched.
    """

    picks: Rows
    contrast: Contrast
    threshold: float
    maps: Stack | None


class BestMatches(NamedTuple):
    """What best_matches() gives. Each pixel is about the templates when they are centred on it.

    Attributes:
        best: The highest correlation.
        which: The position of the template that has it.
        mean: Of the correlations with all templates, if it was asked for.
        deviation: Their standard deviation, likewise.
    """

    best: Image
    which: Image
    mean: Image | None
    deviation: Image | None


def _in_pixels(name: str, length: Length | None, images: Stack) -> float | None:
    pixels, angstroms = lengths(name, length).values()
    if angstroms is None:
        return pixels
    pixel_size = images._native.at(0).pixel_size()
    if pixel_size is None:
        raise InvalidArgument(f"{name} is in angstroms, but the images have no pixel size")
    return angstroms / pixel_size


def _pick_table(buffer: bytearray, images: Stack, templates: Stack | None, of_map: bool) -> Rows:
    columns = read_rows(buffer, "image x y reference alpha score rot tilt psi peak defocus")
    if not of_map:
        columns = dict(list(columns.items())[:6])
    columns["image"] = images._indices_at(columns["image"].astype(np.int64))
    columns["reference"] = columns["reference"].astype(np.int64)
    if templates is not None and not of_map:
        columns["reference"] = templates._indices_at(columns["reference"])
    if images._origin and (tiff_rows := images._origin.tiff_rows(columns["image"])) is not None:
        columns["tiff_rows"] = tiff_rows
    return to_rows(columns)


def match(
    images: Images,
    templates: Images | None = None,
    *,
    diameter: Length | None = None,
    method: Literal["likelihood", "ncc"] = "likelihood",
    contrast: Contrast | None = None,
    rotate: bool = True,
    step: float | None = None,
    in_plane_step: float | None = None,
    threshold: float | None = None,
    min_distance: Length | None = None,
    maps: bool = False,
    symmetry: str = "C1",
    defocus_range: float = 0,
    exact: bool = False,
    progress: Progress = None,
) -> Matches:
    """Finds templates, blobs or a 3D map in each image. A CTF in an image's header is used.

    For RELION's STAR file of micrographs, or for images of several shapes, use jobs.match().

    Args:
        templates: 2D images with bright objects, of any pixel size. One volume, such as Image(array), is
            searched at all orientations. None finds blobs of the diameter.
        diameter: Of the objects, in pixels, or in angstroms as "180A". Default: as the templates show.
        method: "ncc" is plain local normalised correlation.
        contrast: Of the objects in the images. Default: as those show.
        rotate: False tries 2D templates only as they lie.
        step: Degrees between angles. Default: as the templates' detail, or for a map the pixel size, needs.
        in_plane_step: With a map, the degrees between angles in the plane, if that is to differ.
        threshold: The least score to keep. Default: chosen from the images.
        min_distance: Between two picks, as `diameter` is given.
        maps: Also gives each pixel's best score.
        symmetry: Of a map, as for even_directions().
        defocus_range: With a map, also searches so many angstroms to either side of the image's defocus.
        exact: With a map, scores every orientation in full, which is slower.
    """
    operands, _ = take(images) if templates is None else take(images, templates)
    stack, given = operands[0], None if templates is None else operands[1]
    if len(stack) == 0:
        raise InvalidArgument("match needs an image")
    of_map = given is not None and given._native.shape()[2] > 1
    if of_map and (method != "likelihood" or not rotate):
        raise InvalidArgument("method and rotate are for 2D templates, not for a 3D map")
    if not of_map and (symmetry != "C1" or defocus_range != 0 or exact or in_plane_step is not None):
        raise InvalidArgument(
            "symmetry, defocus_range, exact and in_plane_step need a 3D map, such as Image(array)"
        )
    options: dict[str, object] = {
        "diameter": _in_pixels("diameter", diameter, stack) or 0,
        "min_distance": _in_pixels("min_distance", min_distance, stack),
        "in_plane_step": in_plane_step,
    }
    options |= {"method": method, "contrast": contrast, "rotate": rotate, "step": step, "maps": maps}
    options |= {"threshold": threshold, "symmetry": symmetry, "defocus_range": defocus_range, "exact": exact}
    with working_on(*operands) as context, meter("match", progress) as report:
        if given is not None and of_map:
            found = _core.match_map(context, stack._native, only_image("the map", given), report, **options)
        else:
            natives = [each._native for each in operands[1:]]
            found = _core.match(context, stack._native, natives, report, **options)
        rows, shown, least, scores, notes = found
        joined = _core.concatenate(context, [each.as_stack() for each in scores]) if maps else None
    warn(notes)
    return Matches(
        _pick_table(rows, stack, given, of_map),
        shown,
        least,
        None if joined is None else Stack._of(joined, stack.cache)._numbered_from(stack, stack.indices),
    )


def best_matches(image: Images, templates: Images, *, moments: bool = False) -> BestMatches:
    """Correlates a large image with each of many smaller templates, and keeps no map but the best.

    As in ccf(), nothing is normalised, and the image wraps at its edges.

    Args:
        moments: Also gives the mean and the standard deviation over the templates.
    """
    (large, small), _ = take(image, templates)
    with working_on(large, small) as context:
        best, which, *more = _core.best_matches(
            context, only_image("the image", large), small._native, bool(moments)
        )
    mean, deviation = (None if each is None else Image._of(each, large.cache) for each in more)
    return BestMatches(Image._of(best, large.cache), Image._of(which, large.cache), mean, deviation)


def _positions_of(columns: Columns, images: Stack, count: int, single: bool) -> NDArray[np.int64]:
    """Of each pick's image."""
    numbers = columns.get("image")
    if numbers is None and len(images) != 1:
        raise InvalidArgument("picks in several images need the column image")
    if numbers is None or (single and len(np.unique(numbers)) == 1):  # an Image has no number
        return np.zeros(count, np.int64)
    positions = {number: position for position, number in enumerate(images.indices.tolist())}
    try:
        return np.array([positions[number] for number in np.broadcast_to(numbers, count).tolist()], np.int64)
    except KeyError as error:
        raise InvalidArgument(f"there are picks in image {error}, which is not among the images") from None


def extract(
    images: Images,
    picks: Any,
    box: int,
    *,
    rescale: int | None = None,
    background: Length | None = None,
    normalise: bool = True,
    contrast: Contrast | None = None,
) -> Stack:
    """Cuts, bins and normalises a box at each pick, as RELION does, in the order of the rows.

    The boxes have their image's CTF. For a table that names its images' files, open_stack(table, box=...)
    cuts the same boxes only when they are needed.

    Args:
        picks: What match() gives, or a Table, a structured array, a DataFrame or a dictionary with the
            columns x and y, and for several images the column image.
        box: The side of each, in the images' pixels.
        rescale: Bins the boxes to this side.
        background: It lies beyond this diameter, in pixels or as "180A". Default: 0.75 of the box.
        normalise: False keeps the images' values.
        contrast: Of the objects in the images; dark ones are inverted. Default: as match() found, or "dark".
    """
    if isinstance(picks, Matches):
        picks, contrast = picks.picks, contrast or picks.contrast
    (stack,), single = take(images)
    columns = Columns(picks)
    x, y = columns.get("x"), columns.get("y")
    if x is None or y is None:
        raise InvalidArgument("the picks need the columns x and y; open_stack(path, box=...) reads RELION's")
    if len(stack) == 0:
        raise InvalidArgument("extract needs an image")
    defocus = columns.get("defocus")
    rows = np.column_stack(np.broadcast_arrays(x, y, 0 if defocus is None else defocus)).astype(float)
    positions = _positions_of(columns, stack, len(rows), single)
    orders = stack._origin.tiff_rows(stack._indices_at(positions)) if stack._origin else None
    picked = columns.get("tiff_rows")
    if (
        orders is not None
        and picked is not None
        and np.any(np.isin(picked, ["top", "bottom"]) & (orders != picked))
    ):
        raise InvalidArgument("the picks were made with the other tiff_rows; open the images with those")

    options: dict[str, object] = {"box": box, "size": rescale, "normalise": normalise, "contrast": contrast}
    options["diameter"] = _in_pixels("background", background, stack)
    order = np.argsort(positions, kind="stable")
    used, starts = np.unique(positions[order], return_index=True)
    with working_on(stack) as context:
        parts = [
            _core.extract(context, stack._native.at(position), np.ascontiguousarray(own), **options)
            for position, own in zip(used.tolist() or [0], np.split(rows[order], starts[1:]), strict=True)
        ]
        boxes = parts[0] if len(parts) == 1 else _core.concatenate(context, parts)
        if np.any(np.diff(positions) < 0):
            boxes = _core.concatenate(context, [_core.select(context, boxes, np.argsort(order))])
    return Stack._of(boxes, stack.cache)
