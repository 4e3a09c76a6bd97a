// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},reuse-buffers' | filecheck %s

// CHECK-LABEL: @dead(
// CHECK-NOT:   %b
// CHECK:       math.exp
// CHECK-NEXT:  tile.write %{{.*}}, %a[i1]
// CHECK:       tile.read %a[i1]
// CHECK:       outcome applied reason "a stage overwrites an operand
func.func @dead(%x: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[4, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[4, 8]
    tile.phase [i0 < 4] {
      %a = tile.local : f32[8]
      %b = tile.local : f32[8]
      tile.stage [i1 < 8] {
        %v = tile.read %x[i0, i1] : f32
        tile.write %v, %a[i1]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %a[i1] : f32
        %v_1 = math.exp %v : f32
        tile.write %v_1, %b[i1]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %b[i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[4, 8]
  func.return %y : !graph.tensor<f32[4, 8]>
}

// -----

// CHECK-LABEL: @other_shape(
// CHECK-NOT:   %b
// CHECK:       tile.write %{{.*}}, %a[i1 * 4 + i2]
func.func @other_shape(%x: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[4, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[4, 8]
    tile.phase [i0 < 4] {
      %a = tile.local : f32[8]
      %b = tile.local : f32[2, 4]
      tile.stage [i1 < 8] {
        %v = tile.read %x[i0, i1] : f32
        tile.write %v, %a[i1]
      }
      tile.stage [i1 < 2, i2 < 4] {
        %v = tile.read %a[i1 * 4 + i2] : f32
        %v_1 = math.exp %v : f32
        tile.write %v_1, %b[i1, i2]
      }
      tile.stage [i1 < 2, i2 < 4] {
        %v = tile.read %b[i1, i2] : f32
        tile.write %v, %out[i0, i1 * 4 + i2]
      }
    }
    tile.yield %out
  } : f32[4, 8]
  func.return %y : !graph.tensor<f32[4, 8]>
}

// -----

// CHECK-LABEL: @needed_later(
// CHECK:       %b = tile.local
// CHECK:       outcome declined reason "a later step still needs the operand
func.func @needed_later(%x: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[4, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[4, 8]
    %other = tile.tensor : f32[4, 8]
    tile.phase [i0 < 4] {
      %a = tile.local : f32[8]
      %b = tile.local : f32[8]
      tile.stage [i1 < 8] {
        %v = tile.read %x[i0, i1] : f32
        tile.write %v, %a[i1]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %a[i1] : f32
        %v_1 = math.exp %v : f32
        tile.write %v_1, %b[i1]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %b[i1] : f32
        tile.write %v, %out[i0, i1]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %a[i1] : f32
        tile.write %v, %other[i0, i1]
      }
    }
    tile.yield %out
  } : f32[4, 8]
  func.return %y : !graph.tensor<f32[4, 8]>
}

// -----

// The second write would start from the first one's result.
// CHECK-LABEL: @repeated(
// CHECK:       %b = tile.local
// CHECK-NOT:   graph.remark
func.func @repeated(%x: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[4, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[4, 8]
    tile.phase [i0 < 4] {
      %a = tile.local : f32[8]
      %b = tile.local : f32[8]
      tile.stage [i1 < 8] {
        %v = tile.read %x[i0, i1] : f32
        tile.write %v, %a[i1]
      }
      tile.stage [i2 < 2, i1 < 8] {
        %v = tile.read %a[i1] : f32
        %v_1 = math.exp %v : f32
        tile.write %v_1, %b[i1]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %b[i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[4, 8]
  func.return %y : !graph.tensor<f32[4, 8]>
}

// -----

// It would overwrite elements that it has not read yet.
// CHECK-LABEL: @reversed(
// CHECK:       %b = tile.local
// CHECK-NOT:   graph.remark
func.func @reversed(%x: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[4, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[4, 8]
    tile.phase [i0 < 4] {
      %a = tile.local : f32[8]
      %b = tile.local : f32[8]
      tile.stage [i1 < 8] {
        %v = tile.read %x[i0, i1] : f32
        tile.write %v, %a[i1]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %a[7 - i1] : f32
        %v_1 = math.exp %v : f32
        tile.write %v_1, %b[i1]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %b[i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[4, 8]
  func.return %y : !graph.tensor<f32[4, 8]>
}

// -----

// CHECK-LABEL: @long_row(
// CHECK-NOT:   tile.local
// CHECK:       tile.read %out[i0 * 90000 + i1]
func.func @long_row(%x: !graph.tensor<f32[4, 90000]>) -> !graph.tensor<f32[4, 90000]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[4, 90000]
    tile.phase [i0 < 4] {
      %a = tile.local : f32[90000]
      tile.stage [i1 < 90000] {
        %v = tile.read %x[i0, i1] : f32
        tile.write %v, %a[i1]
      }
      tile.stage [i1 < 90000] {
        %v = tile.read %a[i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[4, 90000]
  func.return %y : !graph.tensor<f32[4, 90000]>
}

// -----

// CHECK-LABEL: @reversed_row(
// CHECK:       %a = tile.local
func.func @reversed_row(%x: !graph.tensor<f32[4, 90000]>) -> !graph.tensor<f32[4, 90000]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[4, 90000]
    tile.phase [i0 < 4] {
      %a = tile.local : f32[90000]
      tile.stage [i1 < 90000] {
        %v = tile.read %x[i0, i1] : f32
        tile.write %v, %a[i1]
      }
      tile.stage [i1 < 90000] {
        %v = tile.read %a[89999 - i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[4, 90000]
  func.return %y : !graph.tensor<f32[4, 90000]>
}
