// RUN: %round-trip

builtin.module {
  // A packing phase, and then a product with an epilogue and a row's maximum.
  func.func @product(%x: !graph.tensor<f32[n, 64]>, %w: !graph.tensor<f32[64, 32]>) -> !graph.tensor<f32[n]> {
    %y = tile.kernel {
      %out = tile.tensor : f32[n]
      %panels = tile.tensor : f32[2, 64, 16]
      tile.phase [p0 < 2, k0 < 64, c0 < 16] inner c0 {
        tile.stage [] {
          %weight = tile.read %w[k0, p0 * 16 + c0] : f32
          tile.write %weight, %panels[p0, k0, c0]
        }
      }
      tile.phase [m0 < n] sizes [24] {
        %sums = tile.local : f32[32]
        tile.product [n0 < 32] over [k0 < 64] columns 16 rows 6 tails [1, 2, 5] split 32 ahead 1024 shares 4 {
          tile.prefetch %x[m0 * 64 + 1536] length 32
          %a = tile.read %x[m0 * 64 + k0] : f32
          %b = tile.read %panels[div(n0, 16), k0, mod(n0, 16)] : f32
          tile.accumulate %a, %b, %sums[n0]
        }
        tile.strips 4 {
          tile.stage [i1 < 32] {
            %sum = tile.read %sums[i1] : f32
            %value = math.tanh %sum : f32
            tile.write %value, %sums[i1]
          }
          tile.stage [] {
            %top = tile.reduce arith.maximumf [k1 < 32] {
              %each = tile.read %sums[k1] : f32
              scalar.yield %each
            } : f32
            tile.write %top, %out[m0]
          }
        }
      }
      tile.yield %out
    } : f32[n] from [0 MatMul "product"]
    func.return %y : !graph.tensor<f32[n]>
  }
  // Guards, an index that comes from data, and how the loops are cut.
  func.func @borders(%x: !graph.tensor<f32[8, 4]>, %places: !graph.tensor<i64[4]>) -> !graph.tensor<f32[24, 4]> {
    %y = tile.kernel {
      %out = tile.tensor : f32[24, 4]
      tile.phase [m0 < 24] {
        tile.stage [i1 < 4] lines 8 cut [i1] peel [m0] clamp [k0] {
          %sum = tile.reduce arith.addf [k0 < 2] {
            %place = tile.read %places[i1] : i64
            %each = tile.read %x[k0 + mod(m0, 8), %place] if [k0 + mod(m0, 8) <= 7] : f32
            scalar.yield %each
          } : f32
          tile.write %sum, %out[m0, i1] if [1 <= i1]
        }
      }
      tile.yield %out
    } : f32[24, 4]
    func.return %y : !graph.tensor<f32[24, 4]>
  }
}
