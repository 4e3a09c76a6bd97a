"""Changing a model's ports for the way in which it will be used."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from xdsl.dialects.func import FuncOp
from xdsl.rewriter import InsertPoint

from fusewright.core import symbolic as sym
from fusewright.core.errors import OptionError
from fusewright.core.signature import Signature
from fusewright.core.state import State
from fusewright.core.symbolic import Index
from fusewright.dialects import program
from fusewright.dialects.base import Op, origin_of
from fusewright.dialects.graph.builder import Builder
from fusewright.frontends.inputs import Size

_PAST = re.compile(r"past_key_values|past")


def paired(inputs: list[str], outputs: list[str]) -> dict[str, str]:
    """Each input whose name starts with past_key_values or past, and its output of present."""
    found = {name: _PAST.match(name) for name in inputs}
    names = {name: f"present{name[past.end() :]}" for name, past in found.items() if past}
    return {name: output for name, output in names.items() if output in outputs}


def _states(signature: Signature, given: Mapping[str, str] | str) -> tuple[State, ...]:
    inputs, outputs = (
        {x.name: x for x in ports} for ports in (signature.inputs, signature.outputs)
    )
    if isinstance(given, str) and not (given := paired([*inputs], [*outputs])):
        raise OptionError(
            'state="auto" pairs inputs named past_key_values.* with outputs named present.*, and '
            'the model has none. Name them, as in state={"input": "output"}.'
        )
    for name, output in given.items():
        for kind, wanted, ports in (("input", name, inputs), ("output", output, outputs)):
            if wanted not in ports:
                raise OptionError(f"state names the {kind} {wanted!r}, but they are {[*ports]}")
    states = tuple(State(*pair) for pair in given.items())
    if why := replace(signature, states=states).state_obstacle():
        raise OptionError(why)
    return states


def keep_state(function: FuncOp, given: Mapping[str, str] | str) -> None:
    signature = program.signature_of(function)
    if signature.states:
        raise OptionError("the IR names its states already; leave out the state option")
    program.set_signature(function, replace(signature, states=_states(signature, given)))


def own_lengths(function: FuncOp) -> dict[str, list[Size]]:
    """The shapes that give a growing state a size of its own, where it shares an input's name."""
    signature = program.signature_of(function)
    shared, ones = signature.without_state.given, dict.fromkeys(signature.given, 1)

    def label(size: Index) -> Size:
        return size if isinstance(size, int) else signature.labels.get(str(size), str(size)) or None

    def own(old: Index, new: Index) -> Size:
        is_shared = sym.as_name(old) in shared and sym.symbols(old) <= sym.symbols(new) <= {*ones}
        return f"{label(old)}_so_far" if is_shared and sym.evaluate(new, ones) > 1 else label(old)

    return {
        before.name: shape
        for _, before, after in signature.state_ports
        if (shape := [*map(own, before.shape, after.shape)]) != [*map(label, before.shape)]
    }


def _keep_last(function: FuncOp, name: str) -> None:
    """Have an output of [batch, sequence, ...] give only the end of its sequence."""
    signature, end = program.signature_of(function), function.body.block.last_op
    assert end
    place = [port.name for port in signature.outputs].index(name)
    maker = end.operands[place].owner
    b = Builder(InsertPoint.before(end), origin_of(maker) if isinstance(maker, Op) else ())
    if (whole := b.tensor(end.operands[place])).rank < 3 or whole.shape[1] == 1:
        return
    b.check([whole.shape[1] - 1], "expected at least one token")
    last = whole.narrow(1, sym.maximum(whole.shape[1] - 1, 0), 1)
    end.operands[place] = last.value
    outputs = [x._replace(shape=last.shape) if x.name == name else x for x in signature.outputs]
    program.set_signature(function, replace(signature, outputs=tuple(outputs)))
    function.update_function_type()


def use_as_decoder(function: FuncOp) -> None:
    signature = program.signature_of(function)
    inputs, outputs = ([port.name for port in x] for x in (signature.inputs, signature.outputs))
    _keep_last(function, "logits" if "logits" in outputs else outputs[0])
    if caches := paired(inputs, outputs):
        keep_state(function, caches)
