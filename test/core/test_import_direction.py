"""Imports point one way, from the command line down to the core."""

import ast
import pkgutil
from pathlib import Path

import pytest

import fusewright

PACKAGE = Path(fusewright.__file__).parent
# What each layer may import of ours. The modules above them join the layers into a compiler.
BELOW = {
    "core": set(),
    "options": {"core"},
    "runtime": {"core"},
    "terms": {"core"},
    "dialects": {"core", "terms"},
    "frontends": {"core", "runtime", "terms", "dialects"},
    "transforms": {"core", "options", "terms", "dialects"},
    "lowering": {"core", "options", "terms", "dialects", "transforms"},
    "backends": {"core", "runtime", "terms", "dialects", "transforms", "lowering"},
}
# All of the package, from the bottom up. Those in one string are two halves of one thing.
ORDER = [
    *("core", "options", "formats", "runtime", "terms", "dialects", "frontends", "transforms"),
    *("lowering", "backends", "extending plugin", "measure", "debugging", "pipeline"),
    *("pass_manager", "caching", "compiler", "session", "onnx_backend"),
    *("explaining reducing", "cli"),
]


def imports(folder):
    """Each file of a package or module, with each name that it imports, split at the dots."""
    files = sorted(folder.rglob("*.py")) or [folder.with_suffix(".py")]
    for file in files:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                stem = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    yield file.relative_to(PACKAGE), f"{stem}{alias.name}".split(".")


@pytest.mark.parametrize("layer", BELOW)
def test_a_layer_imports_only_those_below_it(layer):
    wrong = [
        f"{file} imports {'.'.join(name)}"
        for file, name in imports(PACKAGE / layer)
        if name[0] == "fusewright" and not {layer, "__version__", *BELOW[layer]} >= {*name[1:2]}
    ]
    assert not wrong


def test_every_module_imports_only_those_before_it():
    ranks = {name: rank for rank, names in enumerate(ORDER) for name in names.split()}
    modules = {found.name for found in pkgutil.iter_modules([str(PACKAGE)])} - {"__main__"}
    assert modules == ranks.keys(), "give each module its place in ORDER"
    wrong = [
        f"{file} imports {'.'.join(name)}"
        for module in modules
        for file, name in imports(PACKAGE / module)
        if name[0] == "fusewright" and ranks.get("".join(name[1:2]), 0) > ranks[module]
    ]
    assert not wrong


@pytest.mark.parametrize("layer", ["core", "runtime"])
def test_running_needs_neither_xdsl_nor_onnx(layer):
    assert not [file for file, name in imports(PACKAGE / layer) if name[0] in ("xdsl", "onnx")]


@pytest.mark.parametrize("layer", BELOW)
def test_no_other_engine_computes_for_us(layer):
    engines = (["onnxruntime"], ["openvino"], ["onnx", "reference"], ["scipy"], ["torch"])
    found = [
        file
        for file, name in imports(PACKAGE / layer)
        if name[:1] in engines or name[:2] in engines
    ]
    assert not found
