// RUN: fusewright-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: expected 1 indices, found 2
func.func @rank(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] {
      tile.stage [] {
        %v = tile.read %x[i0, 0] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK: expected to write to a tile.tensor or a tile.local
func.func @input(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] {
      tile.stage [] {
        %v = tile.read %x[i0] : f32
        tile.write %v, %x[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK: expected a value of f32, found i32
func.func @element(%x: !graph.tensor<i32[8]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] {
      tile.stage [] {
        %v = tile.read %x[i0] : i32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK: expected 1 positive sizes, one for each axis, found [0]
func.func @sizes(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] sizes [0] {
      tile.stage [] {
        %v = tile.read %x[i0] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK: expected one of its axes as inner, found i1
func.func @inner(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] inner i1 {
      tile.stage [] {
        %v = tile.read %x[i0] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK: expected extents that depend on no axis
func.func @triangle(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] {
      tile.stage [i1 < i0] {
        %v = tile.read %x[i0] : f32
        tile.write %v, %out[i1]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK: expected one of the axes ['i0'], found i1
func.func @cut(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] {
      tile.stage [] cut [i1] {
        %v = tile.read %x[i0] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK: expected a tensor to be written before it is read
func.func @unwritten(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] {
      %t = tile.local : f32[]
      tile.stage [] {
        %v = tile.read %t[] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK: expected a step that writes each tensor it yields
func.func @unfilled(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] {
      %t = tile.local : f32[]
      tile.stage [] {
        %v = tile.read %x[i0] : f32
        tile.write %v, %t[]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK: expected a tensor to be written before it is read
func.func @phases_swapped(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    %s = tile.tensor : f32[8]
    tile.phase [i0 < 8] {
      tile.stage [] {
        %v = tile.read %s[i0] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.phase [i0 < 8] {
      tile.stage [] {
        %v = tile.read %x[i0] : f32
        tile.write %v, %s[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK: expected an index below 8, found i0, which runs from 0 to 8
func.func @outside(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 9] {
      tile.stage [] {
        %v = tile.read %x[i0] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK: expected an extent, found -1
func.func @negative(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < -1] {
      tile.stage [] {
        %v = tile.read %x[i0] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK: expected another name than 'lane'
func.func @lane(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] {
      tile.stage [lane < 2] {
        %v = tile.read %x[i0] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK: expected other axes than its phase's, found ['m0']
func.func @shadow(%x: !graph.tensor<f32[4, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[4, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[4, 8]
    tile.phase [m0 < 4] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [m0 < 4] columns 8 {
        %a = tile.read %x[m0, m0] : f32
        %b = tile.read %w[m0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[4, 8]
  func.return %y : !graph.tensor<f32[4, 8]>
}

// -----

// CHECK: expected sums that no earlier step writes
func.func @used_sums(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.stage [] {
        %v = tile.read %x[m0, 0] : f32
        tile.write %v, %sums[7]
      }
      tile.product [n0 < 8] over [k0 < 4] columns 8 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[6, 8]
  func.return %y : !graph.tensor<f32[6, 8]>
}

// -----

// CHECK: expected 1 to 16 rows of this width, found 64
func.func @huge(%x: !graph.tensor<f32[64, 4]>, %w: !graph.tensor<f32[4, 128]>) -> !graph.tensor<f32[64, 128]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[64, 128]
    tile.phase [m0 < 64] {
      %sums = tile.local : f32[128]
      tile.product [n0 < 128] over [k0 < 4] columns 128 rows 64 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 128] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[64, 128]
  func.return %y : !graph.tensor<f32[64, 128]>
}

// -----

// CHECK: expected no sizes with `winograd`
func.func @sized_patches(%x: !graph.tensor<f32[12, 4]>) -> !graph.tensor<f32[10, 8]> {
  %w = graph.constant weight "w" : f32[8, 4, 3]
  %y = tile.kernel {
    %out = tile.tensor : f32[10, 8]
    tile.phase [i0 < 10, i1 < 8] sizes [2, 8] inner i1 {
      %t = tile.local : f32[]
      tile.stage [] winograd 2 {
        %sum = tile.reduce arith.addf [k0 < 4, k1 < 3] {
          %p = tile.read %x[i0 + k1, k0] : f32
          %q = tile.read %w[i1, k0, k1] : f32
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
  } : f32[10, 8]
  func.return %y : !graph.tensor<f32[10, 8]>
}

// -----

// CHECK: expected a stage with several writes to read none of their tensors
func.func @swap(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 4] {
      tile.stage [] {
        %v = tile.read %x[i0] : f32
        tile.write %v, %out[i0]
      }
      tile.stage [] {
        %v = tile.read %out[i0] : f32
        tile.write %v, %out[i0]
        tile.write %v, %out[i0 + 4]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK: expected other axes than those around it, found ['i0']
func.func @shadowed(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] {
      tile.stage [] {
        %sum = tile.reduce arith.addf [i0 < 4] {
          %v = tile.read %x[i0] : f32
          scalar.yield %v
        } : f32
        tile.write %sum, %out[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK: a stage with no sum cannot have `block 8`
func.func @block(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] {
      tile.stage [] block 8 {
        %v = tile.read %x[i0] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK: a stage cannot have `winograd 99`: its patches give 2 to 7 results
func.func @winograd(%x: !graph.tensor<f32[12, 4]>) -> !graph.tensor<f32[10, 8]> {
  %w = graph.constant weight "w" : f32[8, 4, 3]
  %y = tile.kernel {
    %out = tile.tensor : f32[10, 8]
    tile.phase [i0 < 10, i1 < 8] inner i1 {
      %t = tile.local : f32[]
      tile.stage [] winograd 99 {
        %sum = tile.reduce arith.addf [k0 < 4, k1 < 3] {
          %p = tile.read %x[i0 + k1, k0] : f32
          %q = tile.read %w[i1, k0, k1] : f32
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
  } : f32[10, 8]
  func.return %y : !graph.tensor<f32[10, 8]>
}

// -----

// CHECK: expected the size of n0 to be a multiple of the register tile's 8 columns, found 12
func.func @tile_columns(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[4, 16]>) -> !graph.tensor<f32[6, 16]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 16]
    tile.phase [n0 < 16, m0 < 6] sizes [12, 6] inner n0 {
      %sums = tile.local : f32[]
      tile.product [] over [k0 < 4] columns 8 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[]
      }
      tile.stage [] {
        %v = tile.read %sums[] : f32
        tile.write %v, %out[m0, n0]
      }
    }
    tile.yield %out
  } : f32[6, 16]
  func.return %y : !graph.tensor<f32[6, 16]>
}

// -----

// CHECK: expected sums of at least [8], found [7]
func.func @small_sums(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[4, 7]>) -> !graph.tensor<f32[6, 7]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 7]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[7]
      tile.product [n0 < 7] over [k0 < 4] columns 8 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 7] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[6, 7]
  func.return %y : !graph.tensor<f32[6, 7]>
}

// -----

// CHECK: expected one of ['i32 x i32', 'i16 x i16', 'i16 x i8', 'i8 x i8'] for i32 sums, found i8 x i16
func.func @factors(%x: !graph.tensor<i8[6, 4]>, %w: !graph.tensor<i16[4, 8]>) -> !graph.tensor<i32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : i32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : i32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 {
        %a = tile.read %x[m0, k0] : i8
        %b = tile.read %w[k0, n0] : i16
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %sums[i1] : i32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : i32[6, 8]
  func.return %y : !graph.tensor<i32[6, 8]>
}

// -----

// CHECK: expected ascending tails of under 6 rows, found [6]
func.func @tails(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[4, 16]>) -> !graph.tensor<f32[6, 16]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 16]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[16]
      tile.product [n0 < 16] over [k0 < 4] columns 16 rows 6 tails [6] {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 16] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[6, 16]
  func.return %y : !graph.tensor<f32[6, 16]>
}

// -----

// CHECK: expected `rows` with `split`
func.func @split(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[8]
      tile.product [n0 < 8] over [k0 < 4] columns 8 split 2 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[6, 8]
  func.return %y : !graph.tensor<f32[6, 8]>
}

// -----

// CHECK: a product cannot have `rows 6`: the columns of its second operand are not neighbours
func.func @unpacked(%x: !graph.tensor<f32[6, 4]>, %w: !graph.tensor<f32[16, 4]>) -> !graph.tensor<f32[6, 16]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 16]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[16]
      tile.product [n0 < 16] over [k0 < 4] columns 16 rows 6 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[n0, k0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 16] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[6, 16]
  func.return %y : !graph.tensor<f32[6, 16]>
}

// -----

// CHECK: expected to pair the last of several axes
func.func @outer_pairs(%x: !graph.tensor<f32[6, 12]>, %w: !graph.tensor<f32[12, 16]>) -> !graph.tensor<f32[6, 16]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 16]
    tile.phase [m0 < 6] {
      %sums = tile.local : f32[16]
      tile.product [n0 < 16] over [k0 < 2, k1 < 6] columns 16 paired k0 {
        %a = tile.read %x[m0, k0 * 6 + k1] : f32
        %b = tile.read %w[k0 * 6 + k1, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 16] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[6, 16]
  func.return %y : !graph.tensor<f32[6, 16]>
}

// -----

// CHECK: expected to pair factors of f32
func.func @paired_doubles(%x: !graph.tensor<f64[6, 12]>, %w: !graph.tensor<f64[12, 16]>) -> !graph.tensor<f64[6, 16]> {
  %y = tile.kernel {
    %out = tile.tensor : f64[6, 16]
    tile.phase [m0 < 6] {
      %sums = tile.local : f64[16]
      tile.product [n0 < 16] over [k0 < 2, k1 < 6] columns 16 paired k1 {
        %a = tile.read %x[m0, k0 * 6 + k1] : f64
        %b = tile.read %w[k0 * 6 + k1, n0] : f64
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 16] {
        %v = tile.read %sums[i1] : f64
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f64[6, 16]
  func.return %y : !graph.tensor<f64[6, 16]>
}
