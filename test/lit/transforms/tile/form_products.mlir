// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},form-products' | filecheck %s

// CHECK-LABEL: @matmul(
// CHECK:       tile.phase [n0 < 96, i0 < 8] inner n0 {
// CHECK-NEXT:  %[[SUMS:.*]] = tile.local : f32[]
// CHECK-NEXT:  tile.product [] over [k0 < 64] columns 16 {
// CHECK-NEXT:  %[[A:.*]] = tile.read %x[i0, k0]
// CHECK-NEXT:  %[[B:.*]] = tile.read %w[k0, n0]
// CHECK-NEXT:  tile.accumulate %[[A]], %[[B]], %[[SUMS]][]
// CHECK:       tile.write %{{.*}}, %out[i0, n0]
// CHECK:       outcome applied reason "8 rows, 64 deep, 96 columns
func.func @matmul(%x: !graph.tensor<f32[8, 64]>, %w: !graph.tensor<f32[64, 96]>) -> !graph.tensor<f32[8, 96]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8, 96]
    tile.phase [i0 < 8, i1 < 96] inner i1 {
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
  } : f32[8, 96]
  func.return %y : !graph.tensor<f32[8, 96]>
}

// -----

// The order of the two factors makes no difference.
// CHECK-LABEL: @swapped(
// CHECK:       tile.phase [n0 < 96, i0 < 8] inner n0 {
// CHECK-NEXT:  %[[SUMS:.*]] = tile.local : f32[]
// CHECK-NEXT:  tile.product [] over [k0 < 64] columns 16 {
// CHECK-NEXT:  %[[A:.*]] = tile.read %x[i0, k0]
// CHECK-NEXT:  %[[B:.*]] = tile.read %w[k0, n0]
// CHECK-NEXT:  tile.accumulate %[[A]], %[[B]], %[[SUMS]][]
// CHECK:       tile.write %{{.*}}, %out[i0, n0]
// CHECK:       outcome applied reason "8 rows, 64 deep, 96 columns
func.func @swapped(%x: !graph.tensor<f32[8, 64]>, %w: !graph.tensor<f32[64, 96]>) -> !graph.tensor<f32[8, 96]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8, 96]
    tile.phase [i0 < 8, i1 < 96] inner i1 {
      tile.stage [] block 16 {
        %sum = tile.reduce arith.addf [k0 < 64] {
          %p = tile.read %x[i0, k0] : f32
          %q = tile.read %w[k0, i1] : f32
          %r = arith.mulf %q, %p : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[8, 96]
  func.return %y : !graph.tensor<f32[8, 96]>
}

// -----

// Packing the weights would transpose both the other operand and the result.
// CHECK-LABEL: @weights_first(
// CHECK:       tile.phase [n0 < 96, i0 < 8] inner n0 {
// CHECK:       tile.read %x[i0, k0]
// CHECK-NEXT:  tile.read %w[k0, n0]
func.func @weights_first(%w: !graph.tensor<f32[64, 96]>) -> !graph.tensor<f32[8, 96]> {
  %x = graph.constant weight "x" : f32[8, 64]
  %y = tile.kernel {
    %out = tile.tensor : f32[8, 96]
    tile.phase [i0 < 8, i1 < 96] inner i1 {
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
  } : f32[8, 96]
  func.return %y : !graph.tensor<f32[8, 96]>
}

// -----

// A filter is packed even so, since a convolution's result can take any layout.
// CHECK-LABEL: @filter(
// CHECK:       tile.phase [n0 < 8, i1 < 96] inner n0 {
// CHECK:       tile.read %x[k0, i1]
// CHECK-NEXT:  tile.read %w[n0, k0, 0]
func.func @filter(%x: !graph.tensor<f32[64, 96]>) -> !graph.tensor<f32[8, 96]> {
  %w = graph.constant weight "w" : f32[8, 64, 1]
  %y = tile.kernel {
    %out = tile.tensor : f32[8, 96]
    tile.phase [i0 < 8, i1 < 96] inner i1 {
      tile.stage [] {
        %sum = tile.reduce arith.addf [k0 < 64] {
          %p = tile.read %w[i0, k0, 0] : f32
          %q = tile.read %x[k0, i1] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[8, 96]
  func.return %y : !graph.tensor<f32[8, 96]>
}

// -----

// The sums are padded to whole vectors, and the next stage reads them where they are.
// CHECK-LABEL: @own_columns(
// CHECK:       %sums = tile.local : f32[24]
// CHECK-NEXT:  tile.product [n0 < 20] over [k0 < 4] columns 8 {
// CHECK:       tile.stage [i1 < 20] {
// CHECK-NEXT:  tile.read %sums[-i1 + 19]
// CHECK-NOT:   tile.stage
func.func @own_columns(%x: !graph.tensor<f32[8, 4]>, %w: !graph.tensor<f32[4, 20]>) -> !graph.tensor<f32[8, 20]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8, 20]
    tile.phase [i0 < 8] {
      %t = tile.local : f32[20]
      tile.stage [i1 < 20] {
        %sum = tile.reduce arith.addf [k0 < 4] {
          %p = tile.read %x[i0, k0] : f32
          %q = tile.read %w[k0, i1] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %t[i1]
      }
      tile.stage [i1 < 20] {
        %v = tile.read %t[19 - i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[8, 20]
  func.return %y : !graph.tensor<f32[8, 20]>
}

// -----

// A product always has a row axis.
// CHECK-LABEL: @one_row(
// CHECK:       tile.phase [n0 < 8, m0 < 1] inner n0 {
func.func @one_row(%x: !graph.tensor<f32[4]>) -> !graph.tensor<f32[8]> {
  %w = graph.constant weight "w" : f32[4, 8]
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i1 < 8] inner i1 {
      tile.stage [] {
        %sum = tile.reduce arith.addf [k0 < 4] {
          %p = tile.read %x[k0] : f32
          %q = tile.read %w[k0, i1] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[i1]
      }
    }
    tile.yield %out
  } : f32[8]
  func.return %y : !graph.tensor<f32[8]>
}

// -----

// CHECK-LABEL: @halves(
// CHECK-NOT:   tile.product
// CHECK:       outcome declined reason "it sums in a type of under 32 bits
func.func @halves(%x: !graph.tensor<i16[8, 4]>, %w: !graph.tensor<i16[4, 8]>) -> !graph.tensor<i16[8, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : i16[8, 8]
    tile.phase [i0 < 8, i1 < 8] inner i1 {
      tile.stage [] {
        %sum = tile.reduce arith.addi [k0 < 4] {
          %p = tile.read %x[i0, k0] : i16
          %q = tile.read %w[k0, i1] : i16
          %r = arith.muli %p, %q : i16
          scalar.yield %r
        } : i16
        tile.write %sum, %out[i0, i1]
      }
    }
    tile.yield %out
  } : i16[8, 8]
  func.return %y : !graph.tensor<i16[8, 8]>
}

// -----

// `split-axes` would have made the groups a batch axis. The stage has no use for its block now.
// CHECK-LABEL: @groups(
// CHECK-NOT:   tile.product
// CHECK:       tile.stage [] {
// CHECK:       outcome declined reason "no axis belongs to its second operand alone
func.func @groups(%x: !graph.tensor<f32[8, 2, 4]>) -> !graph.tensor<f32[8, 16]> {
  %w = graph.constant weight "w" : f32[4, 16]
  %y = tile.kernel {
    %out = tile.tensor : f32[8, 16]
    tile.phase [i0 < 8, i1 < 16] inner i1 {
      tile.stage [] block 8 {
        %sum = tile.reduce arith.addf [k0 < 4] {
          %p = tile.read %x[i0, div(i1, 8), k0] : f32
          %q = tile.read %w[k0, i1] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[8, 16]
  func.return %y : !graph.tensor<f32[8, 16]>
}

// -----

// CHECK-LABEL: @both_from_the_tile(
// CHECK-NOT:   tile.product
// CHECK:       outcome declined reason "its second operand is made in the same tile
func.func @both_from_the_tile(%x: !graph.tensor<f32[8, 4]>) -> !graph.tensor<f32[8, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8, 8]
    tile.phase [] {
      %t = tile.local : f32[8, 4]
      tile.stage [i0 < 8, i1 < 4] {
        %v = tile.read %x[i0, i1] : f32
        %v_1 = math.exp %v : f32
        tile.write %v_1, %t[i0, i1]
      }
      tile.stage [i0 < 8, i1 < 8] {
        %sum = tile.reduce arith.addf [k0 < 4] {
          %p = tile.read %t[i0, k0] : f32
          %q = tile.read %t[i1, k0] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[8, 8]
  func.return %y : !graph.tensor<f32[8, 8]>
}

// -----

// It has no columns, so it is no matrix product.
// CHECK-LABEL: @matrix_times_vector(
// CHECK-NOT:   tile.product
// CHECK-NOT:   graph.remark
func.func @matrix_times_vector(%x: !graph.tensor<f32[8, 4]>, %w: !graph.tensor<f32[4]>) -> !graph.tensor<f32[8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[8]
    tile.phase [i0 < 8] inner i0 {
      tile.stage [] {
        %sum = tile.reduce arith.addf [k0 < 4] {
          %p = tile.read %x[i0, k0] : f32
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
