"""The processors that make images. docs/conventions.md defines them."""

from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, cast, overload

import numpy as np

from . import _core
from ._arrays import to_axes
from ._errors import InvalidArgument, count_images, warn
from ._images import Image, Stack
from ._operands import Images, batches, take
from ._pixels import working_on
from ._poses import Poses
from ._progress import Progress, meter
from ._reading import Paths
from ._unseen import is_temporary

Options = ParamSpec("Options")


class Processor(Protocol[Options]):
    @overload
    def __call__(self, images: Image, /, *args: Options.args, **kwargs: Options.kwargs) -> Image: ...
    @overload
    def __call__(self, images: Stack | Paths, /, *args: Options.args, **kwargs: Options.kwargs) -> Stack: ...
    @overload
    def __call__(self, images: Images, *args: Options.args, **kwargs: Options.kwargs) -> Any: ...


def keeps_kind(function: Callable[Concatenate[Images, Options], Image | Stack]) -> Processor[Options]:
    """Tells type checkers that an image gives an image, and a stack a stack."""
    return cast(Processor[Options], function)


def _map(
    name: str,
    operands: tuple[list[Stack], bool],
    progress: Progress,
    compute: Callable[[_core.Context, list[_core.Stack], slice], _core.Stack],
) -> Image | Stack:
    stacks, single = operands
    images = stacks[0]
    if len(stacks[-1]) not in (1, len(images)):
        raise InvalidArgument(
            f"{name} of {len(images)} images needs one reference, or one for each, not {len(stacks[-1])}"
        )
    with working_on(*stacks) as context, meter(name, progress) as report:
        parts = [
            compute(context, [(each if len(each) == 1 else each[batch])._native for each in stacks], batch)
            for batch in batches(images, report)
        ]
    if single:
        return Image._of(parts[0].only_image(), images.cache)
    whole = parts[0] if len(parts) == 1 else _core.concatenate(parts)
    return Stack._of(whole, images.cache)._numbered_from(images, images.indices)


def _simple_map(
    function: Callable[..., _core.Stack], operands: Sequence[Images], progress: Progress, **options: object
) -> Image | Stack:
    def compute(context: _core.Context, stacks: list[_core.Stack], _: slice) -> _core.Stack:
        return function(context, *stacks, **options)

    return _map(function.__name__, take(*operands), progress, compute)


@keeps_kind
def fft(images: Images, *, progress: Progress = None) -> Image | Stack:
    """The half spectrum of each real image, not scaled, as numpy.fft.rfftn()."""
    return _simple_map(_core.fft, [images], progress)


@keeps_kind
def ifft(images: Images, *, progress: Progress = None) -> Image | Stack:
    """Undoes fft()."""
    return _simple_map(_core.ifft, [images], progress)


@keeps_kind
def ccf(
    images: Images,
    references: Images | None = None,
    *,
    centred: bool = False,
    normalise: bool = False,
    phase: bool = False,
    linear: bool = False,
    texture: bool = False,
    progress: Progress = None,
) -> Image | Stack:
    """The cross-correlation c(s) = sum of image(p + s) * reference(p), circular by default.

    Args:
        references: One for all images, or one for each. None gives the autocorrelation.
        centred: Puts the zero shift on the centre pixel.
        normalise: Removes each operand's mean and scale, so that values lie from -1 to 1.
        phase: Phase correlation, which is normalised too.
        linear: Nothing wraps around. An axis of n pixels gives 2n - 1 shifts.
        texture: Reads the operands through their cached textures.
    """
    options = {
        "centred": centred,
        "normalise": normalise,
        "phase": phase,
        "linear": linear,
        "texture": texture,
    }
    operands = take(images) if references is None else take(images, references)
    return _map("ccf", operands, progress, lambda context, stacks, _: _core.ccf(context, stacks, **options))


@keeps_kind
def ccfx(
    images: Images,
    references: Images,
    *,
    y0: int = 0,
    y1: int | None = None,
    sum: bool = True,
    normalise: bool = False,
    progress: Progress = None,
) -> Image | Stack:
    """The correlation along x of each row, with one reference for all images or one for each.

    Args:
        y0: The first row.
        y1: One past the last row. Default: ny.
        sum: Sums the rows into one.
        normalise: First removes the mean and scale of each whole operand.
    """
    return _simple_map(_core.ccfx, [images, references], progress, y0=y0, y1=y1, sum=sum, normalise=normalise)


