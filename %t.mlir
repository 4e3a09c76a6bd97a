builtin.module attributes {fusewright.target = #graph.target<"x86-64-v3" vector 32 registers 16 l1 32768 l2 524288 [avx2, fma, f16c, bmi2]>, fusewright.weights = #graph.weights<"%t.weights">} {
  func.func @main(%x: !graph.tensor<f32[1, 2, 20, 20]>) -> !graph.tensor<f32[1, 16, 20, 20]> {
    %panels = graph.constant weight "weight.packed" : f16[1, 2, 2, 2, 16]
    %y = tile.kernel {
      %out = tile.tensor : f32[1, 16, 20, 20]
      %rows = tile.tensor : f32[2, 21, 21]
      tile.phase [k0 < 2, i2 < 21, i3 < 21] sizes [2, 21, 24] inner i3 {
        tile.stage [] cut [i2, i3] {
          %0 = tile.read %x[k0 * 400 + i2 * 20 + i3 - 21] if [1 <= i2, 1 <= i3] : f32
          tile.write %0, %rows[k0 * 441 + i2 * 21 + i3]
        }
      }
      tile.phase [m0 < 400] sizes [48] {
        %sums = tile.local : f32[16]
        tile.product [n0 < 16] over [k0 < 2, k1 < 2, k2 < 2] columns 16 rows 6 tails [4] ahead 2048 shares 8 {
          %1 = tile.read %rows[k0 * 441 + k1 * 21 + div(m0, 20) + k2 + m0] : f32
          %2 = tile.read %panels[k0 * 64 + k1 * 32 + k2 * 16 + n0] : f16
          tile.accumulate %1, %2, %sums[n0]
        }
        tile.stage [i1 < 16] {
          %3 = tile.read %sums[i1] : f32
          %4 = arith.constant 0.000000e+00 : f32
          %5 = arith.maximumf %3, %4 : f32
          tile.write %5, %out[i1 * 400 + m0]
        }
      }
      tile.yield %out
    } : f32[1, 16, 20, 20]
    func.return %y : !graph.tensor<f32[1, 16, 20, 20]>
  }
  graph.remark "ConvWeightCompressFusionPass" outcome applied
  graph.remark "FIXPIPEFUSIONPASS" outcome applied
  graph.remark "ConvFormatRefreshFusionPass" outcome applied
  graph.remark "ConvFormatRefreshFusionPass" outcome declined reason "the result leaves the kernels, so it keeps the model's own layout"
  graph.remark "choose-winograd" outcome declined reason "its transforms and larger filter would cost more than they save"
  graph.remark "ARefreshCubeC0FusionPass" outcome applied reason "blocks of 16 take the fewest cycles for 16 columns, padding included"
  graph.remark "keep-columns-whole" outcome applied reason "all 16 columns fit in one tile"
  graph.remark "form-products" outcome applied reason "400 rows, 8 deep, 16 columns"
  graph.remark "narrow-operands" outcome applied reason "the weights are exact in f16"
  graph.remark "pack-rows" outcome applied reason "the first operand is copied once for all tiles, since it is computed, padded or gathered"
  graph.remark "pack-panels" outcome applied reason "each register tile reads one dense panel of 16 columns"
  graph.remark "fold-constant-phases" outcome applied reason "256 bytes are laid out once, and not in each run"
  graph.remark "choose-register-tiles" outcome applied reason "the sums of 6 rows and 16 columns take 12 of the 16 registers"
  graph.remark "split-depth" outcome declined reason "a panel of 256 bytes stays in L2"
  graph.remark "choose-tiles" outcome applied reason "tiles of 2 x 21 x 24 points aim at 8192 evaluations, whose values fit in L1"
  graph.remark "choose-tiles" outcome applied reason "48 rows, since a stage transposes them, and should cover whole cache lines"
  graph.remark "prefetch-weights" outcome applied reason "weights are fetched 2048 elements ahead, and each strip takes 1/8 of them"
  graph.remark "cut-borders" outcome applied reason "loops over i2, i3 are cut where a guard changes"
}

