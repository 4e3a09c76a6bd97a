// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},convert-tile-to-loops' | filecheck %s

// CHECK-LABEL: @tails(
// CHECK:       loop.for parallel [p0 < 2] {
// CHECK-NEXT:  loop.for parallel [s0 < 2] {
// CHECK-NEXT:  loop.if [s0 * 6 <= 4] {
// CHECK-NEXT:  loop.contract %x, %w, %{{.*}} rows 6 columns 8 over [k0 < 4] lhs s0 * 24 + row * 4 + k0 rhs k0 * 16 + p0 * 8 + column
// CHECK:       loop.contract {{.*}} rows 4 columns 8
func.func @tails(%x: !graph.tensor<f32[10, 4]>, %w: !graph.tensor<f32[4, 16]>) -> !graph.tensor<f32[10, 16]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[10, 16]
    tile.phase [m0 < 10] sizes [12] {
      %sums = tile.local : f32[16]
      tile.product [n0 < 16] over [k0 < 4] columns 8 rows 6 tails [4] {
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
  } : f32[10, 16]
  func.return %y : !graph.tensor<f32[10, 16]>
}

// -----

// The tall register tile computes the last row again, and the sums have room for that.
// CHECK-LABEL: @no_tails(
// CHECK:       loop.alloc 96
// CHECK:       loop.contract {{.*}} rows 6
// CHECK:       loop.contract {{.*}} rows 6 {{.*}} min(
func.func @no_tails(%x: !graph.tensor<f32[10, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[10, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[10, 8]
    tile.phase [m0 < 10] sizes [10] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 rows 6 {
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
  } : f32[10, 8]
  func.return %y : !graph.tensor<f32[10, 8]>
}

// -----

// CHECK-LABEL: @split(
// CHECK:       loop.for serial [d0 < 4] {
// CHECK-NEXT:  loop.contract {{.*}} over [k0 < min(-d0 * 32 + 100, 32)] {{.*}} onto [1 <= d0]
func.func @split(%x: !graph.tensor<f32[6, 100]>, %w: !graph.tensor<f32[100, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 100] columns 8 rows 6 split 32 {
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

// Even no depth at all is one part, which stores zeros.
// CHECK-LABEL: @open_depth(
// CHECK:       loop.for serial [d0 < max(div(count + 31, 32), 1)] {
func.func @open_depth(%x: !graph.tensor<f32[6, count]>, %w: !graph.tensor<f32[count, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < count] columns 8 rows 6 split 32 {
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

// New loops keep clear of the sizes' names.
// CHECK-LABEL: @taken_names(
// CHECK:       loop.for threads [t1 < div(t0 + 5, 6)] {
func.func @taken_names(%x: !graph.tensor<f32[t0, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[t0, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[t0, 8]
    tile.phase [m0 < t0] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 rows 6 {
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
  } : f32[t0, 8]
  func.return %y : !graph.tensor<f32[t0, 8]>
}

// -----

// CHECK-LABEL: @prefetches(
// CHECK:       loop.prefetch %x over [r0 < 6, l0 < 2] at
// CHECK-NEXT:  loop.contract {{.*}} prefetch {{.*}} + 512
func.func @prefetches(%x: !graph.tensor<f32[6, 32]>, %w: !graph.tensor<f32[32, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 32] columns 8 rows 6 ahead 512 shares 1 {
        tile.prefetch %x[m0 + 6, 0] length 32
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

// It is a plain reduction, and an i8 first operand is unsigned.
// CHECK-LABEL: @no_register_tile(
// CHECK-NOT:   loop.contract
// CHECK:       loop.reduce arith.addi [k0 < 4]
// CHECK:       scalar.cast %{{.*}} u8 to i32
// CHECK:       scalar.cast %{{.*}} i8 to i32
func.func @no_register_tile(%x: !graph.tensor<i8[6, 4]>, %w: !graph.tensor<i8[4, 8]>) -> !graph.tensor<i32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : i32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : i32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 {
        %a = tile.read %x[m0, k0] : i8
        %b = tile.read %w[k0, n0] : i8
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
