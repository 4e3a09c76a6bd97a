// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},keep-columns-whole' | filecheck %s

// CHECK-LABEL: @few_columns(
// CHECK:       tile.phase [i0 < 900] {
// CHECK-NEXT:  tile.stage [i1 < 64] block 16 {
// CHECK:       outcome applied reason "all 64 columns fit in one tile
func.func @few_columns(%x: !graph.tensor<f32[900, 32]>, %w: !graph.tensor<f32[32, 64]>) -> !graph.tensor<f32[900, 64]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[900, 64]
    tile.phase [i0 < 900, i1 < 64] inner i1 {
      tile.stage [] block 16 {
        %sum = tile.reduce arith.addf [k0 < 32] {
          %p = tile.read %x[i0, k0] : f32
          %q = tile.read %w[k0, i1] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[900, 64]
  func.return %y : !graph.tensor<f32[900, 64]>
}

// -----

// CHECK-LABEL: @locals_grow(
// CHECK:       tile.local : f32[64]
// CHECK:       tile.write %sum, %t[i1]
// CHECK:       tile.read %t[i1]
func.func @locals_grow(%x: !graph.tensor<f32[900, 32]>, %w: !graph.tensor<f32[32, 64]>) -> !graph.tensor<f32[900, 64]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[900, 64]
    tile.phase [i0 < 900, i1 < 64] inner i1 {
      %t = tile.local : f32[]
      tile.stage [] {
        %sum = tile.reduce arith.addf [k0 < 32] {
          %p = tile.read %x[i0, k0] : f32
          %q = tile.read %w[k0, i1] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %t[]
      }
      tile.stage [] {
        %v = tile.read %t[] : f32
        %v_1 = math.tanh %v : f32
        tile.write %v_1, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[900, 64]
  func.return %y : !graph.tensor<f32[900, 64]>
}

// -----

// CHECK-LABEL: @deep(
// CHECK:       tile.phase [i0 < 900, i1 < 64] inner i1 {
// CHECK:       outcome declined reason "a tile takes 16 of 64: their part of the second operand stays in L2
func.func @deep(%x: !graph.tensor<f32[900, 2048]>, %w: !graph.tensor<f32[2048, 64]>) -> !graph.tensor<f32[900, 64]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[900, 64]
    tile.phase [i0 < 900, i1 < 64] inner i1 {
      tile.stage [] block 16 {
        %sum = tile.reduce arith.addf [k0 < 2048] {
          %p = tile.read %x[i0, k0] : f32
          %q = tile.read %w[k0, i1] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[900, 64]
  func.return %y : !graph.tensor<f32[900, 64]>
}

// -----

// CHECK-LABEL: @few_rows(
// CHECK:       outcome declined reason "a tile takes 64 of 256: the rows are few
func.func @few_rows(%x: !graph.tensor<f32[6, 64]>, %w: !graph.tensor<f32[64, 256]>) -> !graph.tensor<f32[6, 256]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 256]
    tile.phase [i0 < 6, i1 < 256] inner i1 {
      tile.stage [] block 16 {
        %sum = tile.reduce arith.addf [k0 < 64] {
          %p = tile.read %x[i0, k0] : f32
          %q = tile.read %w[k0, i1] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[6, 256]
  func.return %y : !graph.tensor<f32[6, 256]>
}

// -----

// CHECK-LABEL: @open(
// CHECK:       outcome declined reason "only the run says how many columns there are
func.func @open(%x: !graph.tensor<f32[900, 32]>, %w: !graph.tensor<f32[32, n]>) -> !graph.tensor<f32[900, n]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[900, n]
    tile.phase [i0 < 900, i1 < n] inner i1 {
      tile.stage [] block 16 {
        %sum = tile.reduce arith.addf [k0 < 32] {
          %p = tile.read %x[i0, k0] : f32
          %q = tile.read %w[k0, i1] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[900, n]
  func.return %y : !graph.tensor<f32[900, n]>
}
