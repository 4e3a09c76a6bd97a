"""A product with a sparse matrix in compressed rows, and a rule that finds such weights."""

import numpy as np

from fusewright import plugin as fw

plugin = fw.Plugin()

# Of the weights. With more that are not zero, the dense product is faster.
DENSEST = 0.15
# Columns of the dense operand that one task takes. They stay in L2 from row to row.
WIDTH = 32


@plugin.add_op
class Product(fw.SequentialOp):
    """Row r of the sparse matrix has `values[starts[r]:starts[r + 1]]`, in those `columns`."""

    name = "csr.product"
    starts, columns, values, dense = (fw.operand_def(fw.TensorType) for _ in range(4))

    def infer(self):
        starts, *lists, dense = (fw.tensor_type(x).shape for x in self.operands)
        fits = len(starts) == len(lists[0]) == 1 and lists[0] == lists[1] and len(dense) == 2
        fw.require(fits, "expected three vectors and a matrix")
        return fw.TensorType.of(fw.tensor_type(self.dense).dtype, (starts[0] - 1, dense[1]))


@fw.rule(fw.match("matmul", fw.Constant("w"), "x"))
def sparse_weights(b, w, x):
    """w @ x -> csr.product. An infinity or NaN in x no longer meets the zeros."""
    if (w.rank, x.rank, w.dtype) != (2, 2, "float32"):
        return None
    rows, columns = np.nonzero(w.array)
    if len(rows) > DENSEST * w.array.size:
        return fw.Refusal(f"{len(rows) / w.array.size:.0%} of its weights are not zero")
    starts = np.searchsorted(rows, np.arange(w.shape[0] + 1))
    parts = starts.astype(np.int32), columns.astype(np.int32), w.array[rows, columns]
    return fw.apply(Product, *map(b.constant, parts), x)


@plugin.add_pass(after="simplify")
class UseCsr(fw.RulePass):
    name = "use-csr"
    rules = (sparse_weights,)


@plugin.lowers(Product)
def write_product(op, loops):
    (rows, width), depth = fw.tensor_type(op.result).shape, fw.tensor_type(op.dense).shape[0]
    with loops.parallel((width + WIDTH - 1) // WIDTH) as block:
        first, panel = block * WIDTH, loops.scratch("float32", (depth, WIDTH))
        with loops.parallel(depth, WIDTH) as (k, j):
            inside = [width - 1 - first - j]
            loops.store(panel[k, j], fw.element_of(op.dense, (k, first + j), inside))
        with loops.parallel(rows) as row:
            start, end = (fw.element_of(op.starts, [row + n]) for n in (0, 1))
            entries = fw.tensor_type(op.values).shape[0]
            count = loops.index(end - start, entries + 1)
            # With these two checks, the row's entries lie inside the lists.
            entry = loops.index(start, entries - count + 1)
            with loops.parallel(WIDTH) as j:

                def term(n):
                    column = fw.element_of(op.columns, [entry + n])
                    return fw.element_of(op.values, [entry + n]) * panel[column, j]

                place = fw.element_of(op.result, (row, first + j), [width - 1 - first - j])
                loops.store(place, fw.reduce("add", count, term))
