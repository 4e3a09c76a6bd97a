"""Imports point one way, from the command line down to the core."""

import ast
import os
import pkgutil
from graphlib import TopologicalSorter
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
    "frontends": {"core", "options", "runtime", "terms", "dialects"},
    "transforms": {"core", "options", "terms", "dialects"},
    "lowering": {"core", "options", "terms", "dialects", "transforms"},
    "backends": {"core", "runtime", "terms", "dialects", "transforms", "lowering"},
}
# All of the package, from the bottom up.
ORDER = [
    *("core", "options", "formats", "runtime", "terms", "dialects", "frontends", "transforms"),
    *("lowering", "backends", "extending", "plugin", "measure", "debugging", "pipeline"),
    *("pass_manager", "caching", "restoring", "compiler", "session", "onnx_backend"),
    *("torch_backend", "ir", "language", "explaining", "reducing", "cli"),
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
    ranks = {name: rank for rank, name in enumerate(ORDER)}
    modules = {found.name for found in pkgutil.iter_modules([str(PACKAGE)])} - {"__main__"}
    assert modules == ranks.keys(), "give each module its place in ORDER"
    wrong = [
        f"{file} imports {'.'.join(name)}"
        for module in modules
        for file, name in imports(PACKAGE / module)
        if name[0] == "fusewright" and ranks.get("".join(name[1:2]), 0) > ranks[module]
    ]
    assert not wrong


def run_imports(node):
    """The names that some code imports when it runs, in functions too."""
    match node:
        case ast.If(test=ast.Name("TYPE_CHECKING")):
            return
        case ast.Import(names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module, names):
            yield from (f"{module}.{alias.name}" for alias in names)
    for child in ast.iter_child_nodes(node):
        yield from run_imports(child)


def test_no_module_imports_itself_through_others():
    walk = os.walk(PACKAGE, followlinks=True)
    paths = [Path(at, name) for at, _, names in walk for name in names if name.endswith(".py")]
    dotted = (".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in paths)
    files = {name.removesuffix(".__init__"): path for name, path in zip(dotted, paths)}
    graph = {
        module: {
            name if name in files else name.rpartition(".")[0]
            for name in run_imports(ast.parse(path.read_text()))
        }
        for module, path in files.items()
    }
    assert "fusewright.dialects.base" in graph["fusewright.transforms.passes"]
    TopologicalSorter(graph).prepare()  # It raises an error that lists a cycle.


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
    # These read PyTorch's graphs and tensors into plain data. The converters see only that.
    readers = ("capture", "decompositions", "exported", "memory")
    assert not {*found} - {Path(f"frontends/torch/{name}.py") for name in readers}
