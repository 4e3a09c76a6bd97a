"""fusion -> tile: each kernel becomes one phase over the axes that its stages share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.dialects import fusion, scalar, tile
from fusewright.dialects.base import set_origin
from fusewright.terms import term as T
from fusewright.terms.axes import count, live
from fusewright.transforms.passes import Pattern, PatternPass


@dataclass(frozen=True)
class _Home:
    """Where a stage's result goes: a tensor that has these of its dimensions."""

    tensor: SSAValue
    dimensions: list[int]

    @staticmethod
    def of(stage: fusion.StageOp, kernel: fusion.KernelOp) -> _Home:
        axes, dtype = stage.axes.data, stage.result.type.dtype
        if stage.result in kernel.yielded:
            whole = tile.TensorOp.of(dtype, stage.result.type.shape, "out")
            return _Home(whole.result, list(range(len(axes))))
        own = [axis for axis in live(axes) if axis.name not in kernel.tile.data]
        local = tile.LocalOp.of(dtype, tuple(axis.extent for axis in own), "local")
        return _Home(local.result, [*map(axes.index, own)])


class _ConvertKernel(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: fusion.KernelOp, rewriter: PatternRewriter) -> None:
        stages, origin = op.stage_ops, op.origin
        homes = dict[SSAValue, _Home]((stage.result, _Home.of(stage, op)) for stage in stages)
        steps = [_converted(stage, op.tile.data, homes) for stage in stages]
        # The loops keep the order of the largest stage.
        lead = live(max(reversed(stages), key=lambda stage: count(stage.axes.data)).axes.data)
        shared = [axis for axis in lead if axis.name in op.tile.data]
        inner = lead[-1] if shared and shared[-1] == lead[-1] else None

        tensors = [home.tensor.owner for home in homes.values()]
        locals_ = [x for x in tensors if isinstance(x, tile.LocalOp)]
        phase = tile.PhaseOp.of(shared, [*locals_, *steps], inner)
        for stage, step in zip(stages, steps):
            if units := {axis.name: 0 for axis in stage.axes.data if axis.extent == 1}:
                step.reindex(dict(units))
        end = tile.YieldOp.make([homes[value].tensor for value in op.yielded])
        body = Block([*(x for x in tensors if isinstance(x, tile.TensorOp)), phase, end])
        kernel = tile.KernelOp.make(results=op.result_types, regions=[Region(body)])
        kernel.set(**{name: op.properties.get(name) for name in op.REQUESTS})
        set_origin(kernel, origin)
        rewriter.replace(op, kernel)


def _converted(
    stage: fusion.StageOp, shared: Sequence[str], homes: dict[SSAValue, _Home]
) -> tile.StageOp:
    """The stage's body moves into the new op."""
    body = stage.body.detach_block(0)
    stage.body.add_block(Block())
    for read in [op for op in body.ops if isinstance(op, fusion.ReadOp)]:
        new = _converted_read(read, homes.get(read.tensor))
        body.insert_op_before(new, read)
        read.result.replace_all_uses_with(new.results[0])
        body.erase_op(read)
    end = body.last_op
    assert isinstance(end, scalar.YieldOp)
    value = end.values[0]
    if stage.reduce and stage.over:
        fold = tile.ReduceOp.make(
            [], [value.type], [Region(body)], combiner=stage.reduce.data, axes=stage.over.data
        )
        body, value = Block([fold]), fold.result
    else:
        body.erase_op(end)
    home, point = homes[stage.result], T.point(stage.axes.data)
    body.add_op(tile.WriteOp.make([value, home.tensor], index=[point[n] for n in home.dimensions]))
    return tile.StageOp.make(
        regions=[Region(body)],
        axes=[axis for axis in live(stage.axes.data) if axis.name not in shared],
        block=stage.block and stage.block.data,
        winograd=stage.winograd and stage.winograd.data,
    )


def _converted_read(read: fusion.ReadOp, home: _Home | None) -> Operation:
    index = [read.at[n] for n in home.dimensions] if home else read.at
    operands = [home.tensor if home else read.tensor, *read.indices]
    guard = read.conditions or None
    return tile.ReadOp.make(operands, read.result_types, index=index, guard=guard)


class ConvertFusionToTile(PatternPass):
    """Makes each kernel one phase, with a tensor or a local for the result of each stage.

        fusion.kernel tile [i0] {                   tile.kernel {
          %m = fusion.stage [i0 < 8]                  %out = tile.tensor : f32[8, 64]
              reduce ... over [k0 < 64] {...}         tile.phase [i0 < 8] {
          %y = fusion.stage [i0 < 8, i1 < 64]   ->      %m = tile.local : f32[]
              {...}                                     tile.stage [] { tile.reduce ... }
          fusion.yield %y                               tile.stage [i1 < 64] {...}
        }                                             }
                                                      tile.yield %out
                                                    }

    The phase's axes keep their order in the largest stage. It chooses no sizes, so the result is
    right and slow: a tile is one point.
    """

    name = "convert-fusion-to-tile"
    takes, gives = "fusion", "tile"
    optional: ClassVar[bool] = False
    patterns: ClassVar = (_ConvertKernel,)
