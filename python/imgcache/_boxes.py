"""The options by which a table of picks becomes a stack of boxes."""

from __future__ import annotations

from typing import Any, Literal

from ._errors import InvalidArgument
from ._origins import Path, name_of

Contrast = Literal["dark", "bright"]
# Pixels, or angstroms as "180A".
Length = float | str


def lengths(name: str, length: Length | None) -> dict[str, float | None]:
    """As the library's two fields, NAME and NAME_angstroms."""
    try:
        text = length if isinstance(length, str) else ""
        if text.endswith(("A", "a", "\u00c5", "\u212b")):
            return {name: None, f"{name}_angstroms": float(text[:-1])}
        return {name: None if length is None else float(length), f"{name}_angstroms": None}
    except ValueError:
        raise InvalidArgument(f"{name} cannot be {length!r}; give pixels, or angstroms as '180A'") from None


def box_keywords(
    box: int | None = None,
    bin: int = 1,
    rescale: int | None = None,
    background: Length | None = None,
    normalise: bool = True,
    contrast: Contrast | None = None,
    recentre: bool = True,
    micrographs: Path | None = None,
    micrograph_pixel_size: float | None = None,
) -> dict[str, Any]:
    """What the binding takes: nothing without a box."""
    if box is None:
        optional = rescale, background, contrast, micrographs, micrograph_pixel_size
        if bin != 1 or not normalise or not recentre or any(value is not None for value in optional):
            raise InvalidArgument("the options for boxes at picks need box")
        return {}
    boxes: dict[str, object] = {"box": box, "bin": bin, "rescale": rescale, "normalise": normalise}
    boxes |= {"contrast": contrast, "recentre": recentre, "micrographs": name_of(micrographs or "")}
    return {"boxes": {**boxes, **lengths("background", background), "pixel_size": micrograph_pixel_size}}
