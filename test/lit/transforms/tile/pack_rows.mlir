// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},pack-rows' | filecheck %s

// A tile has all columns, so no other would repeat its copy.
// CHECK-LABEL: @prologue(
// CHECK:       %rows = tile.local : f32[4]
// CHECK-NEXT:  tile.stage [k0 < 4] {
// CHECK:       math.tanh
// CHECK:       tile.product
// CHECK-NEXT:  tile.read %rows[k0]
// CHECK:       outcome applied reason "each tile copies its rows of the first operand, since it is computed
func.func @prologue(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        %p = math.tanh %a : f32
        tile.accumulate %p, %b, %sums[n0]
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

// CHECK-LABEL: @shared_by_columns(
// CHECK:       %rows = tile.tensor : f32[6, 4]
// CHECK-NEXT:  tile.phase [m0 < 6, k0 < 4] inner k0 {
// CHECK:       math.tanh
// CHECK:       tile.product
// CHECK-NEXT:  tile.read %rows[m0, k0]
// CHECK:       outcome applied reason "the first operand is copied once for all tiles
func.func @shared_by_columns(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [n0 < 8, m0 < 6] inner n0 {
      %sums = tile.local : f32[]
      tile.product [] over [k0 < 4] columns 8 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        %p = math.tanh %a : f32
        tile.accumulate %p, %b, %sums[]
      }
      tile.stage [] {
        %v = tile.read %sums[] : f32
        tile.write %v, %out[m0, n0]
      }
    }
    tile.yield %out
  } : f32[6, 8]
  func.return %y : !graph.tensor<f32[6, 8]>
}

// -----

// The copy is the padded signal, and not a row for each window.
// CHECK-LABEL: @padded_window(
// CHECK:       %rows = tile.tensor : f32[8]
// CHECK:       tile.product
// CHECK-NEXT:  tile.read %rows[k0 + m0] : f32
func.func @padded_window(%x: !graph.tensor<f32[6]>, %w: !graph.tensor<f32[3, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 3] columns 8 {
        %a = tile.read %x[m0 + k0 - 1] if [1 <= m0 + k0, m0 + k0 <= 6] : f32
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

// CHECK-LABEL: @channels_first(
// CHECK:       %rows = tile.tensor : f32[8, 16]
// CHECK:       tile.product [n0 < 8] over [k1 < 3, k0 < 16]
// CHECK:       outcome applied reason "{{.*}} a row would read a cache line for each channel
func.func @channels_first(%x: !graph.tensor<f32[16, 8]>, %w: !graph.tensor<f32[16, 3, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 16, k1 < 3] columns 8 {
        %a = tile.read %x[k0, m0 + k1] : f32
        %b = tile.read %w[k0, k1, n0] : f32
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

// CHECK-LABEL: @transposed(
// CHECK:       outcome applied reason "{{.*}} its neighbours along the depth lie apart
func.func @transposed(%x: !graph.tensor<f32[4, 6]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 {
        %a = tile.read %x[k0, m0] : f32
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

// CHECK-LABEL: @narrow(
// CHECK:       outcome applied reason "{{.*}} each lane takes 2 narrow neighbours at a time
func.func @narrow(%x: !graph.tensor<i16[4, 6]>, %w: !graph.tensor<i16[4, 8]>) -> !graph.tensor<i32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : i32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : i32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 {
        %a = tile.read %x[k0, m0] : i16
        %b = tile.read %w[k0, n0] : i16
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %sums[i1] : i32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : i32[6, 8]
  func.return %y : !graph.tensor<i32[6, 8]>
}

// -----

// CHECK-LABEL: @in_place(
// CHECK-NOT:   %rows
// CHECK:       outcome declined reason "register tiles can read the first operand where it is
func.func @in_place(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 {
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

// CHECK-LABEL: @by_column(
// CHECK-NOT:   %rows
// CHECK:       outcome declined reason "the first operand differs from column to column
func.func @by_column(%x: !graph.tensor<f32[8, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 {
        %a = tile.read %x[n0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        %p = math.tanh %a : f32
        tile.accumulate %p, %b, %sums[n0]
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

// CHECK-LABEL: @from_each_column(
// CHECK-NOT:   %rows
// CHECK:       outcome declined reason "the first operand differs from column to column
func.func @from_each_column(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [n0 < 8, m0 < 6] inner n0 {
      %t = tile.local : f32[4]
      %sums = tile.local : f32[]
      tile.stage [k0 < 4] {
        %v = tile.read %x[m0, k0] : f32
        tile.write %v, %t[k0]
      }
      tile.product [] over [k0 < 4] columns 8 {
        %a = tile.read %t[k0] : f32
        %b = tile.read %w[k0, n0] : f32
        %p = math.tanh %a : f32
        tile.accumulate %p, %b, %sums[]
      }
      tile.stage [] {
        %v = tile.read %sums[] : f32
        tile.write %v, %out[m0, n0]
      }
    }
    tile.yield %out
  } : f32[6, 8]
  func.return %y : !graph.tensor<f32[6, 8]>
}

// -----

// Whether a point is padding depends on its tap alone, so windows cannot share their copies.
// CHECK-LABEL: @guard_on_the_tap(
// CHECK:       %rows = tile.tensor : f32[2, 3]
// CHECK:       tile.read %x[k0 * 2 + m0 - 2] if [1 <= k0]
// CHECK:       tile.product
// CHECK-NEXT:  tile.read %rows[m0, k0] : f32
func.func @guard_on_the_tap(%x: !graph.tensor<f32[4]>, %w: !graph.tensor<f32[3, 8]>) -> !graph.tensor<f32[2, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[2, 8]
    tile.phase [m0 < 2] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 3] columns 8 {
        %a = tile.read %x[k0 * 2 + m0 - 2] if [1 <= k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[2, 8]
  func.return %y : !graph.tensor<f32[2, 8]>
}
