"""The tile dialect: how a kernel meets the threads, the caches and the registers.

    %y = tile.kernel {
      %out = tile.tensor : f32[64, 256]
      tile.phase [m0 < 64] sizes [12] {
        %sums = tile.local : f32[256]
        tile.product [n0 < 256] over [k0 < 128] columns 64 rows 6 tails [4] {
          %a = tile.read %x[m0, k0] : f32
          %b = tile.read %panels[div(n0, 64), k0, mod(n0, 64)] : f32
          tile.accumulate %a, %b, %sums[n0]
        }
        tile.stage [i1 < 256] {
          %sum = tile.read %sums[i1] : f32
          %value = math.tanh %sum : f32
          tile.write %value, %out[m0, i1]
        }
      }
      tile.yield %out
    } : f32[64, 256]

A kernel is a sequence of phases, and a phase runs its steps at each point of its axes. That alone
says what is computed. Every other property says how, and can be changed or left out without
changing the result, but for the rounding of sums.
"""

from xdsl.ir import Dialect

from fusewright.dialects.tile.bodies import ReduceOp, Write
from fusewright.dialects.tile.kernels import KernelOp, PhaseOp, StepOp, StripsOp, SweepOp
from fusewright.dialects.tile.products import AccumulateOp, PrefetchOp, ProductOp
from fusewright.dialects.tile.stages import StageOp
from fusewright.dialects.tile.tensors import AccessOp, LocalOp, ReadOp, TensorOp, WriteOp, YieldOp

__all__ = [
    "AccessOp",
    "AccumulateOp",
    "KernelOp",
    "LocalOp",
    "PhaseOp",
    "PrefetchOp",
    "ProductOp",
    "ReadOp",
    "ReduceOp",
    "StageOp",
    "StepOp",
    "StripsOp",
    "SweepOp",
    "TensorOp",
    "Tile",
    "Write",
    "WriteOp",
    "YieldOp",
]

Tile = Dialect(
    "tile",
    [
        *(KernelOp, TensorOp, PhaseOp, LocalOp, StripsOp, SweepOp, YieldOp),
        *(StageOp, ReadOp, ReduceOp, WriteOp, ProductOp, AccumulateOp, PrefetchOp),
    ],
    [],
)
