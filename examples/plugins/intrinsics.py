"""A register tile in the plug-in's own AVX2 intrinsics, for every plain product of f32."""

from fusewright import ir
from fusewright import plugin as fw

plugin = fw.Plugin()

SOURCE = """
#include <immintrin.h>

/* Every call has constant rows and columns, so the loops over them unroll. */
static inline __attribute__((always_inline)) void my_tile(
    int rows, int columns, int64_t depth, const float *const *a, int64_t a_step,
    const float *b, int64_t b_step, float *const *c, int adds) {
    __m256 sums[6][2];
    (void)columns;
    _Pragma("GCC unroll 6") for (int r = 0; r < rows; r++) {
        sums[r][0] = adds ? _mm256_loadu_ps(c[r]) : _mm256_setzero_ps();
        sums[r][1] = adds ? _mm256_loadu_ps(c[r] + 8) : _mm256_setzero_ps();
    }
    _Pragma("GCC unroll 4") for (int64_t k = 0; k < depth; k++, b += b_step) {
        const __m256 left = _mm256_loadu_ps(b), right = _mm256_loadu_ps(b + 8);
        _Pragma("GCC unroll 6") for (int r = 0; r < rows; r++) {
            const __m256 x = _mm256_set1_ps(a[r][k * a_step]);
            sums[r][0] = _mm256_fmadd_ps(x, left, sums[r][0]);
            sums[r][1] = _mm256_fmadd_ps(x, right, sums[r][1]);
        }
    }
    _Pragma("GCC unroll 6") for (int r = 0; r < rows; r++) {
        _mm256_storeu_ps(c[r], sums[r][0]);
        _mm256_storeu_ps(c[r] + 8, sums[r][1]);
    }
}
"""

plugin.add_pipeline(
    "six-by-sixteen",
    'set-schedule{block=16 rows=6 without="pair-products" if-any=true}',
    after="choose-blocks",
)


class UseMyTile(fw.Pattern):
    @fw.op_type_rewrite_pattern
    def match_and_rewrite(self, op: ir.loop.ContractOp, rewriter):
        origin = fw.origin_of(op)
        if self.target.vector_bytes < 32:
            return self.remark(origin, fw.Refusal("the target has no AVX2"))
        if not op.is_plain or str(op.a.type) != "memref<?xf32>":
            return self.remark(origin, fw.Refusal("it is no plain product of f32"))
        if op.columns.data != 16 or op.rows.data > 6:
            return self.remark(origin, fw.Refusal("it is not 16 wide, or is over 6 high"))
        op.use_native(SOURCE, "my_tile")
        self.remark(origin)


@plugin.add_pass(before="vectorize")
class MyTiles(fw.PatternPass):
    name = "my-tiles"
    patterns = (UseMyTile,)
