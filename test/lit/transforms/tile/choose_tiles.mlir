// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},choose-tiles' | filecheck %s

// CHECK-LABEL: @pointwise(
// CHECK:       sizes [8, 1000] inner i1 {
// CHECK:       outcome applied reason "tiles of 8 x 1000 points aim at 8192 evaluations
func.func @pointwise(%x: !graph.tensor<f32[1000]>) -> !graph.tensor<f32[512, 1000]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[512, 1000]
    tile.phase [i0 < 512, i1 < 1000] inner i1 {
      tile.stage [] {
        %v = tile.read %x[i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[512, 1000]
  func.return %y : !graph.tensor<f32[512, 1000]>
}

// -----

// CHECK-LABEL: @transpose(
// CHECK:       sizes [32, 64] inner i1 {
// CHECK:       outcome applied reason "{{.*}} whole cache lines on both sides of a transpose
func.func @transpose(%x: !graph.tensor<f32[512, 512]>) -> !graph.tensor<f32[512, 512]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[512, 512]
    tile.phase [i0 < 512, i1 < 512] inner i1 {
      tile.stage [] {
        %v = tile.read %x[i1, i0] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[512, 512]
  func.return %y : !graph.tensor<f32[512, 512]>
}

// -----

// A row's sum counts as all of its steps.
// CHECK-LABEL: @long_rows(
// CHECK:       tile.phase [i0 < 512] sizes [4] {
func.func @long_rows(%x: !graph.tensor<f32[512, 2048]>) -> !graph.tensor<f32[512]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[512]
    tile.phase [i0 < 512] {
      tile.stage [] {
        %sum = tile.reduce arith.addf [k0 < 2048] {
          %p = tile.read %x[i0, k0] : f32
          %q = tile.read %x[i0, k0] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[i0]
      }
    }
    tile.yield %out
  } : f32[512]
  func.return %y : !graph.tensor<f32[512]>
}

// -----

// CHECK-LABEL: @resident(
// CHECK:       sizes [256, 6] inner n0 {
// CHECK:       outcome applied reason "6 rows, since the second operand stays in L2 from tile to tile; 256 columns, since their part
func.func @resident(%x: !graph.tensor<f32[600, 128]>, %w: !graph.tensor<f32[128, 1024]>) -> !graph.tensor<f32[600, 1024]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[600, 1024]
    tile.phase [n0 < 1024, m0 < 600] inner n0 {
      %sums = tile.local : f32[]
      tile.product [] over [k0 < 128] columns 8 rows 6 {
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
  } : f32[600, 1024]
  func.return %y : !graph.tensor<f32[600, 1024]>
}

// -----

// CHECK-LABEL: @streamed(
// CHECK:       tile.phase [m0 < 600] sizes [48] {
// CHECK:       outcome applied reason "48 rows, since each tile may fetch the second operand from beyond L2
func.func @streamed(%x: !graph.tensor<f32[600, 2048]>, %w: !graph.tensor<f32[2048, 64]>) -> !graph.tensor<f32[600, 64]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[600, 64]
    tile.phase [m0 < 600] {
      %sums = tile.local : f32[64]
      tile.product [n0 < 64] over [k0 < 2048] columns 8 rows 6 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 64] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[600, 64]
  func.return %y : !graph.tensor<f32[600, 64]>
}

// -----

// CHECK-LABEL: @row_sums(
// CHECK:       tile.phase [m0 < 600] sizes [18] {
// CHECK:       outcome applied reason "18 rows, since its stages do more than an epilogue
func.func @row_sums(%x: !graph.tensor<f32[600, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[600]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[600]
    tile.phase [m0 < 600] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 rows 6 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [] {
        %sum = tile.reduce arith.addf [k1 < 8] {
          %p = tile.read %sums[k1] : f32
          %q = tile.read %sums[k1] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[m0]
      }
    }
    tile.yield %out
  } : f32[600]
  func.return %y : !graph.tensor<f32[600]>
}

// -----

// Sizes that are there stay.
// CHECK-LABEL: @given(
// CHECK:       sizes [7] {
// CHECK-NOT:   graph.remark
func.func @given(%x: !graph.tensor<f32[99]>) -> !graph.tensor<f32[99]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[99]
    tile.phase [i0 < 99] sizes [7] {
      tile.stage [] {
        %v = tile.read %x[i0] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[99]
  func.return %y : !graph.tensor<f32[99]>
}

// -----

// Each point has much work, but one lookup in a local serves a vector of them.
// CHECK-LABEL: @rows_of_a_local(
// CHECK:       sizes [32] inner i0 {
func.func @rows_of_a_local(%x: !graph.tensor<f32[512, 10]>, %at: !graph.tensor<i64[9000]>)
    -> !graph.tensor<f32[512]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[512]
    tile.phase [i0 < 512] inner i0 {
      %columns = tile.local : f32[10]
      tile.stage [i1 < 10] {
        %v = tile.read %x[i0, i1] : f32
        tile.write %v, %columns[i1]
      }
      tile.stage [] {
        %sum = tile.reduce arith.addf [k < 9000] {
          %place = tile.read %at[k] : i64
          %v = tile.read %columns[%place] : f32
          scalar.yield %v
        } : f32
        tile.write %sum, %out[i0]
      }
    }
    tile.yield %out
  } : f32[512]
  func.return %y : !graph.tensor<f32[512]>
}
