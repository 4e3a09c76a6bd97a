"""The pass with which a schedule overrides the choices for some kernels."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import ClassVar

from xdsl.dialects.func import FuncOp

from fusewright.core.errors import OptionError, nearest
from fusewright.dialects.base import outline
from fusewright.dialects.fusion import KernelOp
from fusewright.terms.toom_cook import LONGEST_SPAN
from fusewright.transforms.fusion.schedule import Product, products_of
from fusewright.transforms.passes import FunctionPass, Refusal

_OF_PRODUCTS = ("block", "winograd", "rows", "split", "ahead", "copy_rows")
# For an option of 0, the pass that would choose another value.
_UNSET_BY = {"split": "split-depth", "ahead": "prefetch-weights"}


@dataclass(frozen=True)
class SetSchedule(FunctionPass):
    """Overrides how some kernels, or all, are computed.

        set-schedule{kernel="conv1" block=32 winograd=0 rows=4}:
        fusion.kernel { fusion.stage ... block 64 winograd 4 }
        -> fusion.kernel rows 4 { fusion.stage ... block 32 }

    `follow-schedule` carries out what belongs to the tile level. A kernel that is named must take
    every value. Without names, each kernel takes those that it can, and some kernel must.
    """

    name = "set-schedule"
    takes = "fusion"
    # For each option, the passes that would overwrite it. Those that rebuild kernels lose them all.
    OVERWRITTEN_BY: ClassVar = {"block": "choose-blocks", "winograd": "choose-winograd"}
    REBUILT_BY: ClassVar = ("fuse", "fuse-as-listed", "divide-late", "store-halves")
    # The places of one kernel's source nodes.
    nodes: tuple[int, ...] = ()
    # The columns of a register tile.
    block: int | None = None
    # The results of one Winograd patch along each window: 2 to 5 (to 7 in 1-D), or 0 for none.
    winograd: int | None = None
    # Names of nodes. Each stands for the first kernel that has it.
    kernel: tuple[str, ...] = ()
    # The rows of a register tile.
    rows: int | None = None
    # The steps of the depth that are summed at a time, or 0 for all.
    split: int | None = None
    # A tile's length along each axis of the kernel's last phase.
    sizes: tuple[int, ...] = ()
    # How many elements ahead the second operand is prefetched, or 0 for not at all.
    ahead: int | None = None
    # Whether the first operand is packed even if it could be read in place.
    copy_rows: bool = False
    # Passes of the tile level that leave the kernel alone.
    without: tuple[str, ...] = ()
    # Whether it may fit no kernel, as a plug-in's request for every model may.
    if_any: bool = False

    @property
    def given(self) -> list[str]:
        """The options that ask for something."""
        options = (x for x in fields(self) if x.name not in ("nodes", "kernel", "if_any"))
        return [x.name for x in options if getattr(self, x.name) != x.default]

    def run(self, function: FuncOp) -> None:
        self._check_values()
        kernels = [op for op in outline(function) if isinstance(op, KernelOp)]
        chosen, taken = self._named(kernels), set[str]()
        for op in chosen or kernels:
            obstacles = self._follow(op)
            if chosen and obstacles:
                option, why = next(iter(obstacles.items()))
                raise self._error(f"the kernel of {op.origin[-1]} cannot take {option}: {why}")
            taken.update({*self.given} - obstacles.keys())
        if not self.if_any and (left := [x for x in self.given if x not in taken]):
            raise self._error(f"no kernel can take {left[0]}; name one to see why")

    def _error(self, cause: str) -> OptionError:
        return OptionError(f"{self.name}: {cause}")

    def _check_values(self) -> None:
        if self.kernel and not self.given:
            raise self._error("it names a kernel, and asks for nothing")
        is_side = self.winograd in (None, 0, *range(2, LONGEST_SPAN))
        if not is_side or (self.block is not None and self.block < 1):
            sides = f"0 or 2 to {LONGEST_SPAN - 1}"
            raise OptionError(f"{self.name} takes a positive block, and a winograd of {sides}")
        if min((*self.sizes, 1 if self.rows is None else self.rows)) < 1:
            raise self._error("rows and sizes must be positive")
        if min(self.split or 0, self.ahead or 0) < 0:
            raise self._error("split and ahead must be 0 or more")

    def _named(self, kernels: list[KernelOp]) -> list[KernelOp]:
        first = {node.label: op for op in reversed(kernels) for node in op.origin}
        for name in self.kernel:
            if name not in first:
                hint = f"; the nearest are {nearest(name, first)}" if first else ""
                raise self._error(f"no kernel has a node {name!r}{hint}")
        placed = [op for op in kernels if {node.place for node in op.origin} == {*self.nodes}]
        if self.nodes and not placed:
            raise self._error(f"no kernel has just the nodes {list(self.nodes)}")
        return [*(first[name] for name in self.kernel), *(placed if self.nodes else ())]

    def _follow(self, op: KernelOp) -> dict[str, str]:
        """Set what the kernel can take, and give the reason for each other option."""
        products, obstacles = products_of(op), {}
        for option in (x for x in self.given if x in _OF_PRODUCTS):
            reasons = {product.op: self._obstacle(product, option) for product in products}
            if all(reasons.values()):
                obstacles[option] = next(iter(reasons.values()), None) or "it has no matrix product"
            elif option in self.OVERWRITTEN_BY:
                for stage in (stage for stage, why in reasons.items() if not why):
                    stage.set(**{option: getattr(self, option) or None})
        without = [*(op.without.data if op.without else ()), *self.without]
        for option in (
            x for x in ("rows", "split", "ahead") if x in self.given and x not in obstacles
        ):
            op.set(**{option: getattr(self, option) or None})
            without += [] if getattr(self, option) else [_UNSET_BY[option]]
        if self.copy_rows and "copy_rows" not in obstacles:
            op.set(copies="rows")
        if self.sizes:
            op.set(sizes=self.sizes)
            without.append("band-rows")
        op.set(without=tuple(dict.fromkeys(without)) or None)
        return obstacles

    def _obstacle(self, product: Product, option: str) -> str | None:
        if option == "winograd":
            return product.winograd_obstacle(self.winograd) if self.winograd else None
        found = product.in_registers()
        return found.reason if isinstance(found, Refusal) else None
