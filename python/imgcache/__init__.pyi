# Written by tests/python/stub.py, from __init__.py and binding/operations.cpp.

from typing import Literal

from . import jobs as jobs
from ._operands import Images
from ._operations import Corner, Numbers, PerImage, Shape, keeps_kind
from ._progress import Progress
from ._alignment import Classification as Classification
from ._alignment import align as align
from ._alignment import average as average
from ._alignment import classify as classify
from ._arithmetic import add as add
from ._arithmetic import divide as divide
from ._arithmetic import fill as fill
from ._arithmetic import insert_clip as insert_clip
from ._arithmetic import multiply as multiply
from ._arithmetic import scale as scale
from ._arithmetic import subtract as subtract
from ._cache import Cache as Cache
from ._cache import default_cache as default_cache
from ._cache import devices as devices
from ._cache import set_default_cache as set_default_cache
from ._concatenate import concatenate as concatenate
from ._concatenate import map_batches as map_batches
from ._ctf import CtfEstimate as CtfEstimate
from ._ctf import estimate_ctf as estimate_ctf
from ._ctf import power_spectrum as power_spectrum
from ._drift import Registration as Registration
from ._drift import find_drift as find_drift
from ._drift import register as register
from ._drift import undo_drift as undo_drift
from ._errors import Busy as Busy
from ._errors import CacheFull as CacheFull
from ._errors import DeviceError as DeviceError
from ._errors import DeviceLost as DeviceLost
from ._errors import DeviceUnavailable as DeviceUnavailable
from ._errors import Error as Error
from ._errors import FileError as FileError
from ._errors import InvalidArgument as InvalidArgument
from ._errors import OutOfMemory as OutOfMemory
from ._headers import Ctf as Ctf
from ._image import Currency as Currency
from ._image import Image as Image
from ._matching import BestMatches as BestMatches
from ._matching import Matches as Matches
from ._matching import best_matches as best_matches
from ._matching import extract as extract
from ._matching import match as match
from ._measures import ScoreMatrix as ScoreMatrix
from ._measures import Statistics as Statistics
from ._measures import ccf_matrix as ccf_matrix
from ._measures import ccf_peaks as ccf_peaks
from ._measures import edge_mean as edge_mean
from ._measures import find_peak as find_peak
from ._measures import mean as mean
from ._measures import resolution as resolution
from ._measures import statistics as statistics
from ._measures import sum as sum
from ._measures import variance as variance
from ._movies import CorrectedMovie as CorrectedMovie
from ._movies import GainFinding as GainFinding
from ._movies import GainUse as GainUse
from ._movies import correct_motion as correct_motion
from ._movies import orient_gain as orient_gain
from ._movies import recognise_gain as recognise_gain
from ._projection import even_directions as even_directions
from ._projection import project as project
from ._reading import FileInfo as FileInfo
from ._reading import info as info
from ._reading import open_stack as open_stack
from ._stack import Stack as Stack
from ._tables import Table as Table
from ._tables import join as join
from ._tables import list_images as list_images
from ._tables import read_table as read_table
from ._tables import write_table as write_table
from ._transform import transform as transform
from ._writing import StackWriter as StackWriter
from ._writing import write_stack as write_stack

