"""Ops whose one result's type follows from their operands and properties."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Self

from xdsl.ir import SSAValue, SSAValues
from xdsl.irdl import result_def, traits_def
from xdsl.traits import Pure

from fusewright.dialects import quick
from fusewright.dialects.attributes import TensorType
from fusewright.dialects.base import Op, require


class InferredOp(Op, ABC):
    """An op with one result. Building it and verifying it both follow from `infer`."""

    result = result_def(TensorType)
    traits = traits_def(Pure())

    @abstractmethod
    def infer(self) -> TensorType:
        """The result's type. It raises VerifyException if the operands do not fit."""

    @classmethod
    def of(cls, *operands: SSAValue, **properties: Any) -> Self:
        """Build the op with the result type that it infers."""
        op = cls.make(operands, **properties)
        op.give_result(op.infer())
        return op

    def give_result(self, kind: TensorType) -> None:
        """Add the result to an op that was made without one."""
        self.results = SSAValues([quick.Result(kind, self, 0)])

    def verify_(self) -> None:
        expected, found = self.infer(), self.result.type
        require(expected == found, f"expected the result {expected.spell()}, found {found.spell()}")
