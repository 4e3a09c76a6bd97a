// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},unpack-in-registers' | filecheck %s

// CHECK-LABEL: @whole_blocks(
// CHECK: over [k0 < 2, k1 < 32]
// CHECK: tile.read %x[m0, k0 * 32 + k1] : f32
// CHECK: tile.read %words[div(n0, 16), k0, div(k1, 8), mod(n0, 16)]
func.func @whole_blocks(%x: !graph.tensor<f32[5, 64]>, %words: !graph.tensor<i32[2, 2, 4, 16]>, %scales: !graph.tensor<f32[2, 2, 16]>) -> (!graph.tensor<f32[5, 32]>) {
  %y = tile.kernel {
    %out = tile.tensor : f32[5, 32]
    tile.phase [n0 < 32, m0 < 5] inner n0 {
      %sums = tile.local : f32[]
      tile.product [] over [k0 < 64] columns 16 {
        %a = tile.read %x[m0, k0] : f32
        %word = tile.read %words[div(n0, 16), div(k0, 32), div(mod(k0, 32), 8), mod(n0, 16)] : i32
        %place = scalar.position [k0] : i64
        %scale = tile.read %scales[div(n0, 16), div(k0, 32), mod(n0, 16)] : f32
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

// CHECK-LABEL: @partial_block(
// CHECK: over [k0 < 2, k1 < 32]
// CHECK: tile.read %x[m0, k0 * 32 + k1] if [
func.func @partial_block(%x: !graph.tensor<f32[5, 64]>, %words: !graph.tensor<i32[2, 2, 4, 16]>, %scales: !graph.tensor<f32[2, 2, 16]>) -> (!graph.tensor<f32[5, 32]>) {
  %y = tile.kernel {
    %out = tile.tensor : f32[5, 32]
    tile.phase [n0 < 32, m0 < 5] inner n0 {
      %sums = tile.local : f32[]
      tile.product [] over [k0 < 40] columns 16 {
        %a = tile.read %x[m0, k0] : f32
        %word = tile.read %words[div(n0, 16), div(k0, 32), div(mod(k0, 32), 8), mod(n0, 16)] : i32
        %place = scalar.position [k0] : i64
        %scale = tile.read %scales[div(n0, 16), div(k0, 32), mod(n0, 16)] : f32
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

// CHECK-LABEL: @wider_than_a_panel(
// CHECK: over [k0 < 64]
// CHECK: declined reason "its weights do not lie in blocks of panels of 32 columns"
func.func @wider_than_a_panel(%x: !graph.tensor<f32[5, 64]>, %words: !graph.tensor<i32[2, 2, 4, 16]>, %scales: !graph.tensor<f32[2, 2, 16]>) -> (!graph.tensor<f32[5, 32]>) {
  %y = tile.kernel {
    %out = tile.tensor : f32[5, 32]
    tile.phase [n0 < 32, m0 < 5] inner n0 {
      %sums = tile.local : f32[]
      tile.product [] over [k0 < 64] columns 32 {
        %a = tile.read %x[m0, k0] : f32
        %word = tile.read %words[div(n0, 16), div(k0, 32), div(mod(k0, 32), 8), mod(n0, 16)] : i32
        %place = scalar.position [k0] : i64
        %scale = tile.read %scales[div(n0, 16), div(k0, 32), mod(n0, 16)] : f32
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

// CHECK-LABEL: @plain_rows(
// CHECK: over [k0 < 64]
// CHECK: declined reason "its weights do not lie in panels"
func.func @plain_rows(%x: !graph.tensor<f32[5, 64]>, %words: !graph.tensor<i32[32, 8]>, %scales: !graph.tensor<f32[2, 2, 16]>) -> (!graph.tensor<f32[5, 32]>) {
  %y = tile.kernel {
    %out = tile.tensor : f32[5, 32]
    tile.phase [n0 < 32, m0 < 5] inner n0 {
      %sums = tile.local : f32[]
      tile.product [] over [k0 < 64] columns 16 {
        %a = tile.read %x[m0, k0] : f32
        %word = tile.read %words[n0, div(k0, 8)] : i32
        %place = scalar.position [k0] : i64
        %scale = tile.read %scales[div(n0, 16), div(k0, 32), mod(n0, 16)] : f32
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
