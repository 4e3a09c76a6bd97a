"""`torch.cond`, `while_loop`, `map` and `scan`."""

from __future__ import annotations

from typing import Any

from fusewright.core.dtypes import BOOL, I64
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Expr, Index
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.lists import LARGEST_SIZE
from fusewright.dialects.graph.regions import Step, branch, repeat
from fusewright.frontends.torch.call import Scalar, TorchCall, converts
from fusewright.frontends.torch.program import Graph

_NAMESPACE = "higher_order"


def _truth(call: TorchCall, condition: Scalar) -> Index:
    """A condition as 1 or 0."""
    return call.b.indices(call.tensor(condition, BOOL).reshape(()), signed=False)[0]


def _tensors(call: TorchCall, values: list[Any]) -> list[Tensor]:
    """Integers pass through a region as tensors."""
    if not all(isinstance(x, Tensor | int | Expr) for x in values):
        raise UnsupportedError("its body may give only real tensors and integers")
    return [x if isinstance(x, Tensor) else call.tensor(x, I64) for x in values]


@converts("cond", _NAMESPACE)
def cond(
    call: TorchCall, condition: Scalar, then: Graph, otherwise: Graph, operands: list[Any]
) -> list[Tensor]:
    return branch(
        call.b,
        (_truth(call, condition) - 1,),
        lambda: _tensors(call, call.body(then, operands)),
        lambda: _tensors(call, call.body(otherwise, operands)),
    )


@converts("while_loop", _NAMESPACE)
def while_loop(
    call: TorchCall, test: Graph, body: Graph, initial: list[Any], others: list[Any]
) -> list[Tensor]:
    def goes_on(state: list[Any]) -> Index:
        return _truth(call, call.body(test, [*state, *others])[0])

    def step(number: Index, state: list[Tensor]) -> Step:
        following = _tensors(call, call.body(body, [*state, *others]))
        return Step(following, until=(-goes_on(following),))

    first = _tensors(call, initial)
    return repeat(call.b, LARGEST_SIZE * goes_on(first), first, step)[0]


@converts("scan", _NAMESPACE)
def scan(
    call: TorchCall, body: Graph, initial: list[Tensor], rows: list[Tensor], others: list[Any]
) -> list[Tensor]:
    def step(number: Index, state: list[Tensor]) -> Step:
        own = (x.narrow(0, number, 1).squeeze(0) for x in rows)
        made = _tensors(call, call.body(body, [*state, *own, *others]))
        return Step(made[: len(state)], made[len(state) :])

    state, stacks = repeat(call.b, rows[0].shape[0], initial, step)
    return [*state, *stacks]


@converts("map_impl", _NAMESPACE)
def map_(call: TorchCall, body: Graph, rows: list[Tensor], others: list[Any]) -> list[Tensor]:
    return scan(call, body, [], rows, others)