__version__: str
__all__ = [
    "BestMatches",
    "Busy",
    "Cache",
    "CacheFull",
    "Classification",
    "CorrectedMovie",
    "Ctf",
    "CtfEstimate",
    "Currency",
    "DeviceError",
    "DeviceLost",
    "DeviceUnavailable",
    "Error",
    "FileError",
    "FileInfo",
    "GainFinding",
    "GainUse",
    "Image",
    "InvalidArgument",
    "Matches",
    "OutOfMemory",
    "Registration",
    "ScoreMatrix",
    "Stack",
    "StackWriter",
    "Statistics",
    "Table",
    "add",
    "align",
    "apply_ctf",
    "average",
    "best_matches",
    "ccf",
    "ccf_matrix",
    "ccf_peaks",
    "ccfx",
    "classify",
    "clip",
    "column_sum",
    "concatenate",
    "correct_motion",
    "default_cache",
    "devices",
    "divide",
    "edge_mean",
    "estimate_ctf",
    "even_directions",
    "extract",
    "fft",
    "fill",
    "find_drift",
    "find_peak",
    "footprint",
    "frc",
    "ifft",
    "info",
    "insert_clip",
    "jobs",
    "join",
    "list_images",
    "map_batches",
    "mask",
    "match",
    "mean",
    "multiply",
    "normalise",
    "open_stack",
    "orient_gain",
    "power_spectrum",
    "project",
    "radial_profile",
    "read_table",
    "recognise_gain",
    "register",
    "resample",
    "resolution",
    "scale",
    "set_default_cache",
    "shift",
    "statistics",
    "subtract",
    "transform",
    "undo_drift",
    "unwrap",
    "variance",
    "write_stack",
    "write_table",
]

@keeps_kind
def apply_ctf(images: Images, operation: Literal["flip", "multiply"], *, progress: Progress = None) -> Image | Stack:
    """Applies each header's CTF, and notes that in the result's. What was done already is not done twice.

    Args:
        operation: "flip" multiplies by the CTF's sign, and "multiply" by the CTF itself.
    """

@keeps_kind
def bin(images: Images, factor: int, *, progress: Progress = None) -> Image | Stack:
    """Resamples to pixels that are exactly `factor` times as large.

    Where that does not divide a side, the image is first clipped about its centre to a multiple.
    """

@keeps_kind
def ccf(images: Images, references: Images | None = None, *, centred: bool = False, normalise: bool = False, phase: bool = False, linear: bool = False, texture: bool = False, progress: Progress = None) -> Image | Stack:
    """The cross-correlation c(s) = sum of image(p + s) * reference(p), circular by default.

    Args:
        references: One for all images, or one for each. None gives the autocorrelation.
        centred: Puts the zero shift on the centre pixel.
        normalise: Removes each operand's mean and scale, so that values lie from -1 to 1.
        phase: Phase correlation, which is normalised too.
        linear: Nothing wraps around. An axis of n pixels gives 2n - 1 shifts.
        texture: Reads the operands through their cached textures.
    """

@keeps_kind
def ccfx(images: Images, references: Images, *, y0: int = 0, y1: int | None = None, sum: bool = True, normalise: bool = False, progress: Progress = None) -> Image | Stack:
    """The correlation along x of each row, with one reference for all images or one for each.

    Args:
        y0: The first row.
        y1: One past the last row. Default: ny.
        sum: Sums the rows into one.
        normalise: First removes the mean and scale of each whole operand.
    """

@keeps_kind
def clip(images: Images, shape: Shape, corner: Corner | None = None, *, progress: Progress = None) -> Image | Stack:
    """Crops, or pads with zeros.

    Args:
        shape: Of one result, such as (ny, nx).
        corner: The pixel, such as (y, x), that becomes the first. Default: the centre stays the centre.
    """

@keeps_kind
def column_sum(images: Images, *, texture: bool = False, progress: Progress = None) -> Image | Stack:
    """The sum over y of 1D or 2D images: one row each."""

@keeps_kind
def fft(images: Images, *, progress: Progress = None) -> Image | Stack:
    """The half spectrum of each real image, not scaled, as numpy.fft.rfftn()."""

@keeps_kind
def filter(images: Images, *, lowpass: float | None = None, highpass: float | None = None, b_factor: float = 0.0, whiten: bool = False, curve: Numbers = (), pixel_size: float | None = None, progress: Progress = None) -> Image | Stack:
    """Multiplies each frequency by all of the gains given. A Fourier image gives a Fourier image.

    Args:
        lowpass: In angstroms. The gain is one half there, and falls from 1 to 0 within 15% of that frequency.
        highpass: In angstroms, with the opposite gain.
        b_factor: In square angstroms: exp(-B s^2 / 4). A negative one sharpens.
        whiten: First removes the mean, and divides by the image's own mean amplitude at each radius.
        curve: The gain at each ring of radial_profile() and frc(). It is interpolated, and the last holds beyond.
        pixel_size: In angstroms, in place of the headers'. With 1, the others count pixels.
    """

