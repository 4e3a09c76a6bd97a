"""Filling the templates in, and writing the folder."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from string import Template

from xdsl.dialects.builtin import ModuleOp

import fusewright
from fusewright.backends.c import printer, syntax, toolchain
from fusewright.backends.c.folder import ports
from fusewright.backends.c.folder.ports import Tensor, string
from fusewright.backends.c.folder.streams import Streams
from fusewright.core import files, weights
from fusewright.core.errors import Error
from fusewright.dialects import program

# Bytes of the arena for the runtime's own structures. The C asserts the first two.
_CONTEXT_BYTES, _POOL_BYTES, _SLOT_BYTES = 256, 512, 24
# In the folder: the checksums of the text files that were written there.
_CHECKSUMS = ".fusewright"

_MAKEFILE = """\
# `make` builds {name}.o and the example, main. `make THREADS=0` does so without pthreads.
THREADS = 1
CFLAGS ?= -Wall -Wextra
# The model's results depend on these. Never add -ffast-math.
MODEL_FLAGS = {flags}
THREAD_FLAGS_1 = -DFW_THREADS=1 -pthread
THREAD_FLAGS = $(THREAD_FLAGS_$(THREADS))

main: main.c {name}.h {name}.o
\t$(CC) -std=c11 -O2 $(THREAD_FLAGS) $(CFLAGS) $(LDFLAGS) main.c {name}.o -lm -o $@

{name}.o: {name}.c {name}.h {headers}
\t$(CC) $(MODEL_FLAGS) $(THREAD_FLAGS) $(CFLAGS) -c {name}.c -o $@

clean:
\trm -f main {name}.o

