"""Who reads a tensor at the fusion level, for the passes that change how it is stored."""

from __future__ import annotations

from xdsl.ir import SSAValue

from fusewright.dialects.fusion import KernelOp, ReadOp, StageOp


def reads_of(tensor: SSAValue) -> list[ReadOp]:
    return [use.operation for use in tensor.uses if isinstance(use.operation, ReadOp)]


def stages_reading(result: SSAValue) -> list[StageOp]:
    """The stages that read a kernel's result, in the kernels of the same block."""
    parents = dict.fromkeys(read.parent_op() for read in reads_of(result))
    stages = (op for op in parents if isinstance(op, StageOp))
    return [op for op in stages if kernel_around(op).parent is result.owner.parent]


def is_pinned(result: SSAValue) -> bool:
    """Whether anything but those stages uses a kernel's result, which must then stay as it is."""
    stages = stages_reading(result)
    return any(use.operation.parent_op() not in stages for use in result.uses)


def kernel_around(stage: StageOp) -> KernelOp:
    kernel = stage.parent_op()
    assert isinstance(kernel, KernelOp), "a stage stands in a kernel"
    return kernel
