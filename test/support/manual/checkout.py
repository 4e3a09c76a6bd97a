"""The only commands that are not run: they install packages, run the tests or take many minutes.

`make` must know the target, a Python module that it would start must accept its arguments, and
the extras that pip is asked for must exist.
"""

import argparse
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from contextlib import suppress
from importlib.util import find_spec
from unittest import mock

from support.manual.blocks import ROOT

COMMAND = re.compile(
    r"^(?:make [a-z]|pip install |python -m benchmarks|cd test && ).*", re.MULTILINE
)
_MODULE = re.compile(r"python -m ((?:benchmarks|docs|fusewright|support)\S*)(.*)")


class _Parsed(BaseException):
    pass


def _parse_and_stop(parser, arguments=None):
    _, unknown = parser.parse_known_args(arguments)
    assert not unknown, f"unknown arguments: {unknown}"
    raise _Parsed


def check(command):
    words = shlex.split(command, comments=True)
    if words[0] == "pip":
        project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        extras = re.findall(r"\w+", command.partition("[")[2])
        assert set(extras) <= project["optional-dependencies"].keys(), extras
    if words[0] == "make":
        dry_run = ["make", "--dry-run", *words[1:]]
        recipe = subprocess.check_output(dry_run, cwd=ROOT, text=True)
    else:
        recipe = command
    for module, rest in _MODULE.findall(recipe):
        arguments = shlex.split(rest, comments=True)
        with (
            mock.patch.object(argparse.ArgumentParser, "parse_args", _parse_and_stop),
            mock.patch.object(sys, "argv", [module, *arguments]),
            mock.patch.object(sys, "path", [str(ROOT), *sys.path]),
            suppress(_Parsed),
        ):
            spec = find_spec(module)
            assert spec, f"there is no module {module}"
            if arguments:
                # By its path, since `run_module` warns of a module that the tests have imported.
                main = find_spec(f"{module}.__main__") if spec.submodule_search_locations else spec
                runpy.run_path(main.origin, run_name="__main__")
