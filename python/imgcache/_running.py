"""What all jobs share: the common keywords, progress, warnings and the summary."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, TypeVar

from numpy.typing import DTypeLike

from . import _core
from ._boxes import Contrast, Length, box_keywords
from ._cache import JobCache, to_bytes
from ._errors import InvalidArgument, warn
from ._image import Image
from ._operands import Images, call_on_batch
from ._origins import Path, name_of
from ._progress import Progress, meter
from ._reading import Paths, Resident, TiffRows, names_of
from ._stack import Stack
from ._tables import Table
from ._writing import name_of_type

Result = TypeVar("Result")


class InputResult(TypedDict):
    """What became of one input of a job, as the command's --json prints it."""

    input: str
    status: Literal["ok", "skipped", "failed"]
    outputs: list[str]
    images: int
    seconds: float
    warnings: list[str]
    error: str | None


class RunOptions(TypedDict, total=False):
    """The keywords that every job takes, which are the command's common flags.

    slots, policy, host_memory, spill_dir and threads are as for a Cache. volume, stack, signed_bytes,
    skip_bad, tiff_rows, axes, resident, eer_grouping and eer_upsampling are as for open_stack(). type,
    float16, in_place and force are as for write_stack().

    Attributes:
        device: As for a Cache, or several that share the images: "cuda:0,1" or "cuda:all".
        gpu_memory: The budget for each device, in bytes or as "8G".
        images: Only those of these numbers, such as range(100, 200) or slice(100, None).
        resume: align() and classify() go on from their checkpoint, if there is one.
        stats: A file for the caches' counters, as JSON.
        progress: As for imgcache.align().
        each: Runs the job for each input apart, with {file}, {dir}, {stem}, {group} or {name} in the outputs.
            One that fails does not stop the others, and the job raises an Error at the end.
        update: Skips an input whose results are current for its content, the other inputs and the options.
        dry_run: Only gives `on_input` the inputs that there is work for, with their outputs.
        on_input: Is called with the InputResult of each input, once its outputs have their names.
    """

    device: str
    gpu_memory: int | str | None
    slots: int
    policy: Literal["ring", "lru", "scan"] | None
    host_memory: int | str | None
    spill_dir: Path | None
    threads: int
    images: range | slice | None
    volume: bool
    stack: bool
    signed_bytes: bool | None
    skip_bad: bool
    tiff_rows: TiffRows
    axes: str | None
    resident: Resident
    eer_grouping: int | None
    eer_upsampling: int
    type: DTypeLike | None
    float16: bool
    in_place: bool
    force: bool
    resume: bool
    stats: Path | None
    progress: Progress
    each: bool
    update: bool
    dry_run: bool
    on_input: Callable[[InputResult], object] | None


class BoxOptions(RunOptions, total=False):
    """The keywords of the jobs that read a stack: those of RunOptions, and these.

    With `box`, the input is a table of picks, and its images are the boxes that extract() would write. The
    others are as there, where `normalise_boxes` is `normalise`.
    """

    box: int | None
    rescale: int | None
    background: Length | None
    normalise_boxes: bool
    contrast: Contrast | None
    recentre: bool
    micrographs: Path | None
    micrograph_pixel_size: float | None


_BOX_KEYS = BoxOptions.__annotations__.keys() - RunOptions.__annotations__.keys()
_DEFAULTS = dict.fromkeys(RunOptions.__annotations__) | {"device": "auto", "slots": 65536, "threads": 0}
_FILES = [
    *"output references reference poses particles aligned averages shifts".split(),
    *"report peaks matrix spill_dir stats templates maps map angles".split(),
]


