// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},convert-tile-to-loops' | filecheck %s

// The conversion cuts nothing that it is not told to.
// CHECK-LABEL: @not_cut(
// CHECK:       loop.for parallel [i0 < 10] {
// CHECK-NEXT:  loop.load %x[i0 - 1] if [
func.func @not_cut(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[10]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[10]
    tile.phase [] {
      tile.stage [i0 < 10] {
        %v = tile.read %x[i0 - 1] if [1 <= i0, i0 <= 8] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[10]
  func.return %y : !graph.tensor<f32[10]>
}

// -----

// CHECK-LABEL: @cut(
// CHECK:       arith.constant 0.0
// CHECK:       loop.for parallel [i0 < 8] {
// CHECK-NEXT:  loop.load %x[i0] : f32
// CHECK:       arith.constant 0.0
func.func @cut(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[10]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[10]
    tile.phase [] {
      tile.stage [i0 < 10] cut [i0] {
        %v = tile.read %x[i0 - 1] if [1 <= i0, i0 <= 8] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[10]
  func.return %y : !graph.tensor<f32[10]>
}

// -----

// CHECK-LABEL: @peeled(
// CHECK:       loop.load %x{{.*}} if [
// CHECK:       loop.for parallel [i0 < 6] {
// CHECK:       loop.load %x[i0 * 4 + k0 * 4 + i1] : f32
func.func @peeled(%x: !graph.tensor<f32[8, 4]>) -> !graph.tensor<f32[8, 4]> {
  %w = graph.constant weight "w" : f32[3]
  %y = tile.kernel {
    %out = tile.tensor : f32[8, 4]
    tile.phase [] {
      tile.stage [i0 < 8, i1 < 4] peel [i0] {
        %sum = tile.reduce arith.addf [k0 < 3] {
          %p = tile.read %x[i0 + k0 - 1, i1] if [1 <= i0 + k0, i0 + k0 <= 8] : f32
          %q = tile.read %w[k0] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[8, 4]
  func.return %y : !graph.tensor<f32[8, 4]>
}

// -----

// CHECK-LABEL: @clamped(
// CHECK:       loop.reduce arith.addf [k0 < min(-i0 + 9, 3) - max(-i0 + 1, 0)] {
// CHECK-NEXT:  loop.load %x[i0 * 4 + k0 * 4 + max(-i0 + 1, 0) * 4 + i1 - 4] : f32
func.func @clamped(%x: !graph.tensor<f32[8, 4]>) -> !graph.tensor<f32[8, 4]> {
  %w = graph.constant weight "w" : f32[3]
  %y = tile.kernel {
    %out = tile.tensor : f32[8, 4]
    tile.phase [] {
      tile.stage [i0 < 8, i1 < 4] clamp [k0] {
        %sum = tile.reduce arith.addf [k0 < 3] {
          %p = tile.read %x[i0 + k0 - 1, i1] if [1 <= i0 + k0, i0 + k0 <= 8] : f32
          %q = tile.read %w[k0] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[8, 4]
  func.return %y : !graph.tensor<f32[8, 4]>
}

// -----

// CHECK-LABEL: @lines(
// CHECK:       loop.for parallel [y0 < 3] {
// CHECK:       loop.load %x[{{[^d]*}}] : f32
func.func @lines(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[24]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[24]
    tile.phase [m0 < 24] sizes [24] {
      tile.stage [] lines 8 {
        %v = tile.read %x[mod(m0, 8)] : f32
        tile.write %v, %out[m0]
      }
    }
    tile.yield %out
  } : f32[24]
  func.return %y : !graph.tensor<f32[24]>
}
