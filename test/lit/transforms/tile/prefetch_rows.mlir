// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},prefetch-rows' | filecheck %s

// Each of the four panels asks for a quarter of a row.
// CHECK-LABEL: @whole_rows(
// CHECK:       tile.product
// CHECK-NEXT:  tile.prefetch %x[m0 * 64 + div(n0, 8) * 16 + 384] length 16
// CHECK-NEXT:  tile.prefetch %out[m0 * 32 + div(n0, 8) * 8] length 8
// CHECK:       outcome applied reason "it prefetches from tensors larger than L2, 2 in all
func.func @whole_rows(%x: !graph.tensor<f32[6000, 64]>, %w: !graph.tensor<f32[64, 32]>) -> !graph.tensor<f32[6000, 32]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6000, 32]
    tile.phase [m0 < 6000] sizes [6] {
      %sums = tile.local : f32[32]
      tile.product [n0 < 32] over [k0 < 64] columns 8 rows 6 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 32] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[6000, 32]
  func.return %y : !graph.tensor<f32[6000, 32]>
}

// -----

// The next tile has other rows only after all of these.
// CHECK-LABEL: @tiled_columns(
// CHECK:       tile.product
// CHECK-NEXT:  tile.prefetch %out[m0 * 32 + n0] length 8
// CHECK-NEXT:  tile.read
func.func @tiled_columns(%x: !graph.tensor<f32[6000, 64]>, %w: !graph.tensor<f32[64, 32]>) -> !graph.tensor<f32[6000, 32]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6000, 32]
    tile.phase [n0 < 32, m0 < 6000] sizes [16, 6] inner n0 {
      %sums = tile.local : f32[]
      tile.product [] over [k0 < 64] columns 8 rows 6 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[]
      }
      tile.stage [] {
        %v = tile.read %sums[] : f32
        tile.write %v, %out[m0, n0]
      }
    }
    tile.yield %out
  } : f32[6000, 32]
  func.return %y : !graph.tensor<f32[6000, 32]>
}

// -----

// CHECK-LABEL: @small(
// CHECK-NOT:   tile.prefetch
// CHECK:       outcome declined reason "its tensors fit in L2
func.func @small(%x: !graph.tensor<f32[60, 64]>, %w: !graph.tensor<f32[64, 32]>) -> !graph.tensor<f32[60, 32]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[60, 32]
    tile.phase [m0 < 60] {
      %sums = tile.local : f32[32]
      tile.product [n0 < 32] over [k0 < 64] columns 8 rows 6 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 32] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[60, 32]
  func.return %y : !graph.tensor<f32[60, 32]>
}

// -----

// CHECK-LABEL: @long_rows(
// CHECK-NOT:   tile.prefetch
// CHECK:       outcome declined reason "each row would ask for over 512 bytes
func.func @long_rows(%x: !graph.tensor<f32[600, 1024]>, %w: !graph.tensor<f32[1024, 8]>) -> !graph.tensor<f32[600, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[600, 8]
    tile.phase [m0 < 600] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 1024] columns 8 rows 6 {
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
  } : f32[600, 8]
  func.return %y : !graph.tensor<f32[600, 8]>
}
