"""The C names of a model, its tensors and its sizes."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from fusewright.backends.c import syntax
from fusewright.core import symbolic as sym
from fusewright.core.signature import Port, Signature

# Characters. Longer names are cut.
_LONGEST = 48


def identifier(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text)[:_LONGEST].strip("_")


def model_name(text: str) -> str:
    """Make a prefix for C names and files that clashes with nothing else in the folder."""
    name = identifier(text) or "model"
    is_taken = name[0].isdigit() or re.fullmatch(r"main|fw(_.*)?|in|out", name.lower())
    return f"model_{name}" if is_taken else name


def string(text: str) -> str:
    """Any text as a string literal."""
    data = text.encode(errors="replace").decode("latin-1")
    return '"' + re.sub(r'[^ -~]|["?\\]', lambda found: f"\\{ord(found[0]):03o}", data) + '"'


def element_count(port: Port) -> sym.Index:
    """A size that comes out negative counts as 0. The run then fails a check of its own."""
    return sym.product(sym.maximum(size, 0) for size in port.shape)


@dataclass(frozen=True)
class Tensor:
    port: Port
    name: str
    is_input: bool
    # Whether the run finds its size, and so has to give its address.
    is_found: bool
    # The C of its number of elements: a macro, or a function of the sizes.
    counter: str

    @property
    def element(self) -> str:
        return syntax.scalar_type(self.port.dtype)

    @property
    def count(self) -> sym.Index:
        return element_count(self.port)

    @property
    def is_fixed(self) -> bool:
        return isinstance(self.count, int)

    @property
    def parameter(self) -> str:
        const = "const " * (self.is_input or self.is_found)
        return f"{const}{self.element} *{'*' * self.is_found}{self.name}"


def tensors_of(signature: Signature, prefix: str) -> list[Tensor]:
    """Give each input and output a C name of its own. States get none."""
    tensors, taken, visible = [], set(), signature.without_state
    for number, port in enumerate(visible.inputs + visible.outputs):
        is_input = number < len(visible.inputs)
        name = f"{'in' if is_input else 'out'}_{identifier(port.name) or number}"
        while name.upper() in taken:
            name += f"_{number}"
        taken.add(name.upper())
        counter = f"{prefix}_{name}_count"
        tensor = Tensor(port, name, is_input, signature.is_sized_by_run(port), counter)
        tensors.append(replace(tensor, counter=counter.upper()) if tensor.is_fixed else tensor)
    return tensors
