"""The command's subcommands as functions, from files to files.

    imgcache.jobs.align("particles.star", "classes.mrcs", "poses.star", device="cuda:all", resume=True)

Keywords have the names of the command's flags, and the outputs have the same bytes. Every job also takes
those of RunOptions, and one that reads a stack those of BoxOptions. It makes its own caches, gives its notes
as warnings, and stops within a second at Ctrl-C. No output takes its name until all are complete.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex

from ._alignment import CtfMode
from ._boxes import Contrast, Length, box_keywords, lengths
from ._errors import InvalidArgument
from ._image import Image
from ._operands import Images
from ._origins import Path, name_of
from ._reading import Paths, names_of
from ._running import (
    BatchCaller,
    BoxOptions,
    InputResult,
    RunOptions,
    Summary,
    ends_of,
    native_result,
    run,
    run_on_stack,
    words_of,
)
from ._stack import Stack

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "BoxOptions",
    "InputResult",
    "RunOptions",
    "Summary",
    "align",
    "ccf",
    "ccfx",
    "classify",
    "convert",
    "ctf",
    "each",
    "extract",
    "footprint",
    "match",
    "motion",
    "process",
    "project",
    "register",
    "select",
    "show",
    "simulate",
    "transform",
]

BoxOptions.__module__ = InputResult.__module__ = RunOptions.__module__ = Summary.__module__ = __name__


def align(
    particles: Paths,
    references: Path,
    output: Path,
    *,
    method: Literal["exhaustive", "footprint"] = "exhaustive",
    exact: bool = False,
    max_shift: int | None = None,
    mirror: bool = True,
    top: int = 1,
    aligned: Path | None = None,
    averages: Path | None = None,
    report: Path | None = None,
    diameter: float | str | None = None,
    lowpass: float | None = None,
    highpass: float | None = None,
    bin: int = 1,
    invert: bool = False,
    pixel_size: float | None = None,
    ctf: CtfMode = "auto",
    phase_flipped: bool = False,
    **common: Unpack[BoxOptions],
) -> Summary:
    """Finds each particle's best reference and its pose. The other keywords are those of imgcache.align().

    Args:
        output: The table of poses: .csv, .json, .star, .lst or "a.h5:/poses". The checkpoint lies beside it.
        aligned: Gets the particles, moved onto their references.
        averages: Gets the average of each reference's particles.
        report: Gets an HTML page with the averages, histograms and timings.
        diameter: In pixels, or in angstroms as "180A".
    """
    return run_on_stack(
        "align", particles, common, references=references, output=output, method=method, exact=exact,
        max_shift=max_shift, mirror=mirror, top=top, aligned=aligned, averages=averages, report=report,
        lowpass=lowpass, highpass=highpass, bin=bin, invert=invert, pixel_size=pixel_size, ctf=ctf,
        phase_flipped=phase_flipped, **lengths("diameter", diameter),
    )  # fmt: skip


def classify(
    particles: Paths,
    classes: int | None,
    output: Path,
    *,
    iterations: int = 25,
    rounds: int = 1,
    detail: float | None = None,
    seed: int = 1,
    mirror: bool = False,
    max_shift: int | None = None,
    report: Path | None = None,
    diameter: float | str | None = None,
    lowpass: float | None = None,
    highpass: float | None = None,
    bin: int = 1,
    invert: bool = False,
    pixel_size: float | None = None,
    ctf: CtfMode = "auto",
    phase_flipped: bool = False,
    **common: Unpack[BoxOptions],
) -> Summary:
    """Sorts particles into classes. The other keywords are those of imgcache.classify() and of align().

    Args:
        classes: How many. With `box`, None chooses by the number of picks.
        output: The folder for classes.mrcs, classes.csv, poses.csv and selected.csv. STAR input gives
            selected.star in place of that, with particles.star and model.star for RELION.
    """
    return run_on_stack(
        "classify", particles, common, classes=classes or 0, output=output, iterations=iterations, seed=seed,
        rounds=rounds, detail=detail, mirror=mirror, max_shift=max_shift, report=report, lowpass=lowpass,
        highpass=highpass, bin=bin, invert=invert, pixel_size=pixel_size, ctf=ctf,
        phase_flipped=phase_flipped, **lengths("diameter", diameter),
    )  # fmt: skip


def motion(
    movies: Paths,
    output: Path,
    *,
    dose: float | None = None,
    total_dose: float | None = None,
    pre_exposure: float = 0,
    gain: Path | None = None,
    gain_rot: Literal[0, 1, 2, 3] | None = None,
    gain_flip: Literal[0, 1, 2] | None = None,
    gain_mode: Literal["multiply", "divide"] | None = None,
    defects: Path | None = None,
    bin: float = 1,
    local: bool = True,
    unweighted: bool = False,
    spectra: bool = False,
    pixel_size: float | None = None,
    voltage: float | None = None,
    cs: float | None = None,
    amplitude_contrast: float | None = None,
    **common: Unpack[RunOptions],
) -> Summary:
    """Aligns the frames of cryo-EM movies, weights them by their dose and sums them.

    Each movie's files take their names as soon as it is done. One that fails does not stop the others, and
    the job raises an Error at the end.

    Args:
        movies: MRC, TIFF, HDF5 or EER files, patterns, or RELION's movies.star.
        output: The folder for each movie's sum and trajectory, and corrected_micrographs.star.
        dose: Electrons a square angstrom in a stored frame, for EER a raw one. With 0, none is weighted.
        total_dose: The same for a whole movie, in place of `dose`.
        gain_rot: The gain's quarter turns, as in RELION. The first movie shows what is not given of this,
            of `gain_flip` (1 in y, and 2 in x) and of `gain_mode`.
        defects: Pixels to mend: lines of x, y, width and height, or a map.
        local: False moves each frame only as a whole.
        unweighted: Also writes STEM_noDW.mrc.
        spectra: Also writes STEM_PS.mrc.
        pixel_size: In angstroms, in place of what the inputs state. So are `voltage` in kV,
            `cs` in mm, and `amplitude_contrast`.
    """
    if gain_mode not in (None, "multiply", "divide"):
        raise InvalidArgument(f"gain_mode cannot be {gain_mode!r}; give 'multiply' or 'divide'")
    return run(
        "motion", movies, common, output=output, dose=dose, total_dose=total_dose, pre_exposure=pre_exposure,
        gain=name_of(gain or ""), gain_rot=gain_rot, gain_flip=gain_flip,
        gain_divides=gain_mode and gain_mode == "divide", defects=name_of(defects or ""), bin=bin,
        local=local, unweighted=unweighted, spectra=spectra, pixel_size=pixel_size, voltage=voltage,
        spherical_aberration=cs, amplitude_contrast=amplitude_contrast,
    )  # fmt: skip


def ctf(
    micrographs: Paths,
    output: Path,
    *,
    spectra: bool = False,
    phase_shift: bool = False,
    min_defocus: float = 2000,
    max_defocus: float = 60000,
    report: Path | None = None,
    pixel_size: float | None = None,
    voltage: float | None = None,
    cs: float | None = None,
    amplitude_contrast: float | None = None,
    **common: Unpack[RunOptions],
) -> Summary:
    """Fits the CTF of each micrograph. The optics, and failures, are as for motion().

    Args:
        micrographs: Files, stacks, patterns, or a STAR file such as corrected_micrographs.star.
        output: Gets a row for each micrograph that shows rings: .star, .csv, .json or "a.h5:/ctf".
        spectra: Fits stored spectra: a STAR file's rlnCtfPowerSpectrum, or the files themselves.
        phase_shift: Also fits that of a phase plate.
        min_defocus: With `max_defocus`, the range of the search, in angstroms.
        report: Gets an HTML page with the spectra beside their fits.
    """
    return run(
        "ctf", micrographs, common, output=output, spectra=spectra, phase_shift=phase_shift,
        min_defocus=min_defocus, max_defocus=max_defocus, report=report, pixel_size=pixel_size,
        voltage=voltage, spherical_aberration=cs, amplitude_contrast=amplitude_contrast,
    )  # fmt: skip


def match(
    inputs: Paths,
    templates: Path | None,
    output: Path,
    *,
    diameter: Length | None = None,
    method: Literal["likelihood", "ncc"] = "likelihood",
    contrast: Contrast | None = None,
    rotate: bool = True,
    step: float | None = None,
    threshold: float | None = None,
    min_distance: Length | None = None,
    in_plane_step: float | None = None,
    symmetry: str | None = None,
    defocus_range: float | None = None,
    exact: bool = False,
    pixel_size: float | None = None,
    maps: Path | None = None,
    report: Path | None = None,
    **common: Unpack[RunOptions],
) -> Summary:
    """Finds templates, blobs or a 3D map in large images. The other keywords are those of imgcache.match().

    An image that fails does not stop the others, and the job raises an Error at the end.

    Args:
        inputs: Files, stacks, patterns, or RELION's STAR file of micrographs, whose CTFs are used.
        templates: 2D images, or a 3D map. None picks by the diameter alone, as --blobs does.
        output: Gets a row for each pick: .csv, .json, .star or "a.h5:/picks".
        pixel_size: In angstroms, in place of what the inputs state.
        maps: Gets each pixel's best score, an image for each input.
        report: Gets an HTML page with the picks on the images, and the scores' histogram.
    """
    return run(
        "match", inputs, common, templates=templates, blobs=templates is None, output=output, method=method,
        contrast=contrast, rotate=rotate, step=step, threshold=threshold, symmetry=symmetry or "",
        defocus_range=defocus_range, exact=exact, pixel_size=pixel_size, maps=maps, report=report,
        in_plane_step=in_plane_step, **lengths("diameter", diameter), **lengths("min_distance", min_distance),
    )  # fmt: skip


def extract(
    picks: Paths,
    output: Path,
    *,
    box: int,
    bin: int = 1,
    rescale: int | None = None,
    background: Length | None = None,
    normalise: bool = True,
    contrast: Contrast | None = None,
    recentre: bool = True,
    micrographs: Path | None = None,
    micrograph_pixel_size: float | None = None,
    **common: Unpack[RunOptions],
) -> Summary:
    """Cuts, bins and normalises a box at each pick, as RELION does.

    Args:
        picks: The tables of match(), or RELION's.
        output: The stack or its STAR file. The other is written beside it.
        box: The side of each, in the micrographs' pixels.
        bin: Makes the boxes so many times smaller.
        rescale: Bins them to this side instead.
        background: It lies beyond this diameter, in pixels or as "180A". Default: 0.75 of the box.
        normalise: False keeps the micrographs' values.
        contrast: Of the objects in the micrographs; dark ones are inverted. Default: as the picks show.
        recentre: False does not move the boxes by the table's origins.
        micrographs: RELION's micrographs.star, for the CTFs and for coordinate files.
        micrograph_pixel_size: In angstroms, in place of what the files say.
    """
    boxes = box_keywords(
        box, bin, rescale, background, normalise, contrast, recentre, micrographs, micrograph_pixel_size
    )
    return run("extract", picks, common, output=output, **boxes)


def project(
    map: Path,
    output: Path,
    *,
    step: float | None = None,
    symmetry: str | None = None,
    angles: Path | None = None,
    pixel_size: float | None = None,
    **common: Unpack[RunOptions],
) -> Summary:
    """Writes a 3D map's projections, with the STAR file that align() takes as references.

    Args:
        output: The stack or its STAR file. The other is written beside it.
        step: Degrees between even directions. Default: 15.
        symmetry: Leaves out the directions that it repeats, as in imgcache.even_directions().
        angles: In place of those two: a table with RELION's angles, and any origins.
        pixel_size: In angstroms, in place of what the map states.
    """
    return run(
        "project", [], common, map=map, output=output, step=step, symmetry=symmetry or "", angles=angles,
        pixel_size=pixel_size,
    )  # fmt: skip


def process(
    inputs: Paths,
    output: Path,
    function: Callable[[Stack], Images] = lambda batch: batch,
    *,
    mean: bool = False,
    after_mean: Callable[[Image], Images] | None = None,
    pixel_size: float | None = None,
    phase_flipped: bool = False,
    settings: str | None = None,
    **common: Unpack[BoxOptions],
) -> Summary:
    """Applies a function to each batch of images, and writes the results in order.

    Args:
        function: Gives real images, of one shape for all batches. With several devices it is called on their
            threads at once. Its batch is in the job's own cache, where clone(batch.cache) brings an image.
        mean: Writes only the mean of the results, without those that are not finite.
        after_mean: Is applied to that mean.
        pixel_size: The inputs', in angstroms, in place of their headers'.
        phase_flipped: The inputs' phases are flipped already, although they do not say so.
        settings: As for each().
    """
    if after_mean and not mean:
        raise InvalidArgument("after_mean needs mean=True")
    caller = BatchCaller()
    return run_on_stack(
        "process", inputs, common, output=output, function=caller.calling(function), mean=mean,
        after_mean=after_mean and caller.calling(lambda means: after_mean(means[0])), pixel_size=pixel_size,
        phase_flipped=phase_flipped, settings=words_of(settings),
    )  # fmt: skip


def each(
    inputs: Paths,
    outputs: Paths,
    function: Callable[[Stack, str], Any],
    *,
    settings: str | None = None,
    **common: Unpack[BoxOptions],
) -> Summary:
    """Calls a function for each file or dataset that the patterns match, and writes what it returns.

    Args:
        outputs: A template, such as "{file}:{group}/peaks", or several.
        function: Gets an input's images and its name. It returns images, or what Table() takes, or a tuple
            with one of those for each output. An exception fails only that input. With several devices it
            is called on their threads at once.
        settings: Says what the function does, and is kept in each dataset's imgcache.command. `update` needs
            it, and redoes the results when it changes.
    """

    def results(images: Stack, name: str) -> list[object]:
        given = function(images, name)
        return [native_result(one, images) for one in (given if isinstance(given, tuple) else (given,))]

    return run_on_stack(
        "each", inputs, {"each": True, **common}, outputs=names_of(outputs), settings=words_of(settings),
        function=BatchCaller().lending(results),
    )  # fmt: skip


def select(
    poses: Path,
    output: Path,
    *,
    classes: Iterable[int] | None = None,
    from_: Literal[0, 1] | None = None,
    min_score: float | None = None,
    particles: Path | None = None,
    by_position: bool = False,
    references: Path | None = None,
    keep_poses: bool = True,
    **common: Unpack[BoxOptions],
) -> Summary:
    """Writes the rows of a table of poses that pass all of the tests given.

    Args:
        from_: Whether `classes` counts from 0, as pictures do, or from 1, as RELION does. STAR needs it.
        particles: The images that the table is about.
        by_position: Takes `particles` for the table's own, if they are as many.
        references: Give STAR and LST their class numbers and directions.
        keep_poses: False only names the particles, as --no-poses does.
    """
    ranges = [(operator.index(number),) * 2 for number in ([] if classes is None else classes)]
    if classes is not None and not ranges:
        raise InvalidArgument("classes is empty, so no row would be selected")
    return run_on_stack(
        "select", [], common, poses=poses, output=output, classes=ranges, from_=from_, min_score=min_score,
        particles=particles, by_position=by_position, references=references, keep_poses=keep_poses,
    )  # fmt: skip


def transform(
    inputs: Paths, poses: Path, output: Path, *, by_position: bool = False, **common: Unpack[BoxOptions]
) -> Summary:
    """Writes an image for each row of a table of poses, peaks or drift, moved by that row.

    Args:
        by_position: Applies the table to any stack that has as many images.
    """
    return run_on_stack("transform", inputs, common, poses=poses, output=output, by_position=by_position)


def register(
    inputs: Paths,
    output: Path | None = None,
    *,
    shifts: Path | None = None,
    mean: Path | None = None,
    report: Path | None = None,
    reference: Path | int | None = None,
    channel: int | None = None,
    crop: bool = False,
    patches: int = 0,
    **common: Unpack[RunOptions],
) -> Summary:
    """Removes the drift from a series of 2D or 3D frames. Any one output is enough.

    Args:
        output: The frames moved back, in their own type.
        shifts: A table of how far each has moved.
        mean: The mean of the moved frames, as float32.
        report: An HTML page.
        reference: The frame, or the file of one image, from which drift is counted.
        channel: The one that is measured; all are moved.
        crop: Keeps the area that all frames share.
        patches: Also undoes a smooth warp, measured on so many patches a side.
    """
    is_frame = isinstance(reference, SupportsIndex)
    return run(
        "register",
        inputs,
        common,
        output=output,
        shifts=shifts,
        mean=name_of(mean or ""),
        report=report,
        reference=None if is_frame else reference,
        reference_frame=reference if is_frame else None,
        channel=channel,
        crop=crop,
        patches=patches,
    )


def ccf(
    inputs: Paths,
    references: Path | None = None,
    output: Path | None = None,
    *,
    peaks: Path | None = None,
    matrix: Path | None = None,
    centred: bool = False,
    normalise: bool = False,
    phase: bool = False,
    linear: bool = False,
    max_shift: int | None = None,
    exact: bool = False,
    **common: Unpack[BoxOptions],
) -> Summary:
    """Correlates images with references. The other keywords are those of imgcache.ccf() and ccf_peaks().

    Args:
        references: None gives the autocorrelation.
        output: Gets a correlation map for each image.
        peaks: Gets a table of each image's best reference, shift and score.
        matrix: Gets every image's score against every reference, as a table or as images.
    """
    return run_on_stack(
        "ccf", inputs, common, references=references, output=output, peaks=peaks, matrix=matrix,
        centred=centred, normalise=normalise, phase=phase, linear=linear, max_shift=max_shift, exact=exact,
    )  # fmt: skip


def ccfx(
    inputs: Paths,
    references: Path,
    output: Path,
    *,
    rows: range | slice | None = None,
    sum: bool = True,
    normalise: bool = False,
    **common: Unpack[BoxOptions],
) -> Summary:
    """Correlates each row with its reference's, as imgcache.ccfx() does.

    Args:
        rows: Only these, such as range(4, 20).
    """
    y0, y1 = ends_of("rows", rows)
    return run_on_stack(
        "ccfx",
        inputs,
        common,
        references=references,
        output=output,
        y0=y0,
        y1=y1,
        sum=sum,
        normalise=normalise,
    )


def footprint(
    inputs: Paths, output: Path, *, circular: bool = False, unwrap: bool = True, **common: Unpack[BoxOptions]
) -> Summary:
    """Writes each image's rotational footprint, as imgcache.footprint() makes it."""
    return run_on_stack("footprint", inputs, common, output=output, circular=circular, unwrap=unwrap)