@keeps_kind
def unwrap(
    images: Images,
    *,
    r0: int = 4,
    r1: int | None = None,
    angles: int | None = None,
    full_turn: bool = False,
    weighted: bool = True,
    texture: bool = False,
    progress: Progress = None,
) -> Image | Stack:
    """2D images in polar coordinates: a row for each radius, and a column for each angle.

    Args:
        r0: The first radius.
        r1: One past the last. Default: ny/2 - 2, rounded down to even.
        angles: How many. Default: a good FFT size near ny.
        full_turn: 360 degrees, not 180.
        weighted: Multiplies each row by its radius.
        texture: Reads the images through their cached textures.
    """
    options = {"r0": r0, "r1": r1, "angles": angles, "full_turn": full_turn, "weighted": weighted}
    return _simple_map(_core.unwrap, [images], progress, texture=texture, **options)


@keeps_kind
def footprint(
    images: Images,
    *,
    circular: bool = False,
    unwrap: bool = True,
    texture: bool = False,
    progress: Progress = None,
) -> Image | Stack:
    """The rotational footprint, which ignores shifts and moves along x when the particle turns.

    Args:
        circular: No zero margin, as EMAN2's make_rotational_footprint.
        unwrap: False gives the autocorrelation map, as a 3D image always does.
        texture: Reads the images through their cached textures.
    """
    return _simple_map(_core.footprint, [images], progress, circular=circular, unwrap=unwrap, texture=texture)


@keeps_kind
def column_sum(images: Images, *, texture: bool = False, progress: Progress = None) -> Image | Stack:
    """The sum over y of 1D or 2D images: one row each."""
    return _simple_map(_core.column_sum, [images], progress, texture=texture)


@keeps_kind
def clip(
    images: Images, shape: Sequence[int], corner: Sequence[int] | None = None, *, progress: Progress = None
) -> Image | Stack:
    """Crops, or pads with zeros.

    Args:
        shape: Of one result, such as (ny, nx).
        corner: The pixel, such as (y, x), that becomes the first. Default: the centre stays the centre.
    """
    first = None if corner is None else to_axes(corner, 0)
    return _simple_map(_core.clip, [images], progress, shape=to_axes(shape), corner=first)


@keeps_kind
def transform(
    images: Images, poses: Any, *, by_position: bool = False, progress: Progress = None
) -> Image | Stack:
    """Applies poses to 2D images: bilinear, and zero outside. The headers get the pose, and their CTFs turn.

    Args:
        poses: Rows of alpha (degrees), tx, ty and perhaps mirror: what align() gives, a Table, a DataFrame,
            or a dictionary of arrays or numbers. Rows of dx and dy, as from ccf_peaks(), undo those shifts.
            The columns "file" and "index", or else "image", name images: the result has those that are
            named, in the table's order, each moved by its row of the best score. Without those columns
            there is a row for each image, in order. A row without a result moves nothing.
        by_position: Applies a table to any stack that has as many images as the table.
    """
    (stack,), single = take(images)
    table = Poses(poses, stack, single=single, by_position=by_position)
    rows = table.matched()
    if len(rows) < len(stack):
        warn([f"the table has rows for {len(rows)} of {count_images(len(stack))}; only those are given"])
    if unmoved := np.count_nonzero(np.isnan(rows[:, 0])):
        warn([f"{count_images(unmoved)} without a pose copied unchanged"])
    if not np.array_equal(table.positions, np.arange(len(stack))):
        stack = stack[table.positions]

    def compute(context: _core.Context, parts: list[_core.Stack], batch: slice) -> _core.Stack:
        return _core.transform(context, parts[0], rows[batch])

    return _map("transform", ([stack], single), progress, compute)


def insert_clip(images: Image | Stack, patches: Images, corner: Sequence[int]) -> None:
    """Writes a patch into an image, or into each of a writable stack. What falls outside is left out.

    Args:
        patches: One for all images, or one for each.
        corner: Where the patch's first pixel goes, such as (y, x).
    """
    if not isinstance(images, Image | Stack):
        raise TypeError("insert_clip changes an Image or a Stack; Image.view() makes one of an array")
    if is_temporary(images):
        images._require_witness()
    stack = take(images, patches)[0][1]
    if isinstance(images, Image) and len(stack) != 1:
        raise InvalidArgument(f"one image takes one patch, not {len(stack)}")
    with working_on(images, stack) as context:
        _core.insert_clip(context, images._native, stack._native, to_axes(corner, 0))
    images._note_write()
