"""The stages of a phase that can run as matrix products, and what its axes are to them."""

from __future__ import annotations

from dataclasses import dataclass

from fusewright.dialects import products, tile
from fusewright.terms.contraction import Contraction
from fusewright.terms.term import Axis
from fusewright.transforms.passes import Refusal
from fusewright.transforms.tile.editing import can_move_axes


def candidates(phase: tile.PhaseOp) -> dict[tile.StageOp, Contraction | Refusal]:
    """Each stage that is a matrix product, as register tiles would take it, or why they cannot."""
    found: dict[tile.StageOp, Contraction | Refusal] = {}
    for stage in phase.steps if can_move_axes(phase) else ():
        if isinstance(stage, tile.StageOp) and (product := stage.contraction()):
            fit = products.for_registers(product, phase.written)
            found[stage] = Refusal(fit) if isinstance(fit, str) else fit
    return found


@dataclass(frozen=True)
class Roles:
    """A phase's axes, by what they are to all of its products. Any other has no one role."""

    batch: list[Axis]
    rows: list[Axis]
    # Empty unless they are all the columns of every product.
    columns: list[Axis]

    @staticmethod
    def of(phase: tile.PhaseOp, found: list[Contraction]) -> Roles:
        shared = [*phase.outer_axes, *filter(None, [phase.inner_axis])]
        rows = [axis for axis in shared if all(axis.name not in p.b.symbols for p in found)]
        batch = [a for a in shared if a not in rows and all(a not in p.columns for p in found)]
        columns = [axis for axis in shared if all(axis in p.columns for p in found)]
        are_all = all(len(product.columns) == len(columns) for product in found)
        return Roles(batch, rows, columns if are_all else [])
