"""Loads the environment's own shared libraries before the module can load the system's.

A process has one library of each name, and a PyTorch that is imported later needs those that it came with.
"""

import ctypes
import importlib.util
from contextlib import suppress
from pathlib import Path

import numpy  # noqa: F401 - under conda, this loads conda's libstdc++


def load_cuda_of_pip(major: int) -> None:
    nvidia = importlib.util.find_spec("nvidia")
    for name in f"libcublasLt.so.{major}", f"libcufft.so.{major - 1}", "libnvcomp.so.6":
        for folder in (nvidia and nvidia.submodule_search_locations) or []:
            for library in Path(folder).glob(f"*/lib*/{name}"):
                with suppress(OSError):
                    ctypes.CDLL(str(library))


_cuda_major = Path(__file__).with_name("cuda_major.txt")  # only a build with CUDA has it
if _cuda_major.exists():
    load_cuda_of_pip(int(_cuda_major.read_text()))