.PHONY: clean
"""


def _lines(lines: Iterable[str], depth: int = 0) -> str:
    return "".join(f"{'    ' * depth}{line}".rstrip() + "\n" for line in lines)


class _Folder:
    def __init__(self, module: ModuleOp, name: str) -> None:
        self.name, self.target = name, program.target_of(module)
        self.source = printer.print_module(module)
        self.signature = program.signature_of(program.main_function(module))
        self.tensors = ports.tensors_of(self.signature, name)
        self.symbols = self.signature.given + self.signature.found
        self.fields = {symbol: f"sizes->{syntax.symbol(symbol)}" for symbol in self.symbols}
        self.streams = Streams(self.signature, name, self.fields)
        # The sizes that the caller gives, and not a stream.
        self.given = self.signature.without_state.given

    def texts(self) -> dict[str, str]:
        """Give the text of each file, by its name."""
        values = self._memory() | self._interface() | self._example()
        values |= {"name": self.name, "NAME": self.name.upper(), "target": self.target.name}
        values |= {"version": fusewright.__version__, "kernels": self.source.text()}
        texts = {path.name: path.read_text() for path in sorted(toolchain.SUPPORT.glob("fw_*.h"))}
        flags = " ".join(toolchain.FLAGS + self.target.flags)
        texts["Makefile"] = _MAKEFILE.format(name=self.name, flags=flags, headers=" ".join(texts))
        for template in ("api.h", "api.c", "main.c"):
            text = Template(Path(__file__).with_name(template).read_text()).substitute(values)
            texts[template.replace("api", self.name)] = text
        return texts

    def _memory(self) -> dict[str, object]:
        reserved = [size for size in self.source.reserved if isinstance(size, int)]
        scratch = [size for size in self.source.scratch if isinstance(size, int)]
        is_static = [reserved, scratch] == [self.source.reserved, self.source.scratch]
        slots = len(self.source.reserved)
        parts = [weights.ALIGNMENT, _CONTEXT_BYTES, _POOL_BYTES]
        parts += [(slots + 1) * _SLOT_BYTES, *reserved] if is_static else []
        scratch_bytes = weights.align(max(scratch, default=0)) if is_static else 0
        return {
            "is_static": int(is_static),
            "weight_bytes": weights.layout(self.source.arrays)[-1],
            "arena_bytes": sum(weights.align(max(size, 0)) for size in parts),
            "thread_bytes": weights.ALIGNMENT + scratch_bytes,
            "scratch_bytes": scratch_bytes,
            "context_bytes": _CONTEXT_BYTES,
            "pool_bytes": _POOL_BYTES,
            "slots": slots,
            "memory_note": "The model uses no other memory but the stack."
            if is_static
            else "Buffers whose sizes vary come from the heap, and are kept for the next run.",
        }

    def _label(self, symbol: str) -> str:
        return self.signature.labels.get(symbol) or symbol

    def _interface(self) -> dict[str, object]:
        name, given, words = self.name, self.given, self.signature.vocabulary
        declarations, definitions = [], []
        if self.symbols:
            declarations += ["/* The sizes that vary. */", "typedef struct {"]
            for symbol in self.symbols:
                setter = "caller" if symbol in given else "run"
                note = syntax.comment(f"{self._label(symbol)}, which the {setter} sets")
                declarations.append(f"    int64_t {syntax.symbol(symbol)}; {note}")
            declarations += [f"}} {name}_sizes;", ""]
        for tensor in self.tensors:
            declarations.append(self._description(tensor))
            if tensor.is_fixed:
                declarations.append(f"#define {tensor.counter} {tensor.count}")
                continue
            prototype = f"int64_t {tensor.counter}(const {name}_sizes *sizes)"
            declarations.append(f"{prototype};")
            count = syntax.index(tensor.count, self.fields)
            definitions += [f"{prototype} {{", f"    return {count};", "}", ""]
        if self.signature.strings:
            table = f"const char *const {name}_vocabulary[{len(words) + 1}]"
            note = "A string is its place in this list, which ends in NULL, or a number past that."
            declarations += ["", f"/* {note} */", f"extern {table};"]
            entries = (f"    {string(word)}," for word in words)
            definitions += [f"{table} = {{", *entries, "    NULL,", "};", ""]

        parameters = [f"{name}_context *context"]
        parameters += [f"{name}_stream *stream"] * bool(self.signature.states)
        parameters += [f"{name}_sizes *sizes"] * bool(self.symbols)
        parameters += [tensor.parameter for tensor in self.tensors]
        cases = (f"case {n}: return {string(m)};" for n, m in enumerate(self.source.messages, 1))
        return {
            "declarations": _lines(declarations),
            "definitions": _lines(definitions),
            "streams": self.streams.definitions,
            "stream_declarations": self.streams.declarations,
            "run": f"int {name}_run(\n    " + ",\n    ".join(parameters) + ")",
            "run_body": _lines(self._run_body(), 1),
            "messages": _lines(cases, 1),
        }

    def _description(self, tensor: Tensor) -> str:
        port = tensor.port
        kind = "string" if port.name in self.signature.strings else port.dtype.name
        shape = ", ".join(str(size).replace("*", "x") for size in port.shape)
        note = " The context holds it until its next run." * tensor.is_found
        return syntax.comment(f'{tensor.name} is "{port.name}": {kind}[{shape}].{note}')

    def _run_body(self) -> Iterable[str]:
        """Give the lines of `NAME_run`. `fw_main` takes the outputs that it sizes last."""
        signature, names = self.signature, {(x.port, x.is_input): x.name for x in self.tensors}
        outputs = sorted(signature.outputs, key=signature.is_sized_by_run)
        places = [*((x, True) for x in signature.inputs), *((x, False) for x in outputs)]
        pointers = (
            "NULL"
            if signature.is_sized_by_run(place[0])
            else self.streams.buffer(*place) or f"(void *){names[place]}"
            for place in places
        )
        if self.given:
            negative = " || ".join(f"{self.fields[symbol]} < 0" for symbol in self.given)
            yield f"if ({negative}) return NEGATIVE_SIZE;"
        yield "int status;"
        yield from self.streams.before()
        known = [self.fields[symbol] for symbol in signature.given] + ["0"] * len(signature.found)
        yield f"void *ports[] = {{{', '.join(pointers)}}};"
        yield f"int64_t known[] = {{{', '.join(known) or 0}}};"
        yield "status = fw_main(&context->run, context->weights, ports, known);"
        for number, symbol in enumerate(signature.found, len(signature.given)):
            yield f"{self.fields[symbol]} = known[{number}];"
        for number, place in enumerate(places):
            if signature.is_sized_by_run(place[0]) and place in names:
                yield f"*{names[place]} = ports[{number}];"
        yield from self.streams.after(outputs)
        yield "return status;"

    def _example(self) -> dict[str, object]:
        buffers, reads, results, frees = [], [], [], []
        for number, tensor in enumerate(self.tensors):
            name, kind = tensor.name, tensor.element
            count = tensor.counter if tensor.is_fixed else f"{tensor.counter}(&sizes)"
            file = f"argv[at + {number}], {name}, (size_t){count} * sizeof *{name}"
            if tensor.is_found:
                buffers.append(f"const {kind} *{name};")
            elif tensor.is_fixed:
                buffers.append(f"static {kind} {name}[{count} + 1];")
            else:
                buffers.append(f"{kind} *{name} = calloc((size_t){count} + 1, sizeof *{name});")
                buffers.append(f'if (!{name}) fail("{name}", "out of memory");')
                frees.append(f"free({name});")
            if tensor.is_input:
                reads.append(f"if (files) read_file({file});")
            else:
                results.append(f"SHOW({string(tensor.port.name)}, {name}, {count});")
                results.append(f"if (files > INPUTS) write_file({file});")

        given, inputs = self.given, len(self.signature.without_state.inputs)
        flags = {f"--{self._label(symbol)}": syntax.symbol(symbol) for symbol in given}
        names = [tensor.name.upper() for tensor in self.tensors]
        usage = f"main [-w WEIGHTS] [-t THREADS]{''.join(f' [{flag} N]' for flag in flags)} "
        usage += f"[{' '.join(names[:inputs])} [{' '.join(names[inputs:])}]]"
        ones = ", ".join("1" * len(self.symbols))
        stream = []
        if self.signature.states:
            stream.append(f"{self.name}_stream *stream = {self.name}_stream_new();")
            stream.append('if (!stream) fail("the stream", "out of memory");')
            frees.append(f"{self.name}_stream_free(stream);")
        arguments = ["context", *["stream"] * bool(stream), *["&sizes"] * bool(self.symbols)]
        arguments += ["&" * tensor.is_found + tensor.name for tensor in self.tensors]
        return {
            "inputs": inputs,
            "outputs": len(self.signature.without_state.outputs),
            "usage": string(f"{usage}; without files, the inputs are zeros"),
            "sizes": _lines([f"{self.name}_sizes sizes = {{{ones}}};"] * bool(ones), 1),
            "size_flags": _lines(
                (
                    f"else if (!strcmp(argv[at], {string(flag)})) "
                    f"sizes.{field} = number(argv[at + 1]);"
                    for flag, field in flags.items()
                ),
                2,
            ),
            "buffers": _lines(buffers, 1),
            "stream": _lines(stream, 1),
            "reads": _lines(reads, 1),
            "arguments": ", ".join(arguments),
            "results": _lines(results, 1),
            "frees": _lines(frees, 1),
        }


def _checksum_line(file_name: str, data: bytes) -> str:
    return f"{hashlib.sha256(data).hexdigest()}  {file_name}\n"


def _require_ours(path: Path, texts: dict[str, str]) -> str:
    """Refuse to replace a file that we did not write as it is. It gives the new list of ours."""
    listing = path / _CHECKSUMS
    lines = [_checksum_line(file_name, text.encode()) for file_name, text in texts.items()]
    lines += listing.read_text(errors="replace").splitlines(True) if listing.is_file() else []
    for file in (path / file_name for file_name in texts):
        if file.is_file() and _checksum_line(file.name, file.read_bytes()) not in lines:
            raise Error(
                f"{file} was edited, or was not written by fusewright, and would be lost. Move "
                "it, or name another folder with -o."
            )
    return "".join(dict.fromkeys(lines))


def write(module: ModuleOp, path: Path, name: str) -> None:
    """No file takes an older one's place until all are written. `name` prefixes the C names."""
    folder = _Folder(module, ports.model_name(name))
    texts, is_new = folder.texts(), not path.exists()
    try:
        texts[_CHECKSUMS] = _require_ours(path, texts)
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Error(f"cannot make the folder {path}: {error.strerror}") from error
    contents = {path / file_name: text.encode() for file_name, text in texts.items()}
    write_weights = partial(weights.write_arrays, arrays=folder.source.arrays)
    try:
        files.replace_together({**contents, path / f"{folder.name}.weights": write_weights})
    except BaseException:
        if is_new:
            shutil.rmtree(path, ignore_errors=True)
        raise
