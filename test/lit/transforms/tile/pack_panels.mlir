// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},pack-panels' | filecheck %s

// CHECK-LABEL: @padded(
// CHECK:       %panels = tile.tensor : f32[3, 4, 8]
// CHECK-NEXT:  tile.phase [p0 < 3, k0 < 4, c0 < 8] inner c0 {
// CHECK:       tile.read %w[k0, p0 * 8 + c0] if [p0 * 8 + c0 <= 19]
// CHECK:       tile.product
// CHECK:       tile.read %panels[div(n0, 8), k0, mod(n0, 8)]
// CHECK:       outcome applied reason "each register tile reads one dense panel of 8 columns
func.func @padded(%x: !graph.tensor<f32[30, 4]>, %w: !graph.tensor<f32[4, 20]>) -> !graph.tensor<f32[30, 20]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[30, 20]
    tile.phase [m0 < 30] {
      %sums = tile.local : f32[24]
      tile.product [n0 < 20] over [k0 < 4] columns 8 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 20] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[30, 20]
  func.return %y : !graph.tensor<f32[30, 20]>
}

// -----

// The members of a group are neighbours in the panel.
// CHECK-LABEL: @groups(
// CHECK:       %panels = tile.tensor : i16[1, 3, 8, 2]
// CHECK:       tile.product [n0 < 8] over [k0 < 3, g0 < 2]
// CHECK-NEXT:  tile.read %x[m0, k0 * 2 + g0]
func.func @groups(%x: !graph.tensor<i16[30, 6]>, %w: !graph.tensor<i16[6, 8]>) -> !graph.tensor<i32[30, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : i32[30, 8]
    tile.phase [m0 < 30] {
      %sums = tile.local : i32[8]
      tile.product [n0 < 8] over [k0 < 6] columns 8 {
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
  } : i32[30, 8]
  func.return %y : !graph.tensor<i32[30, 8]>
}

// -----

// Each tile's panels lie together, for all values of the product's own axis.
// CHECK-LABEL: @by_tiles(
// CHECK:       %panels = tile.tensor : f32[2, 3, 2, 4, 8]
// CHECK:       tile.read %panels[div(n0, 16), q0, {{.*}}, k0, mod(n0, 8)]
func.func @by_tiles(%x: !graph.tensor<f32[30, 3, 4]>, %w: !graph.tensor<f32[3, 4, 32]>) -> !graph.tensor<f32[30, 3, 32]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[30, 3, 32]
    tile.phase [m0 < 30, n0 < 32] sizes [6, 16] inner n0 {
      %sums = tile.local : f32[3]
      tile.product [q0 < 3] over [k0 < 4] columns 8 {
        %a = tile.read %x[m0, q0, k0] : f32
        %b = tile.read %w[q0, k0, n0] : f32
        tile.accumulate %a, %b, %sums[q0]
      }
      tile.stage [q0 < 3] {
        %v = tile.read %sums[q0] : f32
        tile.write %v, %out[m0, q0, n0]
      }
    }
    tile.yield %out
  } : f32[30, 3, 32]
  func.return %y : !graph.tensor<f32[30, 3, 32]>
}

// -----

// Two products share one copy.
// CHECK-LABEL: @twice(
// CHECK:       tile.tensor : f32[1, 4, 8]
// CHECK-NOT:   tile.tensor
func.func @twice(%x: !graph.tensor<f32[30, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[30, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[30, 8]
    tile.phase [m0 < 30] {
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
    tile.phase [m0 < 30] {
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
  } : f32[30, 8]
  func.return %y : !graph.tensor<f32[30, 8]>
}

// -----

// The second product's operand has changed since the first copy.
// CHECK-LABEL: @stale(
// CHECK-COUNT-2:tile.tensor : f32[1, 4, 8]
func.func @stale(%x: !graph.tensor<f32[30, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[30, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[30, 8]
    %s = tile.tensor : f32[4, 8]
    tile.phase [i0 < 4, i1 < 8] {
      tile.stage [] {
        %v = tile.read %w[i0, i1] : f32
        %v_1 = math.exp %v : f32
        tile.write %v_1, %s[i0, i1]
      }
    }
    tile.phase [m0 < 30] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %s[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.phase [i0 < 4, i1 < 8] {
      tile.stage [] {
        %v = tile.read %w[i0, i1] : f32
        %v_1 = math.tanh %v : f32
        tile.write %v_1, %s[i0, i1]
      }
    }
    tile.phase [m0 < 30] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %s[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[30, 8]
  func.return %y : !graph.tensor<f32[30, 8]>
}

// -----

// CHECK-LABEL: @one_strip(
// CHECK-NOT:   %panels
// CHECK:       outcome declined reason "only one strip of rows reads the second operand
func.func @one_strip(%x: !graph.tensor<f32[4, 4]>, %w: !graph.tensor<f32[4, 16]>) -> !graph.tensor<f32[4, 16]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[4, 16]
    tile.phase [m0 < 4] {
      %sums = tile.local : f32[16]
      tile.product [n0 < 16] over [k0 < 4] columns 8 {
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
  } : f32[4, 16]
  func.return %y : !graph.tensor<f32[4, 16]>
}

// -----

// CHECK-LABEL: @by_row(
// CHECK-NOT:   %panels
// CHECK:       outcome declined reason "the second operand differs from row to row
func.func @by_row(%x: !graph.tensor<f32[30, 4]>, %w: !graph.tensor<f32[30, 4, 8]>) -> !graph.tensor<f32[30, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[30, 8]
    tile.phase [m0 < 30] {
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
  } : f32[30, 8]
  func.return %y : !graph.tensor<f32[30, 8]>
}

// -----

// CHECK-LABEL: @half_a_group(
// CHECK:       outcome declined reason "its last depth axis is no multiple of 2
func.func @half_a_group(%x: !graph.tensor<i16[30, 5]>, %w: !graph.tensor<i16[5, 8]>) -> !graph.tensor<i32[30, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : i32[30, 8]
    tile.phase [m0 < 30] {
      %sums = tile.local : i32[8]
      tile.product [n0 < 8] over [k0 < 5] columns 8 {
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
  } : i32[30, 8]
  func.return %y : !graph.tensor<i32[30, 8]>
}
