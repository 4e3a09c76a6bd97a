// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},merge-axes' | filecheck %s

// CHECK-LABEL: @dense(
// CHECK:       tile.phase [i1 < 63] inner i1 {
// CHECK:       tile.read %x[i1]
// CHECK:       tile.write %v, %out[i1]
func.func @dense(%x: !graph.tensor<f32[7, 9]>) -> !graph.tensor<f32[7, 9]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[7, 9]
    tile.phase [i0 < 7, i1 < 9] inner i1 {
      tile.stage [] {
        %v = tile.read %x[i0, i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[7, 9]
  func.return %y : !graph.tensor<f32[7, 9]>
}

// -----

// The accesses get one index, but the axes do not run together.
// CHECK-LABEL: @transposed(
// CHECK:       tile.phase [i0 < 7, i1 < 9] inner i1 {
// CHECK:       tile.read %x[i1 * 7 + i0]
func.func @transposed(%x: !graph.tensor<f32[9, 7]>) -> !graph.tensor<f32[7, 9]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[7, 9]
    tile.phase [i0 < 7, i1 < 9] inner i1 {
      tile.stage [] {
        %v = tile.read %x[i1, i0] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[7, 9]
  func.return %y : !graph.tensor<f32[7, 9]>
}

// -----

// A guard tells the two axes apart.
// CHECK-LABEL: @guarded(
// CHECK:       tile.phase [i0 < 7, i1 < 9] inner i1 {
func.func @guarded(%x: !graph.tensor<f32[7, 9]>) -> !graph.tensor<f32[7, 9]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[7, 9]
    tile.phase [i0 < 7, i1 < 9] inner i1 {
      tile.stage [] {
        %v = tile.read %x[i0, i1] if [1 <= i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[7, 9]
  func.return %y : !graph.tensor<f32[7, 9]>
}

// -----

// The inner axis would lose its place.
// CHECK-LABEL: @inner_first(
// CHECK:       tile.phase [i0 < 7, i1 < 9] inner i0 {
func.func @inner_first(%x: !graph.tensor<f32[7, 9]>) -> !graph.tensor<f32[7, 9]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[7, 9]
    tile.phase [i0 < 7, i1 < 9] inner i0 {
      tile.stage [] {
        %v = tile.read %x[i0, i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[7, 9]
  func.return %y : !graph.tensor<f32[7, 9]>
}

// -----

// Its axes are put in the order of memory first.
// CHECK-LABEL: @reduction(
// CHECK:       tile.reduce arith.addf [k0 < 12] {
func.func @reduction(%x: !graph.tensor<f32[3, 4]>) -> !graph.tensor<f32[]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[]
    tile.phase [] {
      tile.stage [] {
        %sum = tile.reduce arith.addf [k0 < 4, k1 < 3] {
          %p = tile.read %x[k1, k0] : f32
          %q = tile.read %x[k1, k0] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[]
      }
    }
    tile.yield %out
  } : f32[]
  func.return %y : !graph.tensor<f32[]>
}

// -----

// Rows merge even where they lie apart.
// CHECK-LABEL: @rows_and_depth(
// CHECK:       tile.phase [m0 < 6] {
// CHECK:       tile.product [n0 < 8] over [k1 < 8] columns 8 {
// CHECK-NEXT:  tile.read %x[{{.*}}div(m0, 3){{.*}}]
func.func @rows_and_depth(%x: !graph.tensor<f32[2, 5, 2, 4]>, %w: !graph.tensor<f32[2, 4, 8]>) -> !graph.tensor<f32[2, 3, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[2, 3, 8]
    tile.phase [i0 < 2, i1 < 3] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 2, k1 < 4] columns 8 {
        %a = tile.read %x[i0, i1, k0, k1] : f32
        %b = tile.read %w[k0, k1, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i2 < 8] {
        %v = tile.read %sums[i2] : f32
        tile.write %v, %out[i0, i1, i2]
      }
    }
    tile.yield %out
  } : f32[2, 3, 8]
  func.return %y : !graph.tensor<f32[2, 3, 8]>
}

// -----

// CHECK-LABEL: @has_sizes(
// CHECK:       tile.phase [i0 < 7, i1 < 9] sizes [2, 9] {
func.func @has_sizes(%x: !graph.tensor<f32[7, 9]>) -> !graph.tensor<f32[7, 9]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[7, 9]
    tile.phase [i0 < 7, i1 < 9] sizes [2, 9] {
      tile.stage [] {
        %v = tile.read %x[i0, i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[7, 9]
  func.return %y : !graph.tensor<f32[7, 9]>
}
