"""An output that is the next run's input, and how it lies in memory between the two."""

from __future__ import annotations

from typing import NamedTuple

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import DType
from fusewright.core.symbolic import Shape


class Layout(NamedTuple):
    """How a state that grows in place lies in memory.

    It is cut into chunks along the `axis` that grows, and the chunks come outermost, so growing
    only adds memory at the end.

    With a `width`, the matrices of the last two axes lie in panels of so many columns, as a
    register tile reads them. `columns` is the one of those two axes that the panels cut.
    """

    dtype: DType
    axis: int
    chunk: int = 1
    columns: int = 0
    width: int = 0

    def obstacle(self, rank: int) -> str | None:
        if not 0 <= self.axis < rank or self.chunk < 1 or self.width < 0:
            return f"expected an axis below {rank} and positive sizes"
        are_last = rank > 1 and min(self.axis, self.columns) >= rank - 2 and self.columns < rank
        if self.width and not (are_last and self.chunk % self.width == 0):
            return "expected panels that cut a chunk evenly, along one of the last two axes"
        return None

    def _arranged(self, chunk: sym.Index, within: Shape, panel: Shape) -> Shape:
        if not self.width:
            return (chunk, *within)
        depth = within[-1 if self.columns == len(within) - 2 else -2]
        return (chunk, *within[:-2], panel[0], depth, panel[1])

    def shape(self, sizes: Shape) -> Shape:
        """Give the shape of the memory that holds a tensor of these sizes."""
        within = (*sizes[: self.axis], self.chunk, *sizes[self.axis + 1 :])
        panels = sym.ceil_div(within[self.columns], self.width or 1), self.width
        return self._arranged(sym.ceil_div(sizes[self.axis], self.chunk), within, panels)

    def place(self, at: Shape) -> Shape:
        """Where an element lies in that memory. It takes arrays of indices too."""
        within = (*at[: self.axis], at[self.axis] % self.chunk, *at[self.axis + 1 :])
        width = self.width or 1
        panel = within[self.columns] // width, at[self.columns] % width
        return self._arranged(at[self.axis] // self.chunk, within, panel)


class State(NamedTuple):
    """An input, and the output that refills it.

    With a `layout`, the function takes and gives one buffer, to which it appends.
    """

    input: str
    output: str
    layout: Layout | None = None
