"""Writes python/imgcache/__init__.pyi, for the functions that the package makes only as it loads.

Usage, after a build: PYTHONPATH=build/python python tests/python/stub.py
"""

import ast
import inspect
import textwrap
from pathlib import Path

import imgcache
from imgcache import _operations

HEAD = """# Written by tests/python/stub.py, from __init__.py and binding/operations.cpp.

from typing import Literal

from . import jobs as jobs
from ._operands import Images
from ._operations import Corner, Numbers, PerImage, Shape, keeps_kind
from ._progress import Progress
"""


def declaration(name: str) -> str:
    function = getattr(imgcache, name)
    parts: list[str] = []
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        default = "" if each.default is each.empty else f" = {each.default!r}"
        parts.append(f"{each.name}: {each.annotation}{default}")
    docstring = textwrap.indent(f'"""{function.__doc__}"""', "    ")
    return f"\n@keeps_kind\ndef {name}({', '.join(parts)}) -> Image | Stack:\n{docstring}\n"


def text() -> str:
    imports = [
        f"from .{node.module} import {each.name} as {each.name}\n"
        for node in ast.parse(Path(imgcache.__file__).read_text()).body
        if isinstance(node, ast.ImportFrom) and node.module
        for each in node.names
    ]
    names = "".join(f'    "{name}",\n' for name in imgcache.__all__)
    functions = map(declaration, sorted(_operations.functions()))
    return "".join([HEAD, *imports, f"\n__version__: str\n__all__ = [\n{names}]\n", *functions])


if __name__ == "__main__":
    (Path(__file__).resolve().parents[2] / "python/imgcache/__init__.pyi").write_text(text())
