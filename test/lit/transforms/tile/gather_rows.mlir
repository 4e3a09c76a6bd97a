// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},gather-rows' | filecheck %s

// CHECK-LABEL: @many_reads(
// CHECK: %table = tile.tensor : f32[50, 64]
// CHECK: tile.phase [p < 90, c < 64] inner c
// CHECK: tile.read %table[%{{.*}}, c]
func.func @many_reads(%x: !graph.tensor<f32[64, 50]>, %at: !graph.tensor<i64[4, 90]>) -> !graph.tensor<f32[64, 90]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[64, 90]
    tile.phase [c < 64, p < 90] inner p {
      tile.stage [] {
        %sum = tile.reduce arith.addf [k < 4] {
          %place = tile.read %at[k, p] : i64
          %v = tile.read %x[c, %place] : f32
          scalar.yield %v
        } : f32
        tile.write %sum, %out[c, p]
      }
    }
    tile.yield %out
  } : f32[64, 90]
  func.return %y : !graph.tensor<f32[64, 90]>
}

// CHECK-LABEL: @few_channels(
// CHECK-NOT: %table
func.func @few_channels(%x: !graph.tensor<f32[3, 50]>, %at: !graph.tensor<i64[4, 90]>) -> !graph.tensor<f32[3, 90]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[3, 90]
    tile.phase [c < 3, p < 90] inner p {
      tile.stage [] {
        %sum = tile.reduce arith.addf [k < 4] {
          %place = tile.read %at[k, p] : i64
          %v = tile.read %x[c, %place] : f32
          scalar.yield %v
        } : f32
        tile.write %sum, %out[c, p]
      }
    }
    tile.yield %out
  } : f32[3, 90]
  func.return %y : !graph.tensor<f32[3, 90]>
}

// Each channel has places of its own, though the local's index does not say so.
// CHECK-LABEL: @own_places(
// CHECK-NOT: %table
func.func @own_places(%x: !graph.tensor<f32[64, 50]>, %at: !graph.tensor<i64[64, 4, 90]>) -> !graph.tensor<f32[64, 90]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[64, 90]
    tile.phase [c < 64, p < 90] inner p {
      %places = tile.local : i64[4]
      tile.stage [j < 4] {
        %place = tile.read %at[c, j, p] : i64
        tile.write %place, %places[j]
      }
      tile.stage [] {
        %sum = tile.reduce arith.addf [k < 4] {
          %place = tile.read %places[k] : i64
          %v = tile.read %x[c, %place] : f32
          scalar.yield %v
        } : f32
        tile.write %sum, %out[c, p]
      }
    }
    tile.yield %out
  } : f32[64, 90]
  func.return %y : !graph.tensor<f32[64, 90]>
}

// CHECK-LABEL: @large_table(
// CHECK-NOT: %table
// CHECK: outcome declined reason "it reads too little
func.func @large_table(%x: !graph.tensor<f32[64, 5000]>, %at: !graph.tensor<i64[4, 90]>) -> !graph.tensor<f32[64, 90]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[64, 90]
    tile.phase [c < 64, p < 90] inner p {
      tile.stage [] {
        %sum = tile.reduce arith.addf [k < 4] {
          %place = tile.read %at[k, p] : i64
          %v = tile.read %x[c, %place] : f32
          scalar.yield %v
        } : f32
        tile.write %sum, %out[c, p]
      }
    }
    tile.yield %out
  } : f32[64, 90]
  func.return %y : !graph.tensor<f32[64, 90]>
}
