"""One kernel as a model of its own, with the schedules that are worth trying on it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array
from fusewright.dialects import copies, program, tile
from fusewright.dialects.attributes import TensorType, tensor_type
from fusewright.dialects.base import outline
from fusewright.dialects.fusion import KernelOp, ViewOp
from fusewright.dialects.graph.builder import replaced
from fusewright.dialects.graph.values import ConstantOp
from fusewright.terms import patches
from fusewright.transforms.calls.outline import outer_symbols, structure_of
from fusewright.transforms.fusion.schedule import products_of

# Passes whose cost models can be wrong either way.
_DOUBTFUL = ("pair-products", "prefetch-weights", "prefetch-rows", "keep-columns-whole")


class Specimen(NamedTuple):
    """A module with one kernel, seeded inputs for it, and the schedules to try on it."""

    module: ModuleOp
    inputs: dict[str, Array]
    # The values of each option of `set-schedule`.
    space: dict[str, list[Any]]


def of(kernel: KernelOp, sizes: Mapping[str, int]) -> Specimen | None:
    """Cut a kernel out of its model, or give None if data decides one of its sizes.

    Its sizes stay symbolic, as they are in the model, and the inputs give them the values in
    `sizes`.
    """
    operands = structure_of(kernel)[1]
    if not sizes.keys() >= {*(symbols := outer_symbols(kernel, operands))}:
        return None
    block, arrays, rng = Block(), list[Array](), np.random.default_rng(0)

    def argument(kind: TensorType, array: Array) -> SSAValue:
        arrays.append(array)
        return block.insert_arg(kind, len(block.args))

    for name in symbols:
        argument(TensorType.of(dtypes.U8, (sym.symbol(name),)), np.zeros(sizes[name], dtypes.U8))
    values: dict[SSAValue, SSAValue] = {}
    maker: Operation
    for operand in operands:
        if isinstance(operand.owner, ConstantOp):
            block.add_op(maker := operand.owner.clone())
        else:
            dtype, shape = tensor_type(operand).data
            count = int(sym.evaluate(sym.product(shape), sizes))
            # Integers may be indices or divisors, for which 1 is the safest guess.
            array = rng.standard_normal(count) if dtypes.is_float(dtype) else np.ones(count)
            flat = argument(TensorType.of(dtype, (count,)), array.astype(dtype))
            block.add_op(maker := ViewOp.make([flat], [operand.type]))
        values[operand] = maker.results[0]
    block.add_ops([copy := kernel.clone(values), ReturnOp(*copy.results)])
    module = copies.empty_like(program.module_of(kernel))
    module.body.block.add_op(main := FuncOp("main", ((), ()), Region(block)))
    main.update_function_type()
    names = (port.name for port in program.signature_of(main).inputs)
    return Specimen(module, dict(zip(names, arrays)), _space(kernel))


def _space(kernel: KernelOp) -> dict[str, list[Any]]:
    """List the values to try for each option, with the options that gain the most first."""
    if not (products := products_of(kernel)):
        return {}
    lanes, first = program.target_of(kernel).lanes, products[0].stage
    has_patches = first.contraction and not products[0].winograd_obstacle()
    sides = [0, *patches.sides(first.contraction)] if has_patches and first.contraction else []
    return {
        "winograd": [side for side in sides if side != (first.winograd or 0)],
        "without": [*_DOUBTFUL],
        "block": [n * lanes for n in range(1, 5) if n * lanes != first.block],
        "rows": [3, 4, 5, 6],
        "copy_rows": [True],
        "split": [128, 256, 512],
        "ahead": [1024, 8192],
    }


def other_sizes(tiled: ModuleOp) -> list[tuple[int, ...]]:
    """List tile sizes to try: those of the last phase, with one axis made longer or shorter."""
    found: dict[sym.Shape, None] = {}
    for phase in [op for op in outline(tiled) if isinstance(op, tile.PhaseOp)][-1:]:
        sizes = tuple(phase.tile.values())
        for (place, axis), factor in product(enumerate(phase.axes.data), (2, 0.5, 8)):
            step, most = phase.granule(axis), min(sizes[place] * factor, sym.estimate(axis.extent))
            found[replaced(sizes, place, max(math.ceil(most / step), 1) * step)] = None
        found.pop(sizes, None)
    return [tuple(map(sym.estimate, sizes)) for sizes in found]
