// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},pad-windows' | filecheck %s

// CHECK-LABEL: @wide(
// CHECK: %rows = tile.tensor : f32[4, 26]
// CHECK: tile.reduce
// CHECK-NEXT: tile.read %rows[c, i + k] : f32
func.func @wide(%x: !graph.tensor<f32[4, 20]>) -> !graph.tensor<f32[4, 20]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[4, 20]
    tile.phase [c < 4, i < 20] inner i {
      tile.stage [] {
        %sum = tile.reduce arith.addf [k < 7] {
          %v = tile.read %x[c, i + k - 3] if [3 <= i + k, i + k <= 22] : f32
          scalar.yield %v
        } : f32
        tile.write %sum, %out[c, i]
      }
    }
    tile.yield %out
  } : f32[4, 20]
  func.return %y : !graph.tensor<f32[4, 20]>
}

// CHECK-LABEL: @long_rows(
// CHECK-NOT: %rows
func.func @long_rows(%x: !graph.tensor<f32[4, 4000]>) -> !graph.tensor<f32[4, 4000]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[4, 4000]
    tile.phase [c < 4, i < 4000] inner i {
      tile.stage [] {
        %sum = tile.reduce arith.addf [k < 3] {
          %v = tile.read %x[c, i + k - 1] if [1 <= i + k, i + k <= 4000] : f32
          scalar.yield %v
        } : f32
        tile.write %sum, %out[c, i]
      }
    }
    tile.yield %out
  } : f32[4, 4000]
  func.return %y : !graph.tensor<f32[4, 4000]>
}

// CHECK-LABEL: @made_in_the_tile(
// CHECK-NOT: %rows
func.func @made_in_the_tile(%x: !graph.tensor<f32[4, 20]>) -> !graph.tensor<f32[4, 20]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[4, 20]
    tile.phase [c < 4] {
      %line = tile.local : f32[20]
      tile.stage [i < 20] {
        %v = tile.read %x[c, i] : f32
        tile.write %v, %line[i]
      }
      tile.stage [i < 20] {
        %sum = tile.reduce arith.addf [k < 7] {
          %v = tile.read %line[i + k - 3] if [3 <= i + k, i + k <= 22] : f32
          scalar.yield %v
        } : f32
        tile.write %sum, %out[c, i]
      }
    }
    tile.yield %out
  } : f32[4, 20]
  func.return %y : !graph.tensor<f32[4, 20]>
}

// CHECK-LABEL: @channels_last(
// CHECK-NOT: %rows
// CHECK: outcome declined reason "a copy would cost more
// CHECK: outcome declined reason "its input is made tile by tile"
func.func @channels_last(%x: !graph.tensor<f32[20, 4]>) -> !graph.tensor<f32[20, 4]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[20, 4]
    tile.phase [i < 20, c < 4] inner c {
      tile.stage [] {
        %sum = tile.reduce arith.addf [k < 7] {
          %v = tile.read %x[i + k - 3, c] if [3 <= i + k, i + k <= 22] : f32
          scalar.yield %v
        } : f32
        tile.write %sum, %out[i, c]
      }
    }
    tile.yield %out
  } : f32[20, 4]
  func.return %y : !graph.tensor<f32[20, 4]>
}
