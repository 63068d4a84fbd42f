"""The package's types, docstrings and version."""

import ast
import inspect
import re
from pathlib import Path

import pytest
import stub

import imgcache
from imgcache import _core

PACKAGE = Path(imgcache.__file__).parent


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def declared(body):
    names = {
        getattr(node, "name", None) or getattr(getattr(node, "target", None), "id", "_") for node in body
    }
    return {name for name in names if name and not name.startswith("_")}


def test_the_stub_is_in_step_with_the_module():
    assert (PACKAGE / "py.typed").exists()
    stub = ast.parse((PACKAGE / "_core.pyi").read_text())
    assert declared(stub.body) == public(_core)
    for node in stub.body:
        if isinstance(node, ast.ClassDef):
            assert declared(node.body) == public(getattr(_core, node.name))
        if isinstance(node, ast.FunctionDef):
            signature = getattr(_core, node.name).__nb_signature__[0][0]
            assert len(re.findall(r"\barg\d*:", signature)) == len(node.args.posonlyargs), node.name
            assert ("**" in signature) == bool(node.args.kwarg), node.name


def test_the_packages_stub_is_in_step():
    assert (PACKAGE / "__init__.pyi").read_text() == stub.text(), "run tests/python/stub.py"


def test_a_star_import_gives_all_that_is_public_but_the_names_of_builtins():
    names: dict[str, object] = {}
    exec("from imgcache import *", names)
    assert public(imgcache) - names.keys() == {"bin", "filter", "sum"}


THINGS = {name: getattr(imgcache, name) for name in sorted(public(imgcache))}
THINGS |= {f"jobs.{name}": getattr(imgcache.jobs, name) for name in imgcache.jobs.__all__}


@pytest.mark.parametrize("name", THINGS)
def test_everything_has_a_docstring_and_short_types(name):
    thing = THINGS[name]
    parts = [thing]
    if thing in (imgcache.Cache, imgcache.Image, imgcache.Stack, imgcache.StackWriter):
        parts += [getattr(thing, member) for member in public(thing)]
    for part in parts:
        assert part.__doc__, part
        if inspect.isroutine(part):
            signature = inspect.signature(part)
            assert signature.return_annotation is not signature.empty
            assert not re.search(r"imgcache\.|numpy\.|collections\.|typing\.", str(signature))
            for each in signature.parameters.values():
                assert each.name == "self" or each.annotation is not each.empty
            assert set(re.findall(r"^ +([a-z_0-9]+): ", part.__doc__, re.MULTILINE)) <= set(
                signature.parameters
            )


def test_the_version_is_the_commands(command):
    assert imgcache.__version__ in command("--version").decode().split()
