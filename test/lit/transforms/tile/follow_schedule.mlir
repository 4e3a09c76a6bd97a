// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},follow-schedule' | filecheck %s

// CHECK-LABEL: @asked(
// CHECK:       tile.kernel {
// CHECK:       tile.phase [m0 < 6] sizes [6] {
// CHECK:       rows 3 split 64 ahead 512
func.func @asked(%x: !graph.tensor<f32[6, 20000]>, %w: !graph.tensor<f32[20000, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel rows 3 split 64 sizes [6] ahead 512 {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 20000] columns 8 rows 6 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[6, 8]
  func.return %y : !graph.tensor<f32[6, 8]>
}

// -----

// CHECK-LABEL: @not_asked(
// CHECK:       tile.phase [m0 < 6] {
// CHECK:       columns 8 rows 6 {
func.func @not_asked(%x: !graph.tensor<f32[6, 20000]>, %w: !graph.tensor<f32[20000, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 20000] columns 8 rows 6 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[6, 8]
  func.return %y : !graph.tensor<f32[6, 8]>
}
