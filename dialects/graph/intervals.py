"""What the tensors of a function hold, for the range analysis of `terms/intervals.py`."""

from __future__ import annotations

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from fusewright.core import dtypes
from fusewright.core.ranges import Extents
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.values import possible_arrays
from fusewright.terms.intervals import Interval, interval_of
from fusewright.terms.term import Source, Term


class Intervals:
    """`intervals[value]` holds every element that an integer or boolean tensor can have.

    It knows the constants' elements and, if it is given a function, follows the graph ops in it.
    """

    def __init__(self, function: FuncOp | None = None) -> None:
        self.known: dict[SSAValue, Interval] = {}
        for op in function.walk() if function else ():
            if isinstance(op, IndexedOp) and dtypes.is_integer(op.result.type.dtype):
                axes, body = op.definition()
                self.known[op.result] = self.of_term(body, dict(axes))

    def __getitem__(self, value: SSAValue) -> Interval:
        return self._stored(value) or Interval.of_type(tensor_type(value).dtype)

    def of_term(self, term: Term, extents: Extents | None = None) -> Interval:
        """An interval that holds an integer term, at any level whose sources are SSA values."""
        return interval_of(term, self._of_source, extents)

    def _of_source(self, source: Source) -> Interval:
        return self._stored(source.key) or Interval.of_type(source.dtype)

    def _stored(self, value: SSAValue) -> Interval | None:
        if value not in self.known and (arrays := [x for x in possible_arrays(value) if x.size]):
            self.known[value] = Interval.around(*(f(x) for x in arrays for f in (np.min, np.max)))
        return self.known.get(value)
