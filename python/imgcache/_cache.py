"""Caches, and the one that is used by default."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, Protocol, cast

from . import _core
from ._errors import InvalidArgument


def _gpu_of(device: str) -> int | None:
    kind, _, number = device.partition(":")
    return int(number) if kind == "cuda" else None


def to_bytes(size: int | str) -> int:
    return _core.parse_bytes(size) if isinstance(size, str) else size


class _Size(Protocol):
    """A property that gives bytes and also takes "8G", which not all type checkers see in a plain one."""

    def __get__(self, cache: object, owner: object = None) -> int: ...
    def __set__(self, cache: object, size: int | str) -> None: ...


def _size(get: Callable[[_core.Cache], int], put: Callable[[_core.Cache, int], None], doc: str) -> _Size:
    made = property(
        lambda self: get(self._native), lambda self, size: put(self._native, to_bytes(size)), doc=doc
    )
    return cast(_Size, made)


class Cache:
    """Keeps images on one device, within a number of slots and a budget of bytes.

    Args:
        device: "auto", "cpu", "cuda", "cuda:N" or "simulated".
        gpu_memory: The budget on the device, in bytes or as "8G". Default: 80% of what is free on a GPU.
        slots: How many images or chunks of stacks may be on the device at once.
        policy: What is evicted. Default: "ring", and "scan" once a large stack is swept.
        host_memory: The budget on the host, beyond which pixels are spilled. Default: up to half of it.
        spill_dir: The folder of the spill file. Default: $TMPDIR or /var/tmp.
        threads: For reading files and for work on the CPU. 0: one for each core.
    """

    def __init__(
        self,
        device: str = "auto",
        *,
        gpu_memory: int | str | None = None,
        slots: int = 65536,
        policy: Literal["ring", "lru", "scan"] | None = None,
        host_memory: int | str | None = None,
        spill_dir: str | os.PathLike[str] | None = None,
        threads: int = 0,
    ) -> None:
        self._handle = _core.Cache(
            device=device,
            gpu_memory=None if gpu_memory is None else to_bytes(gpu_memory),
            slots=slots,
            policy=policy,
            host_memory=None if host_memory is None else to_bytes(host_memory),
            spill_dir=os.fsdecode(spill_dir or ""),
            threads=threads,
        )
        self._gpu = _gpu_of(self.device)
        self._of_thread = threading.local()

    @property
    def _native(self) -> _core.Cache:
        return self._handle

    @property
    def _context(self) -> _core.Context:
        context: _core.Context | None = getattr(self._of_thread, "context", None)
        if context is None:
            context = self._of_thread.context = _core.Context(self._native)
        return context

    @property
    def device(self) -> str:
        """Such as "cuda:0" or "cpu"."""
        return self._native.device()

    gpu_memory = _size(
        _core.Cache.gpu_memory,
        _core.Cache.set_gpu_memory,
        'The budget on the device, in bytes. Lowering it, as to "2G", evicts what no longer fits.',
    )
    host_memory = _size(
        _core.Cache.host_memory,
        _core.Cache.set_host_memory,
        'The budget on the host, in bytes. It can be changed, as to "2G".',
    )

    @property
    def slots(self) -> int:
        """How many images or chunks may be on the device. It can be changed."""
        return self._native.slots()

    @slots.setter
    def slots(self, count: int) -> None:
        self._native.set_slots(count)

    def flush(self) -> None:
        """Evicts all that is not locked, and gives the device's memory back, as for PyTorch to use."""
        self._native.flush()

    def forget_derived(self) -> None:
        """Drops remembered results, such as footprints."""
        self._native.forget_derived()

    def counters(self) -> dict[str, int]:
        """Totals such as "hits", "misses" and "bytes_uploaded", and what is in use now."""
        return self._native.counters()

    def dump(self) -> str:
        """A table of the occupied slots, for people to read."""
        return self._native.dump()

    def __repr__(self) -> str:
        return f"<imgcache.Cache on {self.device}, of {self.gpu_memory} bytes>"


class JobCache(Cache):
    """The cache of one of a job's devices, which ends with the job."""

    def __init__(self, native: _core.Cache) -> None:
        self._gpu, self._thread = _gpu_of(native.device()), threading.get_ident()
        self._lent: tuple[_core.Cache, _core.Context] | None = None

    @contextmanager
    def lent(self, native: _core.Cache, context: _core.Context) -> Iterator[None]:
        self._lent = native, context
        try:
            yield
        finally:
            self._lent = None

    def _in_use(self) -> tuple[_core.Cache, _core.Context]:
        if self._lent is None or threading.get_ident() != self._thread:
            raise InvalidArgument("a job's images serve only within its function, on that function's thread")
        return self._lent

    @property
    def _native(self) -> _core.Cache:
        return self._in_use()[0]

    @property
    def _context(self) -> _core.Context:
        return self._in_use()[1]


_default: Cache | None = None
_making_default = threading.Lock()


def _forget_parents_default() -> None:
    global _default, _making_default
    _default, _making_default = None, threading.Lock()


os.register_at_fork(after_in_child=_forget_parents_default)


def default_cache() -> Cache:
    """The cache that serves where none is given. Unless one was set, it is made now, on the best device."""
    global _default
    with _making_default:
        if _default is None:
            _default = Cache()
        return _default


def set_default_cache(cache: Cache | None) -> None:
    """Replaces the default cache, or with None forgets it. Images stay in the cache that they have."""
    global _default
    _default = None if cache is None else or_default(cache)


def or_default(cache: Cache | None) -> Cache:
    if not isinstance(cache, Cache | None):
        raise TypeError(f"cache must be an imgcache.Cache, not {cache!r}")
    return cache or default_cache()


def devices() -> list[str]:
    """The GPUs, then "cpu" and "simulated"."""
    return _core.devices()
