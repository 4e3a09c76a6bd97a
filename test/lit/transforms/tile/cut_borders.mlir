// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},cut-borders' | filecheck %s

// CHECK-LABEL: @padding(
// CHECK:       tile.stage [] cut [i0] {
// CHECK:       outcome applied reason "loops over i0 are cut where a guard changes
func.func @padding(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[10]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[10]
    tile.phase [i0 < 10] inner i0 {
      tile.stage [] {
        %v = tile.read %x[i0 - 1] if [1 <= i0, i0 <= 8] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[10]
  func.return %y : !graph.tensor<f32[10]>
}

// -----

// CHECK-LABEL: @window(
// CHECK:       tile.stage [] peel [i0] clamp [k0] {
func.func @window(%x: !graph.tensor<f32[8, 4]>) -> !graph.tensor<f32[8, 4]> {
  %w = graph.constant weight "w" : f32[3]
  %y = tile.kernel {
    %out = tile.tensor : f32[8, 4]
    tile.phase [i0 < 8, i1 < 4] inner i1 {
      tile.stage [] {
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

// A weight may be infinite, and padding times that is NaN.
// CHECK-LABEL: @fed_weights(
// CHECK:       tile.stage [] peel [i0] {
func.func @fed_weights(%x: !graph.tensor<f32[8, 4]>, %w: !graph.tensor<f32[3]>) -> !graph.tensor<f32[8, 4]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8, 4]
    tile.phase [i0 < 8, i1 < 4] inner i1 {
      tile.stage [] {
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

// The lanes of a vector must all take the same taps.
// CHECK-LABEL: @along_the_lanes(
// CHECK:       tile.stage [] peel [i0] {
func.func @along_the_lanes(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[8]> {
  %w = graph.constant weight "w" : f32[3]
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] inner i0 {
      tile.stage [] {
        %sum = tile.reduce arith.addf [k0 < 3] {
          %p = tile.read %x[i0 + k0 - 1] if [1 <= i0 + k0, i0 + k0 <= 8] : f32
          %q = tile.read %w[k0] : f32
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

// CHECK-LABEL: @merged_rows(
// CHECK:       tile.stage [i1 < 4] lines 8 peel [m0] clamp [k0] {
func.func @merged_rows(%x: !graph.tensor<f32[3, 8, 4]>) -> !graph.tensor<f32[24, 4]> {
  %w = graph.constant weight "w" : f32[3]
  %y = tile.kernel {
    %out = tile.tensor : f32[24, 4]
    tile.phase [m0 < 24] {
      tile.stage [i1 < 4] {
        %sum = tile.reduce arith.addf [k0 < 3] {
          %p = tile.read %x[div(m0, 8), mod(m0, 8) + k0 - 1, i1] if [1 <= mod(m0, 8) + k0, mod(m0, 8) + k0 <= 8] : f32
          %q = tile.read %w[k0] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[24, 4]
  func.return %y : !graph.tensor<f32[24, 4]>
}

// -----

// CHECK-LABEL: @triangle(
// CHECK:       tile.stage [] {
// CHECK:       outcome declined reason "no guard changes at a fixed place
func.func @triangle(%x: !graph.tensor<f32[8, 8]>) -> !graph.tensor<f32[8, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8, 8]
    tile.phase [i0 < 8, i1 < 8] inner i1 {
      tile.stage [] {
        %v = tile.read %x[i0, i1] if [i1 <= i0] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[8, 8]
  func.return %y : !graph.tensor<f32[8, 8]>
}
