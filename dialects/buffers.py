"""Who uses a buffer of the loop dialect, and which node it is for."""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.ir import Operation, SSAValue

from fusewright.core.origin import Origin
from fusewright.dialects import loop
from fusewright.dialects.base import origin_of


def users(buffer: SSAValue) -> Iterator[Operation]:
    """The ops that use a buffer, directly or through a `loop.view` or a `loop.choose`."""
    for use in buffer.uses:
        yield use.operation
        if isinstance(use.operation, loop.ViewOp | loop.ChooseOp):
            yield from users(use.operation.result)


def _origin_around(op: Operation | None) -> Origin:
    while op is not None and not origin_of(op):
        op = op.parent_op()
    return origin_of(op) if op else ()


def maker(op: Operation) -> Origin:
    """The source node that an op takes memory for.

    It is that of the op or of its kernel, or else the earliest among the users of its buffers.
    """
    reach = (user for buffer in (*op.operands, *op.results) for user in users(buffer))
    origins = (_origin_around(user)[-1:] for user in reach)
    return _origin_around(op)[-1:] or min(filter(None, origins), default=())


def out_of_memory(op: Operation) -> str:
    """The error of a run in which an op cannot get its memory."""
    return "".join(f"{node}: " for node in maker(op)) + "out of memory; run smaller inputs"
