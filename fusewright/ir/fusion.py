"""The fusion level: its ops, and kernels built from functions of indices."""

from __future__ import annotations

from collections.abc import Callable

from fusewright.core.symbolic import Shape
from fusewright.dialects.fusion import KernelOp, ReadOp, Stage, StageOp
from fusewright.dialects.graph.indexed import axes_of
from fusewright.terms import term as T
from fusewright.terms.axes import live
from fusewright.terms.term import Source, Term

__all__ = ["KernelOp", "ReadOp", "StageOp", "kernel"]


def kernel(shape: Shape, element: Callable[..., Term]) -> KernelOp:
    """A kernel of one stage, whose element is `element(i, j, ...)`.

    Only the outermost term may be a reduction. `fuse` puts such kernels together.
    """
    axes = axes_of(tuple(shape))
    body = element(*T.point(axes))
    stage = Stage(Source(object(), body.dtype, tuple(shape)), axes, body)
    return KernelOp.of([stage], [stage.result], [axis.name for axis in live(axes)])