def convert(inputs: Paths, output: Path, **common: Unpack[BoxOptions]) -> Summary:
    """Copies images to the format of the output's extension. A STAR or LST file gets a stack beside it."""
    return run_on_stack("convert", inputs, common, output=output)


def show(inputs: Paths, output: Path, **common: Unpack[BoxOptions]) -> Summary:
    """Draws up to 256 images in a PNG file, each with its number."""
    return run_on_stack("show", inputs, common, output=output)


def simulate(
    output: Path,
    *,
    count: int = 1000,
    box: int = 80,
    views: int = 32,
    snr: float = 1,
    max_shift: float | None = None,
    seed: int = 1,
    movies: int = 0,
    size: int = 768,
    frames: int = 8,
    **common: Unpack[RunOptions],
) -> Summary:
    """Makes noisy particles with known poses, or cryo-EM movies of them.

    Args:
        output: The folder for particles.mrcs, references.mrcs and truth.csv.
        views: Of the object. They are the references.
        snr: The variance of the signal over that of the noise.
        max_shift: The largest offset on each axis. Default: 0.075 of the box.
        movies: So many in place of the particles, with movies.star, map.mrc, molecules.csv and frames.csv.
        size: The pixels on each side of a movie, which has so many `frames`.
    """
    return run(
        "simulate", [], common, output=output, count=count, box=box, views=views, snr=snr,
        max_shift=max_shift, seed=seed, movies=movies, size=size, frames=frames,
    )  # fmt: skip
