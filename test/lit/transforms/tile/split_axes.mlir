// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},split-axes' | filecheck %s

// The new axis is the inner one.
// CHECK-LABEL: @inner(
// CHECK:       tile.phase [i0 < 4, i1 < 8] inner i1 {
// CHECK:       tile.read %x[i0]
// CHECK:       tile.write %v, %out[i0 * 8 + i1]
func.func @inner(%x: !graph.tensor<f32[4]>) -> !graph.tensor<f32[32]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[32]
    tile.phase [i0 < 32] inner i0 {
      tile.stage [] {
        %v = tile.read %x[div(i0, 8)] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[32]
  func.return %y : !graph.tensor<f32[32]>
}

// -----

// CHECK-LABEL: @own_and_reduced(
// CHECK:       tile.stage [i0 < 2, i1 < 3] {
// CHECK-NEXT:  tile.reduce arith.addf [k0 < 2, k1 < 2] {
// CHECK-NEXT:  tile.read %x[i1, k0]
func.func @own_and_reduced(%x: !graph.tensor<f32[3, 2]>, %w: !graph.tensor<f32[4]>) -> !graph.tensor<f32[6]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6]
    tile.phase [] {
      tile.stage [i0 < 6] {
        %sum = tile.reduce arith.addf [k0 < 4] {
          %p = tile.read %x[mod(i0, 3), div(k0, 2)] : f32
          %q = tile.read %w[k0] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[i0]
      }
    }
    tile.yield %out
  } : f32[6]
  func.return %y : !graph.tensor<f32[6]>
}

// -----

// 8 does not divide 30.
// CHECK-LABEL: @no_factor(
// CHECK:       tile.phase [i0 < 30] inner i0 {
func.func @no_factor(%x: !graph.tensor<f32[4]>) -> !graph.tensor<f32[30]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[30]
    tile.phase [i0 < 30] inner i0 {
      tile.stage [] {
        %v = tile.read %x[div(i0, 8)] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[30]
  func.return %y : !graph.tensor<f32[30]>
}

// -----

// The sizes were chosen for these axes.
// CHECK-LABEL: @has_sizes(
// CHECK:       tile.phase [i0 < 32] sizes [16] {
func.func @has_sizes(%x: !graph.tensor<f32[4]>) -> !graph.tensor<f32[32]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[32]
    tile.phase [i0 < 32] sizes [16] {
      tile.stage [] {
        %v = tile.read %x[div(i0, 8)] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[32]
  func.return %y : !graph.tensor<f32[32]>
}
