"""The C that keeps a model's state between its runs."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from string import Template

from fusewright.backends.c import syntax
from fusewright.backends.c.folder.ports import element_count
from fusewright.core import symbolic as sym
from fusewright.core.signature import Port, Signature

_DECLARATIONS = """\
/* The state of one series of runs, on the heap. It starts as zeros, or empty along the axis on
   which it grows, and a run that fails leaves it as it was. Any context can run a stream. */
typedef struct {name}_stream {name}_stream;

/* Gives NULL if there is no memory. */
{name}_stream *{name}_stream_new(void);
void {name}_stream_reset({name}_stream *stream);
void {name}_stream_free({name}_stream *stream);

"""


class Streams:
    """The lines that `NAME_run` has around its call. Without states, there are none."""

    def __init__(self, signature: Signature, name: str, fields: dict[str, str]) -> None:
        """`fields` has the C of each symbol."""
        self.signature, self.name, self.fields = signature, name, fields
        self.states = list(enumerate(signature.state_ports))

    @property
    def declarations(self) -> str:
        return _DECLARATIONS.format(name=self.name) if self.states else ""

    @property
    def definitions(self) -> str:
        if not self.states:
            return ""
        rank = max(1, *(len(before.shape) for _, (_, before, _) in self.states))
        template = Template(Path(__file__).with_name("stream.c").read_text())
        return template.substitute(name=self.name, count=len(self.states), rank=rank)

    def buffer(self, port: Port, is_input: bool) -> str | None:
        """Where the run finds a state's input or puts its output, unless it sizes that itself."""
        for number, (state, before, after) in self.states:
            if port == (before if is_input else after):
                which = "now" if is_input or state.layout else "next"
                return f"stream->states[{number}].{which}.memory"
        return None

    def _shape(self, port: Port) -> str:
        sizes = ", ".join(syntax.index(sym.maximum(size, 0), self.fields) for size in port.shape)
        return f"(int64_t[]){{{sizes or 0}}}, {len(port.shape)}"

    def _bytes(self, port: Port) -> str:
        return syntax.index(element_count(port) * port.dtype.itemsize, self.fields)

    def before(self) -> Iterator[str]:
        first = dict(self.signature.first_sizes)
        for number, (_, before, _) in self.states:
            for axis, name in enumerate(map(sym.as_name, before.shape)):
                if name and name in first:
                    start = syntax.index(sym.maximum(first.pop(name), 0), self.fields)
                    kept = f"stream->states[{number}].shape[{axis}]"
                    yield f"{self.fields[name]} = stream->has_run ? {kept} : {start};"
        stored = {port.name: port for port in self.signature.stored[0]}
        for number, (state, before, after) in self.states:
            own, size = f"&stream->states[{number}]", self._bytes(stored[before.name])
            yield f"if ((status = take({own}, stream->has_run, {self._shape(before)}, {size})))"
            yield "    return status;"
            if not (state.layout or self.signature.is_sized_by_run(after)):
                yield f"if (!make_room({own}.next, {self._bytes(after)})) return FW_NO_MEMORY;"

    def after(self, places: list[Port]) -> Iterator[str]:
        """Give the lines after the call. `places` are the outputs, in the order of `ports`."""
        if not self.states:
            return
        yield "if (status) return status;"
        for number, (_, _, after) in self.states:
            if self.signature.is_sized_by_run(after):
                own, size = f"stream->states[{number}].next", self._bytes(after)
                place = len(self.signature.inputs) + places.index(after)
                yield f"if (!make_room(&{own}, {size})) return FW_NO_MEMORY;"
                yield f"memcpy({own}.memory, ports[{place}], (size_t)({size}));"
        for number, (state, _, after) in self.states:
            yield f"keep(&stream->states[{number}], {int(not state.layout)}, {self._shape(after)});"
        yield "stream->has_run = 1;"
