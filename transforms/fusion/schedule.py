"""A kernel's matrix products, for the passes that note on a stage how to compute it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.dialects import fusion, products
from fusewright.dialects.fusion import KernelOp, Stage, StageOp
from fusewright.terms.contraction import Contraction
from fusewright.transforms import blocking
from fusewright.transforms.passes import Pattern, Refusal


@dataclass(frozen=True)
class Product:
    """A stage that is a matrix product, among the stages of its kernel."""

    op: StageOp
    stage: Stage
    stages: list[Stage]
    tile: tuple[str, ...]

    def in_registers(self) -> Contraction | Refusal:
        nearby = {stage.result.key for stage in self.stages}
        found = products.contraction(*products.in_groups(self.stage.axes, self.stage.body), nearby)
        fit = products.for_registers(found, nearby) if found else "it is no matrix product"
        return Refusal(f"it runs as a plain reduction: {fit}") if isinstance(fit, str) else fit

    def winograd_obstacle(self, side: int | None = None) -> str | None:
        why = fusion.winograd_obstacle(self.stage, self.stages, self.tile, side)
        found = self.stage.contraction
        if why or not found:
            return why
        return blocking.point_overflow(found, side)


def products_of(op: KernelOp) -> list[Product]:
    if not any(stage_op.reduce for stage_op in op.stage_ops):
        return []
    stages = [stage_op.stage() for stage_op in op.stage_ops]
    found = (pair for pair in zip(op.stage_ops, stages) if pair[1].contraction)
    return [Product(stage_op, stage, stages, op.tile.data) for stage_op, stage in found]


class SchedulePattern(Pattern, ABC):
    """Offers each matrix product of a kernel to `schedule`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: KernelOp, rewriter: PatternRewriter) -> None:
        for product in products_of(op):
            self.schedule(product)
            rewriter.notify_op_modified(product.op)

    @abstractmethod
    def schedule(self, product: Product) -> None: ...
