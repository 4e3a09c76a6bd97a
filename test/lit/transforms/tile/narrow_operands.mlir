// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},narrow-operands' | filecheck %s

// Zeros fill the depth up to a whole group. An unsigned operand needs no offset.
// CHECK-LABEL: @bytes(
// CHECK-NOT:   totals
// CHECK:       tile.product [n0 < 2] over [k0 < 4]
// CHECK:       tile.read %x[m0, k0] if [k0 <= 2] : i8
// CHECK:       tile.read %w[k0, n0] if [k0 <= 2]
// CHECK:       scalar.cast %{{.*}} i32 to i8
// CHECK:       outcome applied reason "each lane sums four products of bytes
func.func @bytes(%x: !graph.tensor<u8[4, 3]>) -> !graph.tensor<i32[4, 2]> {
  %w = graph.constant values [1, -2, 3, -4, 5, -6] : i8[3, 2]
  %y = tile.kernel {
    %out = tile.tensor : i32[4, 2]
    tile.phase [m0 < 4] {
      %sums = tile.local : i32[8]
      tile.product [n0 < 2] over [k0 < 3] columns 8 {
        %a = tile.read %x[m0, k0] : i8
        %b = tile.read %w[k0, n0] : i8
        %p = scalar.cast %a u8 to i32 : i32
        %q = scalar.cast %b i8 to i32 : i32
        tile.accumulate %p, %q, %sums[n0]
      }
      tile.stage [i1 < 2] {
        %v = tile.read %sums[i1] : i32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : i32[4, 2]
  func.return %y : !graph.tensor<i32[4, 2]>
}

// -----

// 128 is added to each element, and 128 times each column's total is taken off the sums.
// CHECK-LABEL: @signed_bytes(
// CHECK:       %totals = tile.tensor : i32[2]
// CHECK:       tile.reduce arith.addi [k0 < 3]
// CHECK:       tile.product
// CHECK:       arith.constant 128 : i32
// CHECK:       tile.stage [i1 < 2] {
// CHECK-NEXT:  %[[SUM:.*]] = tile.read %sums[i1]
// CHECK:       tile.read %totals[i1]
// CHECK-NEXT:  %[[EXCESS:.*]] = arith.muli
// CHECK-NEXT:  arith.subi %[[SUM]], %[[EXCESS]]
func.func @signed_bytes(%x: !graph.tensor<i8[4, 3]>) -> !graph.tensor<i32[4, 2]> {
  %w = graph.constant values [1, -2, 3, -4, 5, -6] : i8[3, 2]
  %y = tile.kernel {
    %out = tile.tensor : i32[4, 2]
    tile.phase [m0 < 4] {
      %sums = tile.local : i32[8]
      tile.product [n0 < 2] over [k0 < 3] columns 8 {
        %a = tile.read %x[m0, k0] : i8
        %b = tile.read %w[k0, n0] : i8
        %p = scalar.cast %a i8 to i32 : i32
        %q = scalar.cast %b i8 to i32 : i32
        tile.accumulate %p, %q, %sums[n0]
      }
      tile.stage [i1 < 2] {
        %v = tile.read %sums[i1] : i32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : i32[4, 2]
  func.return %y : !graph.tensor<i32[4, 2]>
}

// -----

// CHECK-LABEL: @large_weights(
// CHECK:       scalar.cast %{{.*}} i32 to i16
// CHECK:       outcome applied reason "{{.*}} 16 bits at a time, since sums of two byte products could overflow
func.func @large_weights(%x: !graph.tensor<u8[4, 3]>) -> !graph.tensor<i32[4, 2]> {
  %w = graph.constant values [1, -2, 3, -4, 5, -100] : i8[3, 2]
  %y = tile.kernel {
    %out = tile.tensor : i32[4, 2]
    tile.phase [m0 < 4] {
      %sums = tile.local : i32[8]
      tile.product [n0 < 2] over [k0 < 3] columns 8 {
        %a = tile.read %x[m0, k0] : i8
        %b = tile.read %w[k0, n0] : i8
        %p = scalar.cast %a u8 to i32 : i32
        %q = scalar.cast %b i8 to i32 : i32
        tile.accumulate %p, %q, %sums[n0]
      }
      tile.stage [i1 < 2] {
        %v = tile.read %sums[i1] : i32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : i32[4, 2]
  func.return %y : !graph.tensor<i32[4, 2]>
}

// -----

// CHECK-LABEL: @fed_weights(
// CHECK:       outcome applied reason "{{.*}} since the second operand is no constant of bytes
func.func @fed_weights(%x: !graph.tensor<u8[4, 3]>, %w: !graph.tensor<i8[3, 2]>) -> !graph.tensor<i32[4, 2]> {
  %y = tile.kernel {
    %out = tile.tensor : i32[4, 2]
    tile.phase [m0 < 4] {
      %sums = tile.local : i32[8]
      tile.product [n0 < 2] over [k0 < 3] columns 8 {
        %a = tile.read %x[m0, k0] : i8
        %b = tile.read %w[k0, n0] : i8
        %p = scalar.cast %a u8 to i32 : i32
        %q = scalar.cast %b i8 to i32 : i32
        tile.accumulate %p, %q, %sums[n0]
      }
      tile.stage [i1 < 2] {
        %v = tile.read %sums[i1] : i32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : i32[4, 2]
  func.return %y : !graph.tensor<i32[4, 2]>
}

// -----

// CHECK-LABEL: @wide_rows(
// CHECK:       outcome applied reason "{{.*}} since no one offset takes the first operand into a byte
func.func @wide_rows(%x: !graph.tensor<i16[4, 3]>) -> !graph.tensor<i32[4, 2]> {
  %w = graph.constant values [1, -2, 3, -4, 5, -6] : i8[3, 2]
  %y = tile.kernel {
    %out = tile.tensor : i32[4, 2]
    tile.phase [m0 < 4] {
      %sums = tile.local : i32[8]
      tile.product [n0 < 2] over [k0 < 3] columns 8 {
        %a = tile.read %x[m0, k0] : i16
        %b = tile.read %w[k0, n0] : i8
        %p = scalar.cast %a i16 to i32 : i32
        %q = scalar.cast %b i8 to i32 : i32
        tile.accumulate %p, %q, %sums[n0]
      }
      tile.stage [i1 < 2] {
        %v = tile.read %sums[i1] : i32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : i32[4, 2]
  func.return %y : !graph.tensor<i32[4, 2]>
}

// -----

// CHECK-LABEL: @too_wide(
// CHECK:       over [k0 < 3]
// CHECK:       outcome declined reason "an operand may not fit in 16 bits
func.func @too_wide(%x: !graph.tensor<i32[4, 3]>) -> !graph.tensor<i32[4, 2]> {
  %w = graph.constant values [1, -2, 3, -4, 5, -6] : i8[3, 2]
  %y = tile.kernel {
    %out = tile.tensor : i32[4, 2]
    tile.phase [m0 < 4] {
      %sums = tile.local : i32[8]
      tile.product [n0 < 2] over [k0 < 3] columns 8 {
        %a = tile.read %x[m0, k0] : i32
        %b = tile.read %w[k0, n0] : i8
        %q = scalar.cast %b i8 to i32 : i32
        tile.accumulate %a, %q, %sums[n0]
      }
      tile.stage [i1 < 2] {
        %v = tile.read %sums[i1] : i32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : i32[4, 2]
  func.return %y : !graph.tensor<i32[4, 2]>
}

// -----

// CHECK-LABEL: @half_weights(
// CHECK:       %[[B:.*]] = tile.read %w[{{.*}}] : f16
// CHECK-NEXT:  tile.accumulate %{{.*}}, %[[B]]
// CHECK:       outcome applied reason "the weights are exact in f16
func.func @half_weights(%x: !graph.tensor<f32[4, 3]>) -> !graph.tensor<f32[4, 2]> {
  %w = graph.constant weight "w" : f16[3, 2]
  %y = tile.kernel {
    %out = tile.tensor : f32[4, 2]
    tile.phase [m0 < 4] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 2] over [k0 < 3] columns 8 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f16
        %q = scalar.cast %b f16 to f32 : f32
        tile.accumulate %a, %q, %sums[n0]
      }
      tile.stage [i1 < 2] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[4, 2]
  func.return %y : !graph.tensor<f32[4, 2]>
}

// -----

// CHECK-LABEL: @floats(
// CHECK-NOT:   scalar.cast
// CHECK-NOT:   graph.remark
func.func @floats(%x: !graph.tensor<f32[4, 3]>, %w: !graph.tensor<f32[3, 2]>) -> !graph.tensor<f32[4, 2]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[4, 2]
    tile.phase [m0 < 4] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 2] over [k0 < 3] columns 8 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 2] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[4, 2]
  func.return %y : !graph.tensor<f32[4, 2]>
}

// -----

// Groups run along the three channels, though the window is longer.
// CHECK-LABEL: @window(
// CHECK:       tile.product [n0 < 2] over [k1 < 7, k0 < 4]
func.func @window(%x: !graph.tensor<u8[16, 3]>) -> !graph.tensor<i32[10, 2]> {
  %w = graph.constant values [0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1] : i8[3, 7, 2]
  %y = tile.kernel {
    %out = tile.tensor : i32[10, 2]
    tile.phase [m0 < 10] {
      %sums = tile.local : i32[8]
      tile.product [n0 < 2] over [k0 < 3, k1 < 7] columns 8 {
        %a = tile.read %x[m0 + k1, k0] : i8
        %b = tile.read %w[k0, k1, n0] : i8
        %p = scalar.cast %a u8 to i32 : i32
        %q = scalar.cast %b i8 to i32 : i32
        tile.accumulate %p, %q, %sums[n0]
      }
      tile.stage [i1 < 2] {
        %v = tile.read %sums[i1] : i32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : i32[10, 2]
  func.return %y : !graph.tensor<i32[10, 2]>
}
