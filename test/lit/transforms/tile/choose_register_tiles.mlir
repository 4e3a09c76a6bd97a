// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},choose-register-tiles' | filecheck %s

// The rows that are left over get a register tile of their own.
// CHECK-LABEL: @fixed_rows(
// CHECK:       columns 16 rows 6 tails [4] {
// CHECK:       outcome applied reason "the sums of 6 rows and 16 columns take 12 of the 16 registers
func.func @fixed_rows(%x: !graph.tensor<f32[64, 4]>, %w: !graph.tensor<f32[4, 16]>) -> !graph.tensor<f32[64, 16]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[64, 16]
    tile.phase [m0 < 64] {
      %sums = tile.local : f32[16]
      tile.product [n0 < 16] over [k0 < 4] columns 16 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 16] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[64, 16]
  func.return %y : !graph.tensor<f32[64, 16]>
}

// -----

// CHECK-LABEL: @open_rows(
// CHECK:       columns 16 rows 6 tails [1, 2, 5] {
func.func @open_rows(%x: !graph.tensor<f32[n, 4]>, %w: !graph.tensor<f32[4, 16]>) -> !graph.tensor<f32[n, 16]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[n, 16]
    tile.phase [m0 < n] {
      %sums = tile.local : f32[16]
      tile.product [n0 < 16] over [k0 < 4] columns 16 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 16] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[n, 16]
  func.return %y : !graph.tensor<f32[n, 16]>
}

// -----

// CHECK-LABEL: @part_of_a_vector(
// CHECK-NOT:   columns {{[0-9]+}} rows
// CHECK:       outcome declined reason "4 columns do not fill whole vectors
func.func @part_of_a_vector(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[4, 4]>) -> !graph.tensor<f32[6, 4]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 4]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[4]
      tile.product [n0 < 4] over [k0 < 4] columns 4 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 4] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[6, 4]
  func.return %y : !graph.tensor<f32[6, 4]>
}

// -----

// CHECK-LABEL: @computed(
// CHECK-NOT:   columns {{[0-9]+}} rows
// CHECK:       outcome declined reason "its first operand is no plain read
func.func @computed(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[6, 8]> {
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

// CHECK-LABEL: @guarded(
// CHECK-NOT:   columns {{[0-9]+}} rows
// CHECK:       outcome declined reason "its second operand is no plain read
func.func @guarded(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] if [1 <= k0] : f32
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

// CHECK-LABEL: @a_by_column(
// CHECK-NOT:   columns {{[0-9]+}} rows
// CHECK:       outcome declined reason "its first operand varies along the columns
func.func @a_by_column(%x: !graph.tensor<f32[8, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 {
        %a = tile.read %x[n0, k0] : f32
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

// CHECK-LABEL: @b_by_row(
// CHECK-NOT:   columns {{[0-9]+}} rows
// CHECK:       outcome declined reason "its second operand varies along the rows
func.func @b_by_row(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[6, 4, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[m0, k0, n0] : f32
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

// CHECK-LABEL: @kept_name(
// CHECK-NOT:   columns {{[0-9]+}} rows
// CHECK:       outcome declined reason "the name 'column' is kept
func.func @kept_name(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [column < 4] columns 8 {
        %a = tile.read %x[m0, column] : f32
        %b = tile.read %w[column, n0] : f32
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

// CHECK-LABEL: @no_groups(
// CHECK-NOT:   columns {{[0-9]+}} rows
// CHECK:       outcome declined reason "its last depth axis is no group of 2
func.func @no_groups(%x: !graph.tensor<i16[6, 4]>, %w: !graph.tensor<i16[4, 8]>) -> !graph.tensor<i32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : i32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : i32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 {
        %a = tile.read %x[m0, k0] : i16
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

// CHECK-LABEL: @transposed(
// CHECK-NOT:   columns {{[0-9]+}} rows
// CHECK:       outcome declined reason "the columns of its second operand are not neighbours
func.func @transposed(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[8, 4]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[n0, k0] : f32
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

// CHECK-LABEL: @not_padded(
// CHECK-NOT:   columns {{[0-9]+}} rows
// CHECK:       outcome declined reason "its second operand is not padded to a multiple of 8
func.func @not_padded(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[4, 7]>) -> !graph.tensor<f32[6, 7]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 7]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 7] over [k0 < 4] columns 8 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 7] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[6, 7]
  func.return %y : !graph.tensor<f32[6, 7]>
}