@dataclass(frozen=True)
class Summary:
    """What a job did.

    Attributes:
        images: How many it worked on or selected.
        resumed: Of those, how many a checkpoint had results for.
        failures: How many have no result, as "blank", "not_finite" and "unreadable".
        counters: As Cache.counters(), summed over all devices.
        phases: Where the seconds went.
        messages: The lines that the command would show.
    """

    images: int
    resumed: int
    failures: dict[str, int]
    counters: dict[str, int]
    seconds: float
    phases: dict[str, float]
    messages: list[str]


def ends_of(name: str, numbers: range | slice | None) -> tuple[int, int | None]:
    if numbers is None:
        return 0, None
    if not isinstance(numbers, range | slice):
        raise TypeError(f"{name} must be a range or a slice, not {numbers!r}")
    if numbers.step not in (None, 1) or (numbers.start or 0) < 0 or (numbers.stop or 0) < 0:
        raise InvalidArgument(f"{name} cannot be {numbers!r}, as it takes no step and no negative number")
    return numbers.start or 0, numbers.stop


def run(name: str, inputs: Paths, common: RunOptions, **own: Any) -> Summary:
    for unknown in common.keys() - _DEFAULTS.keys():
        raise TypeError(f"{name}() got an unexpected keyword argument {unknown!r}")
    keywords: dict[str, Any] = {**_DEFAULTS, **common, **own, "inputs": names_of(inputs)}
    keywords |= {key: name_of(keywords[key] or "") for key in _FILES if key in keywords}
    keywords |= {key: to_bytes(keywords[key]) for key in ("gpu_memory", "host_memory") if keywords[key]}
    keywords["first"], keywords["last"] = ends_of("images", keywords["images"])
    keywords["same_type"] = name_of_type(keywords["type"]) == "same"
    keywords["type"] = None if keywords["same_type"] else name_of_type(keywords["type"])
    keywords["policy"] = keywords["policy"] or ""
    on_input = common.get("on_input") or (lambda _: None)
    keywords["on_input"] = lambda line: on_input(json.loads(line))
    warnings = _core.JobWarnings()
    with meter(name, keywords.pop("progress"), " inputs" if keywords["each"] else " images") as report:

        def watch(done: int, total: int) -> None:
            warn(warnings.take())
            if total > 0:
                report(done, total)

        try:
            return Summary(*_core.run_job(name, watch, warnings, **keywords))
        finally:
            warn(warnings.take())


def run_on_stack(name: str, inputs: Paths, common: BoxOptions, **own: Any) -> Summary:
    """For a job that takes picks in place of a stack."""
    others: Any = {key: value for key, value in common.items() if key not in _BOX_KEYS}
    boxes: dict[str, Any] = {
        key.removesuffix("_boxes"): value for key, value in common.items() if key in _BOX_KEYS
    }
    return run(name, inputs, others, **own, **box_keywords(**boxes))


class BatchCaller:
    """Calls users' functions for the library, with a Cache for each device, which has a thread of its own."""

    def __init__(self) -> None:
        self._caches: dict[int, JobCache] = {}

    def calling(self, function: Callable[[Stack], Images]) -> Callable[..., _core.Stack]:
        return self.lending(lambda batch: call_on_batch(function, batch))

    def lending(self, function: Callable[..., Result]) -> Callable[..., Result]:
        def call(native: _core.Cache, context: _core.Context, images: _core.Stack, *more: object) -> Result:
            cache = self._caches.setdefault(threading.get_ident(), JobCache(native))
            with cache.lent(native, context):
                return function(Stack._of(images, cache), *more)

        return call


def words_of(settings: str | None) -> list[str] | None:
    return None if settings is None else [settings] if settings else []


def native_result(result: Any, images: Stack) -> _core.Stack | _core.Table:
    """Images, or else whatever a Table is made from."""
    if (
        result is None
        or isinstance(result, Image | Stack)
        or hasattr(result, "__dlpack__")
        and not has_fields(result)
    ):
        return call_on_batch(lambda _: result, images)
    return Table(result)._native


def has_fields(array: Any) -> bool:
    return getattr(array.dtype, "names", None) is not None
