"""Einsum, as matrix products of its operands, from left to right."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.onnx.node import OnnxNode, converts

_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


class _Labelled(NamedTuple):
    """A tensor, and a label for each axis: a letter, or a place from the end of an ellipsis."""

    tensor: Tensor
    labels: list[str]

    def sizes(self, labels: Sequence[str]) -> Shape:
        return tuple(self.tensor.shape[self.labels.index(label)] for label in labels)

    def arranged(self, *groups: Sequence[str]) -> Tensor:
        return self.tensor.transpose(self.labels.index(label) for g in groups for label in g)

    def summed_to(self, kept: Collection[str]) -> _Labelled:
        gone = [axis for axis, label in enumerate(self.labels) if label not in kept]
        tensor = self.tensor.reduce("add", gone).squeeze(*gone)
        return _Labelled(tensor, [label for label in self.labels if label in kept])


def _labels(term: str, dots: int) -> list[str]:
    """`dots` is the number of axes that an ellipsis stands for."""
    parts = _TERM.fullmatch(term)
    require(parts, f"expected letters and at most one ellipsis, found {term!r}")
    assert parts is not None
    middle = [f".{place}" for place in range(dots, 0, -1)] if parts[2] else []
    return [*parts[1], *middle, *parts[3]]


def _operand(x: Tensor, term: str) -> _Labelled:
    """An operand with its labels. Axes that share a label are replaced by their diagonal."""
    labels = _labels(term, x.rank - len(term.replace("...", "")))
    require(len(labels) == x.rank, f"the term {term!r} does not fit {x}")
    sizes = dict(zip(labels, x.shape))
    x, distinct = x.conform(tuple(sizes[label] for label in labels)), list(sizes)
    diagonal = x.reindex(tuple(sizes.values()), lambda *at: (at[distinct.index(k)] for k in labels))
    return _Labelled(diagonal, distinct)


def _contract(a: _Labelled, b: _Labelled, kept: Collection[str]) -> _Labelled:
    a, b = a.summed_to({*kept, *b.labels}), b.summed_to({*kept, *a.labels})
    shared = [label for label in a.labels if label in b.labels]
    batch, depth = [k for k in shared if k in kept], [k for k in shared if k not in kept]
    rows, columns = ([label for label in x.labels if label not in shared] for x in (a, b))
    depths = a.tensor.builder.common_shape(a.sizes(depth), b.sizes(depth))

    def matrices(x: _Labelled, own: list[str]) -> Tensor:
        full = x.arranged(batch, own, depth).broadcast((*x.sizes(batch + own), *depths))
        return full.reshape((*x.sizes(batch), sym.product(x.sizes(own)), sym.product(depths)))

    product = matrices(a, rows) @ matrices(b, columns).move_axis(-1, -2)
    shape: list[Index] = [*product.shape[:-2], *a.sizes(rows), *b.sizes(columns)]
    return _Labelled(product.reshape(shape), batch + rows + columns)


@converts("Einsum")
def einsum(node: OnnxNode) -> Tensor:
    equation = node.attr("equation")
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    require(len(terms) == len(node.all), f"{equation!r} does not have {len(node.all)} operands")
    operands = [_operand(x.widened(), term) for x, term in zip(node.all, terms)]
    known = {label for x in operands for label in x.labels}
    if not arrow:
        once = (letter for letter, count in Counter(left).items() if count == 1)
        right = "..." + "".join(sorted(filter(str.isalpha, once)))
    wanted = _labels(right, sum(label.startswith(".") for label in known))
    fits = len(known.intersection(wanted)) == len(wanted)
    require(fits, f"expected the result of {equation!r} to have distinct labels of its operands")
    result = operands[0]
    for place, x in enumerate(operands[1:], 2):
        later = [label for other in operands[place:] for label in other.labels]
        result = _contract(result, x, wanted + later)
    return result.summed_to(wanted).arranged(wanted).to(node[0].dtype)
