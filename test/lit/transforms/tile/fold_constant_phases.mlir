// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},fold-constant-phases' | filecheck %s

// The old constant goes with its last reader.
// CHECK-LABEL: @transposed(
// CHECK-NEXT:  %[[T:.*]] = graph.constant values [1.0, 4.0, 2.0, 5.0, 3.0, 6.0] : f32[3, 2]
// CHECK-NEXT:  tile.kernel
// CHECK:       tile.read %[[T]][i0, i1]
// CHECK-NOT:   tile.phase
// CHECK:       outcome applied reason "24 bytes are laid out once
func.func @transposed() -> !graph.tensor<f32[3, 2]> {
  %w = graph.constant values [1.0, 2.0, 3.0, 4.0, 5.0, 6.0] : f32[2, 3]
  %y = tile.kernel {
    %out = tile.tensor : f32[3, 2]
    %t = tile.tensor : f32[3, 2]
    tile.phase [i0 < 3, i1 < 2] inner i1 {
      tile.stage [] {
        %v = tile.read %w[i1, i0] : f32
        tile.write %v, %t[i0, i1]
      }
    }
    tile.phase [i0 < 3, i1 < 2] inner i1 {
      tile.stage [] {
        %v = tile.read %t[i0, i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[3, 2]
  func.return %y : !graph.tensor<f32[3, 2]>
}

// -----

// CHECK-LABEL: @one_index(
// CHECK:       graph.constant values [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]
func.func @one_index() -> !graph.tensor<f32[3, 2]> {
  %w = graph.constant values [1.0, 2.0, 3.0, 4.0, 5.0, 6.0] : f32[2, 3]
  %y = tile.kernel {
    %out = tile.tensor : f32[3, 2]
    %t = tile.tensor : f32[3, 2]
    tile.phase [i0 < 3, i1 < 2] inner i1 {
      tile.stage [] {
        %v = tile.read %w[i1 * 3 + i0] : f32
        tile.write %v, %t[i0, i1]
      }
    }
    tile.phase [i0 < 3, i1 < 2] inner i1 {
      tile.stage [] {
        %v = tile.read %t[i0, i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[3, 2]
  func.return %y : !graph.tensor<f32[3, 2]>
}

// -----

// CHECK-LABEL: @fed(
// CHECK-COUNT-2:tile.phase
// CHECK-NOT:   graph.remark
func.func @fed(%x: !graph.tensor<f32[2, 3]>) -> !graph.tensor<f32[3, 2]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[3, 2]
    %t = tile.tensor : f32[3, 2]
    tile.phase [i0 < 3, i1 < 2] inner i1 {
      tile.stage [] {
        %v = tile.read %x[i1, i0] : f32
        tile.write %v, %t[i0, i1]
      }
    }
    tile.phase [i0 < 3, i1 < 2] inner i1 {
      tile.stage [] {
        %v = tile.read %t[i0, i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[3, 2]
  func.return %y : !graph.tensor<f32[3, 2]>
}

// -----

// A kernel's result has to be written in the run.
// CHECK-LABEL: @result(
// CHECK:       tile.phase
// CHECK-NOT:   graph.remark
func.func @result() -> !graph.tensor<f32[3, 2]> {
  %w = graph.constant values [1.0, 2.0, 3.0, 4.0, 5.0, 6.0] : f32[2, 3]
  %y = tile.kernel {
    %out = tile.tensor : f32[3, 2]
    tile.phase [i0 < 3, i1 < 2] inner i1 {
      tile.stage [] {
        %v = tile.read %w[i1, i0] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[3, 2]
  func.return %y : !graph.tensor<f32[3, 2]>
}

// -----

// CHECK-LABEL: @gaps(
// CHECK-COUNT-2:tile.phase
// CHECK:       outcome declined reason "its sizes are open, or it leaves gaps
func.func @gaps() -> !graph.tensor<f32[3, 2]> {
  %w = graph.constant values [1.0, 2.0, 3.0, 4.0, 5.0, 6.0] : f32[2, 3]
  %y = tile.kernel {
    %out = tile.tensor : f32[3, 2]
    %t = tile.tensor : f32[3, 2]
    tile.phase [i0 < 2, i1 < 2] inner i1 {
      tile.stage [] {
        %v = tile.read %w[i1, i0] : f32
        tile.write %v, %t[i0, i1]
      }
    }
    tile.phase [i0 < 3, i1 < 2] inner i1 {
      tile.stage [] {
        %v = tile.read %t[i0, i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[3, 2]
  func.return %y : !graph.tensor<f32[3, 2]>
}

// -----

// CHECK-LABEL: @failing(
// CHECK-COUNT-2:tile.phase
// CHECK:       outcome declined reason "a check in it fails
func.func @failing() -> !graph.tensor<f32[3, 2]> {
  %w = graph.constant values [1.0, 2.0, 3.0, 4.0, 5.0, 6.0] : f32[2, 3]
  %y = tile.kernel {
    %out = tile.tensor : f32[3, 2]
    %t = tile.tensor : f32[3, 2]
    tile.phase [i0 < 3, i1 < 2] inner i1 {
      tile.stage [] {
        %v = tile.read %w[i1, i0] : f32
        %ok = scalar.holds if [i0 <= 1] : i1
        %c = scalar.checked %ok, %v, %v "too far" : f32
        tile.write %c, %t[i0, i1]
      }
    }
    tile.phase [i0 < 3, i1 < 2] inner i1 {
      tile.stage [] {
        %v = tile.read %t[i0, i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[3, 2]
  func.return %y : !graph.tensor<f32[3, 2]>
}
