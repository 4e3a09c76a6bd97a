"""IR text, at any level, as a model."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from io import BytesIO, TextIOWrapper
from pathlib import Path

from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.utils.exceptions import DiagnosticException, ParseError

from fusewright.core import extensions
from fusewright.core import symbolic as sym
from fusewright.core import text as texts
from fusewright.core.errors import ModelError, OptionError
from fusewright.core.target import TARGETS
from fusewright.dialects import locations, loop, program
from fusewright.dialects.attributes import TargetAttr, TensorType
from fusewright.dialects.base import Op, require
from fusewright.frontends import sizes

_START = re.compile(
    r'^[^\S\n]*("?(builtin\.module|(func|util)\.func)\b|module\b.*\{|#\w+ = (affine_map<|loc\())',
    re.MULTILINE,
)
# Our own type is `!graph.tensor`.
_BUILTIN_TENSOR = re.compile(r'//.*|"(?:[^"\\\n]++|\\.)*+"|(?P<type>tensor(?<![\w.]tensor)<)')
# Bytes. How far into a file its first op may be.
_HEAD = 1 << 16
_COMMENT_OR_STRING = re.compile(
    r'//.*|"(?:[^"\\\n\v\f]++|\\["nt\\]|\\[0-9A-Fa-f]{2})*+"|(?P<bad>")|(?P<space>[^\S\x00-\x7f])'
)
# What xDSL's parsers raise where they have no check of their own, as for a number too long.
_UNCHECKED = (ValueError, OverflowError, NotImplementedError, RecursionError)


def _characters(data: bytes, errors: str) -> str:
    """The text in UTF-8, 16 or 32, with plain line ends."""
    return TextIOWrapper(BytesIO(data), json.detect_encoding(data), errors).read()


def looks_like_ir(data: bytes) -> bool:
    head = _characters(data[:_HEAD], "replace")
    return "\0" not in head and _START.search(head) is not None


def is_upstream(data: bytes) -> bool:
    """Whether IR text computes on MLIR's own tensors, as linalg does, and not on ours."""
    return any(found["type"] for found in _BUILTIN_TENSOR.finditer(_characters(data, "replace")))


def decode(data: bytes, name: object) -> str:
    """The text, with its strings checked: xDSL takes exponential time to refuse a bad one.

    Outside strings, the no-break spaces that come with text from a web page become plain ones.
    """
    try:
        text = _characters(data, "strict")
    except UnicodeDecodeError as error:
        raise ModelError(f"{name} is not UTF-8 text ({error.reason}). Save it as that.") from error

    def checked(found: re.Match[str]) -> str:
        if found["bad"]:
            line = text.count("\n", 0, found.start()) + 1
            raise ModelError(
                f"{name}:{line}: a string has no closing quote, or has a lone backslash. Close it, "
                "and double each backslash."
            )
        return " " if found["space"] else found[0]

    text = _COMMENT_OR_STRING.sub(checked, text)
    texts.require_shallow(text, name)
    return text


def parse(data: bytes, path: Path, shapes: Mapping[str, object]) -> ModuleOp:
    if shapes:
        raise OptionError(f"{path} is IR text, whose shapes are set; leave out the shapes option")
    parser = locations.LocatingParser(program.new_context(), decode(data, path), str(path))
    try:
        module = parser.parse_module()
        _require_header(module)
        program.adopt(module, path.parent)
        locations.verify(module)
        _require_entry(program.main_function(module))
    except (ParseError, DiagnosticException) as error:
        raise ModelError(f"{path} is not valid IR: {error}") from error
    except _UNCHECKED as error:
        if extensions.caused(error):
            raise
        raise ModelError(f"{path} is not valid IR: {error!r:.300}") from error
    return module


def _require_header(module: ModuleOp) -> None:
    for name, kind in program.HEADER.items():
        found = module.attributes.get(name)
        require(found is None or isinstance(found, kind), f"expected a {kind.name} as its {name}")
    target = program.target_of(module)
    is_known = target.name in TARGETS and target.vector_bytes in (4, 16, 32, 64)
    is_sane = 8 <= target.registers <= 256 and 1 << 10 <= target.l1 <= target.l2 <= 1 << 32
    require(is_known and is_sane, f"no machine has the target {TargetAttr(target).spell()}")


def _require_entry(function: FuncOp) -> None:
    """What a model needs beyond valid IR: a signature that fits its function, and the limits."""
    require(len(function.body.blocks) == 1, "expected a function of one block")
    block = function.body.block
    require(isinstance(block.last_op, ReturnOp), "expected a function that ends in func.return")
    signature, results = program.signature_of(function), program.returned(function)
    for ports in (signature.inputs, signature.outputs, signature.optional):
        for name, dtype, shape in ports:
            TensorType.of(dtype, shape)
            sizes.require_bounded(shape, dtype.itemsize, f"the port {name!r}")
    for name, _, shape in signature.inputs:
        are_plain = all(isinstance(size, int) or sym.as_name(size) for size in shape)
        require(are_plain, f"expected numbers and symbols in the shape of {name!r}: {list(shape)}")
    names = [port.name for port in signature.inputs]
    require(len(set(names)) == len(names), f"expected inputs with distinct names, found {names}")
    defined = {name for op in block.ops if isinstance(op, Op) for name in op.symbols_after()}
    unknown = sorted(set(signature.found) - defined)
    require(not unknown, f"the outputs' shapes use {unknown}, which nothing defines")

    require(not (why := signature.form_obstacle() or signature.state_obstacle()), why or "")

    inputs, outputs = signature.stored
    found = [value.type for value in (*block.args, *results)]
    if any(isinstance(op, loop.KernelOp) for op in block.ops) or MemRefType in map(type, found):
        outputs = sorted(outputs, key=signature.is_sized_by_run)
        expected = [loop.buffer_type(port.dtype) for port in (*inputs, *outputs)]
        count = sum(map(signature.is_sized_by_run, outputs))
    else:
        expected = [TensorType.of(*port[1:]) for port in (*inputs, *outputs)]
        count = len(signature.outputs)
    require(
        (found, len(results)) == (expected, count),
        "its inputs and outputs do not fit its function: expected the types "
        f"{', '.join(map(str, expected))}, the last {count} of them returned",
    )
    for op in function.walk():
        sizes.require_bounded_results(op)
