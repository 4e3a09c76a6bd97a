"""What the vectoriser and the backends must agree on: folding lanes, and vectors of bytes."""

from __future__ import annotations

from xdsl.dialects import arith, vector
from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.dialects.scalar import GuardedOp, dtype_of, lanes_in, value_type
from fusewright.terms import primitives


def _combining_kind(combiner: str) -> str:
    name = combiner.removeprefix("arith.")
    return name[:-1] if name[:-1] in ("add", "mul", "and", "or") else name


def lane_reduction(combiner: str, value: SSAValue) -> Operation:
    """Folds a vector's lanes with a key of `primitives.COMBINERS`."""
    kind = vector.CombiningKindAttr(vector.CombiningKindFlag(_combining_kind(combiner)))
    return vector.ReductionOp.create(
        operands=[value],
        result_types=[value_type(dtype_of(value.type))],
        properties={"kind": kind, "fastmath": arith.FastMathFlagsAttr("none")},
    )


def lane_combiner(op: vector.ReductionOp) -> str:
    """The inverse of `lane_reduction`."""
    is_float = dtypes.is_float(dtype_of(op.dest.type))
    for combiner in primitives.COMBINERS:
        if _combining_kind(combiner) == op.kind.data.value and combiner.endswith("f") == is_float:
            return combiner
    raise VerifyException(f"expected a reduction that kernels support, found {op.kind}")


# The ops that the C backend can print for a whole register of bytes.
_BYTE_OPS = {"arith.constant", "vector.broadcast", "scalar.select", "scalar.cast", "scalar.compare"}
_BYTE_OPS |= {f"arith.{name}i" for name in ("add", "sub", "mul", "and", "or", "xor")}
_BYTE_OPS |= {f"arith.{name}i" for name in ("maxs", "maxu", "mins", "minu")}


def works_on_bytes(op: Operation, along: str) -> bool:
    """Whether an op can fill a register with bytes or booleans that lie along an axis."""
    if any(dtype_of(value.type).itemsize != 1 for value in (*op.operands, *op.results)):
        return False
    if not (isinstance(op, GuardedOp) and op.name in ("loop.load", "loop.store")):
        return op.name in _BYTE_OPS
    step = sym.coefficient(op.at[0], along)
    is_same = step == 0 and bool(op.results) and lanes_in(op) == 1
    return (step == 1 or is_same) and not op.conditions
