"""An ONNX model as a function of the graph dialect."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import onnx
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region
from xdsl.rewriter import InsertPoint

from fusewright.core import symbolic as sym
from fusewright.core.cases import FIRST_CASE, Case, OpenInputsError
from fusewright.core.dtypes import F32
from fusewright.core.errors import ModelError, UnsupportedError
from fusewright.core.signature import Port, Signature
from fusewright.dialects import program
from fusewright.dialects.attributes import TensorType
from fusewright.dialects.scopes import uses_seed
from fusewright.frontends import sizes
from fusewright.frontends.inputs import InputReader, Shapes
from fusewright.frontends.onnx import census, halves, loading, openings, schemas
from fusewright.frontends.onnx.boundary import Boundary
from fusewright.frontends.onnx.encodings import NeedsLettersError
from fusewright.frontends.onnx.node import MisfitError
from fusewright.frontends.onnx.ports import (
    constant_names,
    declared_shape,
    input_of,
    port_type,
    required_inputs,
)
from fusewright.frontends.onnx.scope import Scope, functions_of
from fusewright.frontends.onnx.storage import Storage

# From this IR version on, an initializer that is also an input is a default for that input.
_DEFAULTS_SINCE = 4
_STRING = onnx.TensorProto.STRING


def admitted(model: onnx.ModelProto) -> onnx.ModelProto:
    """A model that is safe to walk: it is within the limits, and all of its names are text."""
    census.require_within_limits(model.graph, functions_of(model))
    return loading.decoded(model)


def _can_feed(code: int) -> bool:
    try:
        port_type(code)
    except UnsupportedError:
        return False
    return True


def defaults_of(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    """The default values of the optional inputs, in the order of the inputs."""
    initializers = {tensor.name: tensor for tensor in model.graph.initializer}
    names = (value.name for value in model.graph.input if model.ir_version >= _DEFAULTS_SINCE)
    defaults = (initializers[name] for name in names if name in initializers)
    return [tensor for tensor in defaults if _can_feed(tensor.data_type)]


def import_model(
    model: onnx.ModelProto,
    storage: Storage,
    shapes: Shapes,
    case: Case = FIRST_CASE,
    fixed: Mapping[str, float] | None = None,
) -> ModuleOp:
    """The model in the graph dialect. Optional inputs are constants, unless the case feeds them.

    The inputs in `fixed` are constants too, full of one value each.
    """
    _require_opset(model)
    build = partial(_in_case, model, storage, shapes, fixed or {})
    try:
        return build(case)
    except MisfitError as error:
        # The inputs may be meant otherwise than they are declared, which a run will show.
        left = [x for x in required_inputs(model.graph) if x.name not in shapes]
        for reading in () if case.shapes else openings.other_readings(left):
            with suppress(ModelError):
                build(case._replace(shapes=tuple(reading.items())))
                break
        else:
            raise
        return build(case, cause=str(error))


def _in_case(
    model: onnx.ModelProto,
    storage: Storage,
    shapes: Shapes,
    fixed: Mapping[str, float],
    case: Case,
    cause: str = "",
) -> ModuleOp:
    build = partial(_imported, model, storage, shapes, fixed, case, cause)
    for spells in (False, True):
        with suppress(NeedsLettersError):
            return openings.with_good_guesses(partial(build, spells), dict(case.facts))
    raise UnsupportedError(
        "a model that reads the letters of strings cannot take strings in a sequence, or as the "
        "keys of a map"
    )


def _imported(
    model: onnx.ModelProto,
    storage: Storage,
    shapes: Shapes,
    fixed: Mapping[str, float],
    case: Case,
    cause: str,
    spells: bool,
    facts: Mapping[str, bool],
    guessed: dict[str, bool],
) -> ModuleOp:
    """One attempt at the import. With `spells`, strings come in as letters and not as ids.

    With a `cause`, or an input that has no shape, it raises OpenInputsError and imports no node.
    """
    graph, block, fed, anew = model.graph, Block(), case.fed, dict(case.shapes)
    b = sizes.BoundedBuilder(InsertPoint.at_end(block))
    b.start_case(facts, guessed)
    scope = Scope.of(model, b, storage)
    boundary = Boundary(scope.b, spells)
    scope.require_supported(graph.node)
    if not graph.output:
        raise ModelError("the model has no outputs. Export it again.")
    constant = constant_names(graph).difference(fed)
    # The shape of an optional input matters only once it is fed, but a wrong one is wrong now.
    unfed = {tensor.name for tensor in defaults_of(model)} & constant & shapes.keys()
    unfed_inputs = [input_of(v) for v in graph.input if v.name in unfed]
    InputReader({name: shapes[name] for name in unfed}).ports(unfed_inputs)
    declared, shapes = boundary.plain_inputs(
        [openings.redeclared(v, anew) for v in graph.input if v.name not in constant],
        {name: shape for name, shape in shapes.items() if name not in {*unfed, *anew}},
    )
    reader, scope.vocabulary.is_open = InputReader(shapes), bool(boundary.strings)
    inputs = reader.ports([*map(input_of, declared)])
    settled = [port for port in inputs if port.name in fixed]
    inputs = [port for port in inputs if port not in settled]
    optional = [
        Port(tensor.name, port_type(tensor.data_type), tuple(tensor.dims))
        for tensor in defaults_of(model)
        if tensor.name not in fed
    ]
    strings = [
        v.name
        for v in graph.input
        if v.name in constant and v.type.tensor_type.elem_type == _STRING
    ]

    def signature_with(outputs: Iterable[Port]) -> Signature:
        return Signature(
            tuple(inputs),
            tuple(outputs),
            tuple(optional),
            reader.labels,
            tuple(dict.fromkeys(strings + boundary.strings)),
            tuple(scope.vocabulary.ids),
            forms=tuple(boundary.forms.values()),
        )

    shapeless = [v.name for v in declared if declared_shape(v) is None and v.name not in shapes]
    if cause or shapeless:
        cause = cause or f"the input {shapeless[0]!r} has no shape"
        strings += [v.name for v in graph.output if v.type.tensor_type.elem_type == _STRING]
        raise OpenInputsError(
            f"{cause}. Give the inputs' shapes with `shapes`, or run the model, which finds them.",
            signature_with(map(_declared_output, graph.output)),
        )
    for port in inputs:
        block.insert_arg(TensorType.of(port.dtype, port.shape), len(block.args))
    function = FuncOp("main", (block.arg_types, ()), Region(block))
    module = program.new_module(function)
    given = {x.name: scope.b.full(x.shape, fixed[x.name], x.dtype) for x in settled}
    given |= {port.name: scope.b.tensor(x) for port, x in zip(inputs, block.args)}
    made = scope.graph(graph, boundary.given(given), "main")
    results = [port for pair in zip(graph.output, made) for port in boundary.output(*pair)]
    block.add_op(ReturnOp(*(x.value for _, x in results)))
    function.update_function_type()
    halves.compute_in_f32(function)
    sizes.check_in_run(function)
    signature = signature_with(Port(name, x.dtype, x.shape) for name, x in results)
    program.set_signature(function, replace(signature, draws=uses_seed(function)))
    return module


def _declared_output(value: onnx.ValueInfoProto) -> Port:
    """An output's port, as far as it is known before any node is imported."""
    code = value.type.tensor_type.elem_type
    sizes = declared_shape(value) or ()
    shape = tuple(size if isinstance(size, int) else sym.symbol("unknown_") for size in sizes)
    return Port(value.name, port_type(code) if code and _can_feed(code) else F32, shape)


def _require_opset(model: onnx.ModelProto) -> None:
    newest = onnx.defs.onnx_opset_version()
    if not 1 <= (version := schemas.opsets_of(model).get("", newest)) <= newest:
        raise UnsupportedError(
            f"the model has opset {version}, and the newest that is supported is {newest}. "
            "Convert it with onnx.version_converter, or export it again."
        )