@keeps_kind
def footprint(images: Images, *, circular: bool = False, unwrap: bool = True, texture: bool = False, progress: Progress = None) -> Image | Stack:
    """The rotational footprint, which ignores shifts and moves along x when the particle turns.

    Args:
        circular: No zero margin, as EMAN2's make_rotational_footprint.
        unwrap: False gives the autocorrelation map, as a 3D image always does.
        texture: Reads the images through their cached textures.
    """

@keeps_kind
def frc(images: Images, others: Images, *, progress: Progress = None) -> Image | Stack:
    """The Fourier ring, or shell, correlation as a 1D image, from which resolution() reads.

    "ring_width" in its header is the step between rings in 1 / angstroms, or in 1 / pixels if their size is unknown.

    Args:
        others: One for all images, or one for each.
    """

@keeps_kind
def ifft(images: Images, *, progress: Progress = None) -> Image | Stack:
    """Undoes fft()."""

@keeps_kind
def mask(images: Images, *, diameter: float | None = None, edge: float | None = None, angstroms: bool = False, progress: Progress = None) -> Image | Stack:
    """Multiplies by a soft circle or sphere about the centre pixel, the one that align() uses.

    Args:
        diameter: In pixels, where the mask reaches 0. Default: the largest even diameter that the box holds.
        edge: The width over which it falls. Default: 3 pixels, or a 32nd of a large diameter.
        angstroms: Takes those two in angstroms, by the pixel size in each header.
    """

@keeps_kind
def normalise(images: Images, *, diameter: float | None = None, progress: Progress = None) -> Image | Stack:
    """Gives each image, or its background, a mean of 0 and a standard deviation of 1.

    Args:
        diameter: In pixels. With it, only the pixels beyond a circle or sphere of this diameter are measured.
    """

@keeps_kind
def radial_profile(images: Images, *, progress: Progress = None) -> Image | Stack:
    """A 1D image of the mean in each ring or shell.

    Of a real image, that is of its pixels about the centre pixel, out to half the shortest side. Of a Fourier
    image, it is of the power, and ring r is at r / n cycles a pixel, where n is the longest side.
    """

@keeps_kind
def resample(images: Images, shape: Shape, *, progress: Progress = None) -> Image | Stack:
    """The same field of view in more or fewer pixels, by Fourier padding or cropping.

    The mean stays, the centre pixel stays the centre pixel, and the header's pixel size and pose follow.

    Args:
        shape: Of one result, such as (ny, nx).
    """

@keeps_kind
def shift(images: Images, dx: PerImage = 0.0, dy: PerImage = 0.0, dz: PerImage = 0.0, *, progress: Progress = None) -> Image | Stack:
    """Moves the content by a Fourier phase ramp, which does not blur. What leaves one edge enters at the other.

    Each of dx, dy and dz is in pixels: one number for all images, or one for each.
    """

@keeps_kind
def unwrap(images: Images, *, r0: int = 4, r1: int | None = None, angles: int | None = None, full_turn: bool = False, weighted: bool = True, texture: bool = False, progress: Progress = None) -> Image | Stack:
    """2D images in polar coordinates: a row for each radius, and a column for each angle.

    Args:
        r0: The first radius.
        r1: One past the last. Default: ny/2 - 2, rounded down to even.
        angles: How many. Default: a good FFT size near ny.
        full_turn: 360 degrees, not 180.
        weighted: Multiplies each row by its radius.
        texture: Reads the images through their cached textures.
    """
