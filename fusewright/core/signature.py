"""What a model takes and gives."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import DType
from fusewright.core.state import State
from fusewright.core.symbolic import Index, Shape

# What exporters call the size along which a cache grows.
_LENGTH = re.compile("past|seq|len|cache", re.IGNORECASE)
# The symbol that random ops without a seed draw from. Each run gives it a new value.
SEED = "seed_"
FORM_CONTAINERS = ("sequence", "map", "maps")
FORM_ELEMENTS = (
    *("text", "int2", "uint2", "int4", "uint4", "float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"),
)


class Port(NamedTuple):
    """An input or an output. Each size of an input is a number or a lone symbol."""

    name: str
    dtype: DType
    shape: Shape


class Form(NamedTuple):
    """An input or an output that is more than an array of one of the dialect's types.

    The port of its own `name` has the elements. A `container` adds another: a "sequence" its
    `shapes`, with a row for each item that -1 fills up; a "map" its `keys`; and "maps", which are
    the rows of a matrix, their common keys. An optional adds `present`.

    `element` is "text" for strings as `core.letters` has them, or the name in ml_dtypes of a narrow
    type: an integer is held in a byte, and a float as its bits. `item` is the shape that the items
    of an input sequence are declared to have.
    """

    name: str
    container: str = ""
    is_optional: bool = False
    element: str = ""
    item: tuple[int | None, ...] | None = None

    @property
    def shapes(self) -> str:
        return f"{self.name}.shapes"

    @property
    def keys(self) -> str:
        return f"{self.name}.keys"

    @property
    def present(self) -> str:
        return f"{self.name}.present"

    @property
    def ports(self) -> list[str]:
        second = [self.shapes if self.container == "sequence" else self.keys] * bool(self.container)
        return [self.name, *second, *[self.present] * self.is_optional]


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    # Inputs that have a default value, which was compiled in.
    optional: tuple[Port, ...] = ()
    # The user's name for each symbol that could not keep it; "" where there was none.
    labels: Mapping[str, str] = field(default_factory=dict)
    # The names of the ports that hold strings. The model sees each string as an i64: its place in
    # `vocabulary`, or else a number past that, which is its own for one run.
    strings: tuple[str, ...] = ()
    vocabulary: tuple[str, ...] = ()
    states: tuple[State, ...] = ()
    # Whether a run needs a value for `SEED`.
    draws: bool = False
    forms: tuple[Form, ...] = ()

    def form_of(self, name: str) -> Form:
        return next((form for form in self.forms if form.name == name), Form(name))

    def named(self, ports: tuple[Port, ...]) -> list[Port]:
        """Keep the ports that users know by name, and drop the extra ones that forms add."""
        further = {name for form in self.forms for name in form.ports[1:]}
        return [port for port in ports if port.name not in further]

    @cached_property
    def given(self) -> tuple[str, ...]:
        """The symbols that are known before a run: the inputs' sizes, and then the seed."""
        sizes = sym.symbols(*(size for port in self.inputs for size in port.shape))
        return (*sorted(sizes), *[SEED] * self.draws)

    @cached_property
    def found(self) -> tuple[str, ...]:
        """The symbols in the outputs' shapes that only the run finds."""
        needed = sym.symbols(*(size for port in self.outputs for size in port.shape))
        return tuple(sorted(needed.difference(self.given)))

    def is_sized_by_run(self, port: Port) -> bool:
        return not sym.symbols(*port.shape).isdisjoint(self.found)

    @cached_property
    def without_state(self) -> Signature:
        """The signature of a stream, which neither takes nor gives the states."""
        inputs, outputs = {x.input for x in self.states}, {x.output for x in self.states}
        return replace(
            self,
            inputs=tuple(port for port in self.inputs if port.name not in inputs),
            outputs=tuple(port for port in self.outputs if port.name not in outputs),
            states=(),
        )

    @cached_property
    def state_ports(self) -> list[tuple[State, Port, Port]]:
        """Each state with its input and its output."""
        inputs, outputs = ({x.name: x for x in ports} for ports in (self.inputs, self.outputs))
        return [(state, inputs[state.input], outputs[state.output]) for state in self.states]

    @cached_property
    def placed(self) -> list[tuple[int, int]]:
        """For each state that grows in place, the positions of its input and of its output."""
        found = ((before, after) for state, before, after in self.state_ports if state.layout)
        return [(self.inputs.index(before), self.outputs.index(after)) for before, after in found]

    @cached_property
    def stored(self) -> tuple[list[Port], list[Port]]:
        """The inputs and the outputs as the function has them, with the layouts of states."""
        inputs, outputs = {}, {}
        for (name, output, layout), _, port in self.state_ports:
            if layout:
                kind = layout.dtype, layout.shape(port.shape)
                inputs[name], outputs[output] = Port(name, *kind), Port(output, *kind)
        taken = [inputs.get(x.name, x) for x in self.inputs]
        return taken, [outputs.get(x.name, x) for x in self.outputs]

    @cached_property
    def first_sizes(self) -> dict[str, Index]:
        """What the sizes that only states have are in a stream's first run.

        One that the other inputs decide has that value, and one that grows is 0. Any other is
        taken for the batch, which is the first size of the first input.
        """
        others = self.without_state
        batch = next((x.shape[0] for x in others.inputs if len(x.shape) > 1), 1)
        sizes: dict[str, Index] = {}
        for _, before, after in self.state_ports:
            for name, size in zip(map(sym.as_name, before.shape), after.shape):
                if not name or name in others.given:
                    continue
                if (needed := sym.symbols(size)) <= set(others.given):
                    sizes[name] = 0 if needed and self._is_length(name) else size
                elif self._grows(name, size):
                    sizes[name] = 0
                else:
                    sizes.setdefault(name, batch)
        return sizes

    def _grows(self, symbol: str, size: Index) -> bool:
        """Whether a run makes a size of 0 larger. If data decides that, only its name can tell."""
        if symbol not in (needed := sym.symbols(size)):
            return self._is_length(symbol)
        return bool(sym.evaluate(size, dict.fromkeys(needed, 1) | {symbol: 0}) > 0)

    def _is_length(self, symbol: str) -> bool:
        return bool(_LENGTH.search(self.labels.get(symbol, symbol)))

    def form_obstacle(self) -> str | None:
        """Say why the ports are not those that `forms` needs, or give None if they are."""
        sides = [[port.name for port in ports] for ports in (self.inputs, self.outputs)]
        for form in self.forms:
            own = [names for names in sides if form.name in names]
            if not own or any(port not in names for names in own for port in form.ports):
                return f"the form of {form.name!r} needs the ports {form.ports}"
        return None

    def state_obstacle(self) -> str | None:
        """Say why the outputs cannot refill the inputs as `states` asks, or give None."""
        names = [{x.name for x in ports} for ports in (self.inputs, self.outputs)]
        for side, known in enumerate(names):
            listed = [state[side] for state in self.states]
            if len(set(listed)) < len(listed) or not known.issuperset(listed):
                return f"each state needs an input and an output of its own, found {listed}"
        for (_, _, layout), before, after in self.state_ports:
            sizes = [x for x in zip(before.shape, after.shape) if not sym.symbols(*x)]
            fits = (before.dtype, len(before.shape)) == (after.dtype, len(after.shape))
            fits &= all(self.form_of(x.name) == Form(x.name) for x in (before, after))
            if not fits or any(old != new for old, new in sizes) or before.name in self.strings:
                kinds = [f"{x.name!r} of {x.dtype} {list(x.shape)}" for x in (after, before)]
                return "the output {} cannot refill the input {}".format(*kinds)
            if why := layout and layout.obstacle(len(after.shape)):
                return why
        return None
