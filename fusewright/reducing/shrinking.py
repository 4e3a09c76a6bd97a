"""Shrinking a model that fails to a few nodes that fail in the same way."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import onnx
from onnx import external_data_helper, numpy_helper

from fusewright.core import text as texts
from fusewright.core.dtypes import Array
from fusewright.core.errors import Error, ModelError, OptionError
from fusewright.core.report import Report
from fusewright.core.signature import Port, Signature
from fusewright.debugging import execution
from fusewright.dialects import program
from fusewright.frontends import reading
from fusewright.frontends.inputs import InputReader, Shapes
from fusewright.frontends.onnx import importer, loading
from fusewright.frontends.onnx.ports import input_of, port_type, required_inputs
from fusewright.frontends.onnx.storage import Storage
from fusewright.frontends.torch.sources import is_archive
from fusewright.measure import feeds
from fusewright.reducing import cutting, search
from fusewright.reducing.cutting import Reproducer
from fusewright.reducing.failures import BAD_FLAGS, Failure
from fusewright.runtime.model import Model

_STRING = onnx.TensorProto.STRING


class Reduction(NamedTuple):
    case: Reproducer
    failure: Failure
    trials: int


class _Idle:
    """An engine that accepts any inputs."""

    def run(self, arrays: list[Array], sizes: object) -> list[Array]:
        return []


def reproducer_of(
    path: Path, shapes: Shapes, read: Callable[[Signature], Mapping[str, Array]]
) -> Reproducer:
    """Load a model with its data and `shapes` written into it, and the inputs that `run` uses."""
    if is_archive(path):
        raise ModelError(
            f"reduce cuts ONNX nodes, and {path} is PyTorch's. Reduce what `compile --emit onnx` "
            "writes for it."
        )
    model = loading.decoded(loading.parse(texts.contents(path), str(path)))
    for tensor in filter(external_data_helper.uses_external_data, model.graph.initializer):
        tensor.CopyFrom(
            numpy_helper.from_array(loading.stored_array(tensor, Storage(path)), tensor.name)
        )
    try:  # That of attributes and subgraphs.
        onnx.load_external_data_for_model(model, str(path.parent))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise OptionError(f"cannot read the data of {path}: {error}") from error
    declared = required_inputs(model.graph)
    ports = InputReader(shapes).ports([*map(input_of, declared)])
    for value, port in zip(declared, ports) if shapes else ():
        sizes = [size if isinstance(size, int) else str(size) for size in port.shape]
        code = value.type.tensor_type.elem_type
        value.CopyFrom(onnx.helper.make_tensor_value_info(value.name, code, sizes))
    defaults = {tensor.name: tensor for tensor in importer.defaults_of(model)}
    signature = Signature(
        tuple(ports),
        (),
        tuple(Port(x.name, port_type(x.data_type), tuple(x.dims)) for x in defaults.values()),
        strings=tuple(x.name for x in declared if x.type.tensor_type.elem_type == _STRING),
    )
    given = dict(read(signature))
    for name in defaults.keys() & given:
        defaults[name].CopyFrom(numpy_helper.from_array(given.pop(name), name))
    with suppress(Exception):  # This may be the very failure that is to be reduced.
        runnable = execution.model_of(program.main_function(reading.read(model, {})))
        return Reproducer(model, feeds.complete(runnable, given))
    return Reproducer(model, feeds.complete(Model(signature, _Idle(), Report()), given))


def reduce(
    case: Reproducer, failure_of: Callable[[Reproducer], Failure | None], say: Callable[[str], None]
) -> Reduction:
    """Find the fewest nodes that fail as the whole model does. `say` is told of each step."""
    if (first := failure_of(case)) is None:
        raise Error("the model does not fail with these flags and inputs, so nothing can be cut")
    if first.kind == BAD_FLAGS:
        raise OptionError(first.text)
    say(f"{len(case.model.graph.node)} nodes fail: {first.text}")
    cutter, best, trials = cutting.Cutter(case), (case, first), 1

    def fails(candidate: Reproducer | None) -> bool:
        nonlocal best, trials
        trials += candidate is not None
        found = candidate and failure_of(candidate)
        if not candidate or not found or found.kind != first.kind:
            return False
        if (count := len(candidate.model.graph.node)) < len(best[0].model.graph.node):
            say(f"{count} {'nodes still fail' if count > 1 else 'node still fails'}")
        if count <= len(best[0].model.graph.node):
            best = candidate, found
        return True

    # Fixed sizes make the plainer case, unless the failure is in the handling of symbolic ones.
    count = len(cutter.nodes)
    is_open = any(
        not dim.HasField("dim_value")
        for value in case.model.graph.input
        for dim in value.type.tensor_type.shape.dim
    )
    symbolic = is_open and not fails(cutter.cut(range(count), symbolic=False))
    search.smallest(count, lambda kept: fails(cutter.cut(kept, symbolic)))
    fails(best[0]._replace(model=cutting.with_output_types(best[0].model)))
    return Reduction(*best, trials)
