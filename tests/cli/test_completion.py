"""The script of `imgcache completion`, in bash."""

import re
import subprocess

import pytest
from support import run, subcommands


def offers(*words):
    script = run("completion", device=None).stdout
    script += 'COMP_WORDS=(imgcache "$@"); COMP_CWORD=$#; _imgcache; echo "${COMPREPLY[@]}"; complete -p'
    result = subprocess.run(["bash", "-euc", script, "bash", *words], capture_output=True, text=True)
    found, rule = result.stdout.splitlines()
    assert (rule, result.stderr) == ("complete -o default -F _imgcache imgcache", "")
    return set(found.split())


def test_subcommands():
    assert offers("") == {*subcommands(), "--help", "--version"}
    assert offers("cc") == {"ccf", "ccfx"}


def test_the_flags_are_those_of_the_help():
    for name in subcommands():
        listed = re.findall(r"^ +(?:-\w, *)?(--[\w-]+)", run(f"{name} --help", device=None).stdout, re.M)
        assert offers(name, "--") == set(listed)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["align", "a.mrcs", "--me"], {"--method"}),
        (["align", "--method", ""], {"exhaustive", "footprint"}),
        (["align", "--method", "="], {"exhaustive", "footprint"}),
        (["classify", "--ctf", "=", "w"], {"weight"}),
        (["ccf", "--device", "c"], {"cpu", "cuda"}),
        # With no offers, bash completes file names.
        (["align", "part"], set()),
        (["align", "-o", ""], set()),
        (["polish", "--"], set()),
    ],
)
def test_flags_and_their_values(words, expected):
    assert offers(*words) == expected
