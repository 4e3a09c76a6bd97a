"""LSTM, GRU and RNN.

The inputs of all steps are projected before the loop, and both directions advance in that one
loop. In shapes, D counts directions, T steps, B the batch, I input features and H hidden ones.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeAlias

from fusewright.core.dtypes import I64
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.regions import Step, repeat
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.ops.activations import FORMULAS

Function: TypeAlias = Callable[[Tensor], Tensor]
# From a step's projected input and the state to the next state, whose first tensor is the output.
Cell: TypeAlias = Callable[[Tensor, list[Tensor]], list[Tensor]]

# By its name in lower case: an activation, and the defaults of its alpha and beta if it has them.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], Mapping[str, float]]] = {
    **{name: (partial(Tensor.apply, name=name), {}) for name in ("relu", "tanh", "sigmoid")},
    **{
        name.lower(): FORMULAS[name]
        for name in ("Elu", "HardSigmoid", "LeakyRelu", "Softplus", "Softsign", "ThresholdedRelu")
    },
    "affine": (lambda x, alpha, beta: x * alpha + beta, {"alpha": 1, "beta": 0}),
    "scaledtanh": (
        lambda x, alpha, beta: (x * beta).apply("tanh") * alpha,
        {"alpha": 1, "beta": 1},
    ),
}


class _Layer:
    """What the three ops share: their attributes, the projected input and the loop."""

    def __init__(self, node: OnnxNode, gates: int, project: Function) -> None:
        self.node, self.b = node, node.b
        self.direction = choice(node, "direction", "forward", "forward reverse bidirectional")
        self.directions = 2 if self.direction == "bidirectional" else 1
        require(node[0].rank == 3, f"expected an input with 3 axes, found {node[0]}")
        x = self.batch_second(node[0].widened())
        self.steps, self.batch = x.shape[:2]
        projected = project(x)
        self.hidden: Index = node.attr("hidden_size", projected.shape[-1] // gates)
        self.width = gates * self.hidden
        self.projected = projected.conform((self.directions, self.steps, self.batch, self.width))

    def batch_second(self, x: Tensor) -> Tensor:
        return x.move_axis(0, 1) if self.node.attr("layout", 0) else x

    def vectors(self, place: int, count: int, size: Index) -> list[Tensor]:
        """The parts of an optional input of [D, count * size], each as [D, 1, size]."""
        if (x := self.node.optional(place)) is None:
            return []
        x = x.widened().conform((self.directions, count * size)).unsqueeze(1)
        return [x.narrow(2, number * size, size) for number in range(count)]

    def gates(self, x: Tensor, count: int) -> list[Tensor]:
        return [x.narrow(2, number * self.hidden, self.hidden) for number in range(count)]

    def clipped(self, x: Tensor) -> Tensor:
        bound = self.node.attr("clip", None)
        return x if bound is None else x.clip(-bound, bound)

    def activations(self, *defaults: str) -> list[Function]:
        """Each takes the next alpha and the next beta, if it has one."""
        count = len(defaults)
        names = self.node.attr("activations", defaults * self.directions)
        expected = count * self.directions
        require(len(names) >= expected, f"expected {expected} activations, found {names}")
        given = [iter(self.node.attr(f"activation_{name}", [])) for name in ("alpha", "beta")]
        chosen = []
        for name in names[:expected]:
            require(name.lower() in _ACTIVATIONS, f"there is no activation {name!r}")
            function, standard = _ACTIVATIONS[name.lower()]
            chosen.append((function, [*map(next, given, standard.values())]))

        def activate(place: int, x: Tensor) -> Tensor:
            (first, ours), (second, theirs) = chosen[place], chosen[place - count]
            if (first, ours) == (second, theirs):
                return first(x, *ours)
            is_forward = self.b.constant([[[True]], [[False]]])
            return self.b.select(is_forward, first(x, *ours), second(x, *theirs))

        return [partial(activate, place) for place in range(count)]

    def time(self, direction: Index, step: Index) -> Index:
        """The time that a direction is at in a step, and also the step that it has a time in."""
        is_reverse = 1 if self.direction == "reverse" else direction
        return step + is_reverse * (self.steps - 1 - 2 * step)

    def at_step(self, x: Tensor, step: Index) -> Tensor:
        """[D, T, B, n] -> [D, B, n]"""
        shape = (self.directions, *x.shape[2:])
        return x.reindex(shape, lambda d, row, n: (d, self.time(d, step), row, n))

    def _mask(self) -> Tensor | None:
        """[D, T, B, 1]: whether a time lies within its sequence."""
        if (lengths := self.node.optional(4)) is None:
            return None
        lengths = lengths.to(I64).conform((self.batch,))
        fit = (lengths >= 0) & (lengths <= self.b.scalar(self.steps))
        self.b.check_all(fit, "sequence_lens must lie between 0 and the input's length")
        within = self.b.iota(self.steps).unsqueeze(1, 2) < lengths.unsqueeze(1)
        return within.broadcast((self.directions, *within.shape))

    def _initial(self, place: int, shape: Shape) -> Tensor:
        if (given := self.node.optional(place)) is None:
            return self.b.full(shape, 0, self.projected.dtype)
        return self.batch_second(given.widened()).conform(shape)

    def run(self, cell: Cell, biases: Sequence[Tensor], states: int) -> list[Tensor | None]:
        """The op's outputs. Past the end of its sequence, a state stays as it is."""
        b, node, mask = self.b, self.node, self._mask()
        projected = self.projected
        if biases:
            projected = projected + sum(biases[1:], biases[0]).unsqueeze(1)

        def body(step: Index, state: list[Tensor]) -> Step:
            following = cell(self.at_step(projected, step), state)
            if mask is not None:
                within = self.at_step(mask, step)
                following = [b.select(within, new, old) for new, old in zip(following, state)]
            return Step(following, following[:1] if node.wants(0) else [])

        shape = (self.directions, self.batch, self.hidden)
        initial = [self._initial(5 + number, shape) for number in range(states)]
        state, stacks = repeat(b, self.steps, initial, body)
        if mask is not None:
            # As in ONNX Runtime, an empty sequence ends in zeros and not in its initial state.
            state = [b.select((node[4] > 0).unsqueeze(1), x, 0) for x in state]
        last = [self.batch_second(x).to(node[0].dtype) for x in state]
        return [self._output(stacks[0], mask) if stacks else None, *last]

    def _output(self, y: Tensor, mask: Tensor | None) -> Tensor:
        if self.direction != "forward":
            y = y.reindex(y.shape, lambda t, d, row, n: (self.time(d, t), d, row, n))
        if mask is not None:
            y = self.b.select(mask.move_axis(0, 1), y, 0)
        return (y.move_axis(2, 0) if self.node.attr("layout", 0) else y).to(self.node[0].dtype)


