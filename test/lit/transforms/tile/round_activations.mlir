// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},round-activations' | filecheck %s

// CHECK-LABEL: @shared_rows(
// CHECK: %steps = tile.tensor : i8[5, 2, 32]
// CHECK: tile.phase [m0 < 5, k0 < 2]
// CHECK: tile.reduce arith.maximumf [k1 < 32]
// CHECK: math.roundeven
// CHECK: tile.phase [n0 < 32, m0 < 5]
// CHECK: %[[A:.*]] = scalar.rescale
// CHECK: tile.accumulate %[[A]],
func.func @shared_rows(%x: !graph.tensor<f32[5, 64]>, %words: !graph.tensor<i32[2, 2, 4, 16]>, %scales: !graph.tensor<f32[2, 2, 16]>) -> (!graph.tensor<f32[5, 32]>) {
  %y = tile.kernel {
    %out = tile.tensor : f32[5, 32]
    tile.phase [n0 < 32, m0 < 5] inner n0 {
      %sums = tile.local : f32[]
      tile.product [] over [k0 < 2, k1 < 32] columns 16 {
        %a = tile.read %x[m0, k0 * 32 + k1] : f32
        %word = tile.read %words[div(n0, 16), k0, div(k1, 8), mod(n0, 16)] : i32
        %place = scalar.position [k0 * 32 + k1] : i64
        %scale = tile.read %scales[div(n0, 16), k0, mod(n0, 16)] : f32
        %zero = arith.constant 8.0 : f32
        %b = scalar.unpack %word, %place, %scale, %zero bits 4 rounds i8 : f32
        tile.accumulate %a, %b, %sums[]
      }
      tile.stage [] {
        %v = tile.read %sums[] : f32
        tile.write %v, %out[m0, n0]
      }
    }
    tile.yield %out
  } : f32[5, 32]
  func.return %y : !graph.tensor<f32[5, 32]>
}

// -----

// CHECK-LABEL: @own_rows(
// CHECK: tile.phase [m0 < 5]
// CHECK: %steps = tile.local : i8[2, 32]
// CHECK-NOT: tile.phase
// CHECK: scalar.rescale
func.func @own_rows(%x: !graph.tensor<f32[5, 64]>, %words: !graph.tensor<i32[2, 2, 4, 16]>, %scales: !graph.tensor<f32[2, 2, 16]>) -> (!graph.tensor<f32[5, 32]>) {
  %y = tile.kernel {
    %out = tile.tensor : f32[5, 32]
    tile.phase [m0 < 5] {
      %sums = tile.local : f32[32]
      tile.product [n0 < 32] over [k0 < 2, k1 < 32] columns 16 {
        %a = tile.read %x[m0, k0 * 32 + k1] : f32
        %word = tile.read %words[div(n0, 16), k0, div(k1, 8), mod(n0, 16)] : i32
        %place = scalar.position [k0 * 32 + k1] : i64
        %scale = tile.read %scales[div(n0, 16), k0, mod(n0, 16)] : f32
        %zero = arith.constant 8.0 : f32
        %b = scalar.unpack %word, %place, %scale, %zero bits 4 rounds i8 : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [n0 < 32] {
        %v = tile.read %sums[n0] : f32
        tile.write %v, %out[m0, n0]
      }
    }
    tile.yield %out
  } : f32[5, 32]
  func.return %y : !graph.tensor<f32[5, 32]>
}

// -----

// CHECK-LABEL: @without_leave(
// CHECK-NOT: scalar.rescale
// CHECK: declined reason "the model does not allow it"
func.func @without_leave(%x: !graph.tensor<f32[5, 64]>, %words: !graph.tensor<i32[2, 2, 4, 16]>, %scales: !graph.tensor<f32[2, 2, 16]>) -> (!graph.tensor<f32[5, 32]>) {
  %y = tile.kernel {
    %out = tile.tensor : f32[5, 32]
    tile.phase [n0 < 32, m0 < 5] inner n0 {
      %sums = tile.local : f32[]
      tile.product [] over [k0 < 2, k1 < 32] columns 16 {
        %a = tile.read %x[m0, k0 * 32 + k1] : f32
        %word = tile.read %words[div(n0, 16), k0, div(k1, 8), mod(n0, 16)] : i32
        %place = scalar.position [k0 * 32 + k1] : i64
        %scale = tile.read %scales[div(n0, 16), k0, mod(n0, 16)] : f32
        %zero = arith.constant 8.0 : f32
        %b = scalar.unpack %word, %place, %scale, %zero bits 4 : f32
        tile.accumulate %a, %b, %sums[]
      }
      tile.stage [] {
        %v = tile.read %sums[] : f32
        tile.write %v, %out[m0, n0]
      }
    }
    tile.yield %out
  } : f32[5, 32]
  func.return %y : !graph.tensor<f32[5, 32]>
}
