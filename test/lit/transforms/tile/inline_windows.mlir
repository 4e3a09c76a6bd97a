// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},inline-windows' | filecheck %s

// CHECK-LABEL: @activation(
// CHECK:       tile.phase
// CHECK-NEXT:  tile.stage [] {
// CHECK-NEXT:  %[[SUM:.*]] = tile.reduce
// CHECK:       math.tanh %[[SUM]]
// CHECK-NOT:   tile.stage
func.func @activation(%x: !graph.tensor<f32[10]>, %w: !graph.tensor<f32[3]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] inner i0 {
      %t = tile.local : f32[]
      tile.stage [] {
        %sum = tile.reduce arith.addf [k0 < 3] {
          %p = tile.read %x[i0 + k0] : f32
          %q = tile.read %w[k0] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %t[]
      }
      tile.stage [] {
        %v = tile.read %t[] : f32
        %v_1 = math.tanh %v : f32
        tile.write %v_1, %out[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK-LABEL: @two_readers(
// CHECK:       tile.local
// CHECK:       outcome declined reason "its result is read more than once
func.func @two_readers(%x: !graph.tensor<f32[10]>, %w: !graph.tensor<f32[3]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    %other = tile.tensor : f32[8]
    tile.phase [i0 < 8] inner i0 {
      %t = tile.local : f32[]
      tile.stage [] {
        %sum = tile.reduce arith.addf [k0 < 3] {
          %p = tile.read %x[i0 + k0] : f32
          %q = tile.read %w[k0] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %t[]
      }
      tile.stage [] {
        %v = tile.read %t[] : f32
        tile.write %v, %out[i0]
      }
      tile.stage [] {
        %v = tile.read %t[] : f32
        tile.write %v, %other[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK-LABEL: @reduced(
// CHECK:       tile.local
// CHECK:       outcome declined reason "its reader is a reduction
func.func @reduced(%x: !graph.tensor<f32[10]>, %w: !graph.tensor<f32[3]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] inner i0 {
      %t = tile.local : f32[]
      tile.stage [] {
        %sum = tile.reduce arith.addf [k0 < 3] {
          %p = tile.read %x[i0 + k0] : f32
          %q = tile.read %w[k0] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %t[]
      }
      tile.stage [] {
        %sum = tile.reduce arith.addf [k1 < 3] {
          %p = tile.read %t[] : f32
          %q = tile.read %w[k1] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK-LABEL: @reversed(
// CHECK:       tile.local
// CHECK:       outcome declined reason "its reader takes it at another place
func.func @reversed(%x: !graph.tensor<f32[10]>, %w: !graph.tensor<f32[3]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [] {
      %t = tile.local : f32[8]
      tile.stage [i0 < 8] {
        %sum = tile.reduce arith.addf [k0 < 3] {
          %p = tile.read %x[i0 + k0] : f32
          %q = tile.read %w[k0] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %t[i0]
      }
      tile.stage [i0 < 8] {
        %v = tile.read %t[7 - i0] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK-LABEL: @overwritten(
// CHECK:       outcome declined reason "what it reads is overwritten
func.func @overwritten(%x: !graph.tensor<f32[10]>, %w: !graph.tensor<f32[3]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [] {
      %t = tile.local : f32[8]
      %u = tile.local : f32[10]
      tile.stage [i0 < 10] {
        %v = tile.read %x[i0] : f32
        tile.write %v, %u[i0]
      }
      tile.stage [i0 < 8] {
        %sum = tile.reduce arith.addf [k0 < 3] {
          %p = tile.read %u[i0 + k0] : f32
          %q = tile.read %w[k0] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %t[i0]
      }
      tile.stage [i0 < 10] {
        %v = tile.read %w[0] : f32
        tile.write %v, %u[i0]
      }
      tile.stage [i0 < 8] {
        %v = tile.read %t[i0] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// A sum along a row is no window.
// CHECK-LABEL: @no_window(
// CHECK:       tile.local
// CHECK-NOT:   graph.remark
func.func @no_window(%x: !graph.tensor<f32[8, 3]>, %w: !graph.tensor<f32[3]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] inner i0 {
      %t = tile.local : f32[]
      tile.stage [] {
        %sum = tile.reduce arith.addf [k0 < 3] {
          %p = tile.read %x[i0, k0] : f32
          %q = tile.read %w[k0] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %t[]
      }
      tile.stage [] {
        %v = tile.read %t[] : f32
        %v_1 = math.tanh %v : f32
        tile.write %v_1, %out[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}