def _matrices(weights: Tensor) -> Tensor:
    """[D, outputs, inputs] -> [D, inputs, outputs]"""
    require(weights.rank == 3, f"expected weights with 3 axes, found {weights}")
    return weights.widened().transpose((0, 2, 1))


def _projection(node: OnnxNode) -> Function:
    def project(x: Tensor) -> Tensor:
        steps, batch, features = x.shape
        product = x.reshape((steps * batch, features)) @ _matrices(node[1])
        return product.reshape((product.shape[0], steps, batch, product.shape[2]))

    return project


def lstm(node: OnnxNode, project: Function, recur: Function) -> list[Tensor | None]:
    """An LSTM with any kind of weights, whose gates are in the order input, output, forget, cell.

    `project` takes [T, B, I] to [D, T, B, 4H], and `recur` takes [D, B, H] to [D, B, 4H].
    """
    layer = _Layer(node, 4, project)
    gate, candidate, squash = layer.activations("sigmoid", "tanh", "tanh")
    peepholes = layer.vectors(7, 3, layer.hidden)

    def cell(x: Tensor, state: list[Tensor]) -> list[Tensor]:
        h, c = state
        sums = layer.gates(recur(h).conform(x.shape) + x, 4)

        def opened(number: int, memory: Tensor) -> Tensor:
            total = sums[number] + peepholes[number] * memory if peepholes else sums[number]
            return gate(layer.clipped(total))

        admitted = opened(0, c)
        kept = 1 - admitted if node.attr("input_forget", 0) else opened(2, c)
        c = kept * c + admitted * candidate(layer.clipped(sums[3]))
        return [opened(1, c) * squash(c), c]

    return layer.run(cell, layer.vectors(3, 2, layer.width), states=2)


@converts("LSTM")
def float_lstm(node: OnnxNode) -> list[Tensor | None]:
    weights = _matrices(node[2])
    return lstm(node, _projection(node), lambda h: h @ weights)


@converts("GRU")
def gru(node: OnnxNode) -> list[Tensor | None]:
    layer = _Layer(node, 3, _projection(node))
    gate, candidate = layer.activations("sigmoid", "tanh")
    hidden, biases = layer.hidden, layer.vectors(3, 2, layer.width)
    weights = _matrices(node[2]).conform((layer.directions, hidden, layer.width))
    for_gates, for_candidate = weights.narrow(2, 0, 2 * hidden), layer.gates(weights, 3)[2]
    resets_last = node.attr("linear_before_reset", 0)
    # The reset gate then scales the recurrent bias too, so that one cannot leave the loop.
    inner_bias = biases.pop() if resets_last and biases else None

    def cell(x: Tensor, state: list[Tensor]) -> list[Tensor]:
        (h,) = state
        product = h @ (weights if resets_last else for_gates)
        product = product if inner_bias is None else product + inner_bias
        inputs = layer.gates(x, 3)
        update, reset = (
            gate(layer.clipped(a + b)) for a, b in zip(inputs, layer.gates(product, 2))
        )
        past = reset * layer.gates(product, 3)[2] if resets_last else (reset * h) @ for_candidate
        return [(1 - update) * candidate(layer.clipped(inputs[2] + past)) + update * h]

    return layer.run(cell, biases, states=1)


@converts("RNN")
def rnn(node: OnnxNode) -> list[Tensor | None]:
    layer = _Layer(node, 1, _projection(node))
    (activate,) = layer.activations("tanh")
    weights = _matrices(node[2]).conform((layer.directions, layer.hidden, layer.hidden))

    def cell(x: Tensor, state: list[Tensor]) -> list[Tensor]:
        return [activate(layer.clipped(state[0] @ weights + x))]

    return layer.run(cell, layer.vectors(3, 2, layer.width), states=1)
