"""Flash attention as a plug-in's own kernel, for [heads, positions, features].

The queries lie along the vectors. Keys and values are then read where they are, and a softmax
needs no sum across lanes.
"""

import math

from fusewright import plugin as fw

plugin = fw.Plugin()

# The rows of a register tile, and the keys whose scores stay in L1 at a time.
ROWS, KEYS = 4, 128


@plugin.add_op
class Attention(fw.SequentialOp):
    """softmax(q @ transpose(k) / sqrt(features)) @ v."""

    name = "flash.attention"
    q, k, v = (fw.operand_def(fw.TensorType) for _ in range(3))

    def infer(self):
        q, k, v = map(fw.tensor_type, self.operands)
        fits = len(q.shape) == 3 and k == v and (q.dtype, q.shape[::2]) == ("float32", k.shape[::2])
        fits = fits and isinstance(q.shape[2], int) and q.shape[2] % ROWS == 0
        fw.require(fits, f"expected f32 heads whose features are a multiple of {ROWS}")
        return q


@plugin.converts("FlashAttention", domain="com.example")
def import_attention(node):
    return fw.apply(Attention, *node.all)


@plugin.lowers(Attention)
def write_attention(op, loops):
    (heads, queries, features), keys = fw.tensor_type(op.q).shape, fw.tensor_type(op.k).shape[1]
    width = loops.target.registers * 3 // 4 // ROWS * (loops.target.vector_bytes // 4)
    with loops.parallel(heads, (queries + width - 1) // width) as (head, block):
        q, sums, scores = (loops.scratch("float32", (n, width)) for n in (features, features, KEYS))
        top, fade, total = (loops.scratch("float32", (width,)) for _ in range(3))
        with loops.parallel(features, width) as (f, i):
            query = fw.element_of(op.q, (head, fw.minimum(block * width + i, queries - 1), f))
            loops.store(q[f, i], query * features**-0.5)
            loops.store(sums[f, i], 0)
        with loops.parallel(width) as i:
            loops.store(top[i], -math.inf)
            loops.store(total[i], 0)

        with loops.serial((keys + KEYS - 1) // KEYS) as step:
            first = step * KEYS
            count = fw.minimum(KEYS, keys - first)
            with loops.parallel((count + ROWS - 1) // ROWS) as strip:

                def score(row, i, f):
                    key = fw.minimum(first + strip * ROWS + row, keys - 1)
                    return (
                        scores[strip * ROWS + row, i],
                        fw.element_of(op.k, (head, key, f)),
                        q[f, i],
                    )

                loops.product(ROWS, width, features, score)
            with loops.parallel(width) as i:
                new = fw.apply("max", top[i], fw.reduce("max", count, lambda j: scores[j, i]))
                loops.store([fade[i], top[i]], [fw.apply("exp", top[i] - new), new])
            with loops.parallel(count, width) as (j, i):
                loops.store(scores[j, i], fw.apply("exp", scores[j, i] - top[i]))
            with loops.parallel(width) as i:
                added = fw.reduce("add", count, lambda j: scores[j, i])
                loops.store(total[i], total[i] * fade[i] + added)
            with loops.parallel(features, width) as (f, i):
                loops.store(sums[f, i], sums[f, i] * fade[i])
            with loops.parallel(features // ROWS) as strip:

                def weigh(row, i, j):
                    f = strip * ROWS + row
                    return sums[f, i], fw.element_of(op.v, (head, first + j, f)), scores[j, i]

                loops.product(ROWS, width, count, weigh, adds=True)

        with loops.parallel(fw.minimum(width, queries - block * width), features) as (i, f):
            place = fw.element_of(op.result, (head, block * width + i, f))
            loops.store(place, sums[f, i] / total[i])
