"""Writes files."""

from . import _core
from ._operands import Images, batches, take
from ._origins import Path, name_of
from ._pixels import working_on
from ._progress import Progress, meter
from ._reading import TiffRows


def write_stack(
    images: Images,
    path: Path,
    *,
    float16: bool = False,
    in_place: bool = False,
    force: bool = False,
    tiff_rows: TiffRows = None,
    progress: Progress = None,
) -> None:
    """Writes real images. The file appears when it is whole; until then an earlier one stays.

    Args:
        path: Its extension chooses the format.
        float16: Stores half precision, where the format can.
        in_place: Adds "file.h5:/dataset" to the file itself, not to a copy. A kill may then destroy the file.
        force: Replaces a dataset that write_stack() did not write.
        tiff_rows: Which row of a TIFF page is y = 0. Default: "bottom", as in RELION, for images from MRC,
            EMAN HDF, SPIDER or TIFF that was read so, and otherwise "top".
    """
    (stack,), _ = take(images)
    writer = _core.Writer(name_of(path), float16=float16, in_place=in_place, force=force, tiff_rows=tiff_rows)
    try:
        with working_on(stack), meter("write_stack", progress) as report:
            _core.warn_of_losses(stack._native, name_of(path))
            for batch in batches(stack, report):
                writer.append(stack[batch]._native)
            writer.commit()
    finally:
        writer.close()
