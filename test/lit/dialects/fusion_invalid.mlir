// RUN: fusewright-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: expected 2 indices, found 1
func.func @rank(%x: !graph.tensor<f32[2, 3]>) {
  %y = fusion.kernel tile [] {
    %s = fusion.stage [i0 < 2, i1 < 3] {
      %a = fusion.read %x[i0] : f32
      scalar.yield %a
    } : f32[2, 3]
    fusion.yield %s
  } : f32[2, 3]
  func.return
}

// -----

// CHECK: expected the result f32, found i32
func.func @element(%x: !graph.tensor<f32[2, 3]>) {
  %y = fusion.kernel tile [] {
    %s = fusion.stage [i0 < 2, i1 < 3] {
      %a = fusion.read %x[i0, i1] : i32
      scalar.yield %a
    } : i32[2, 3]
    fusion.yield %s
  } : i32[2, 3]
  func.return
}

// -----

// CHECK: expected the shape [2, 3], found [3, 2]
func.func @shape(%x: !graph.tensor<f32[2, 3]>) {
  %y = fusion.kernel tile [] {
    %s = fusion.stage [i0 < 2, i1 < 3] {
      %a = fusion.read %x[i0, i1] : f32
      scalar.yield %a
    } : f32[3, 2]
    fusion.yield %s
  } : f32[3, 2]
  func.return
}

// -----

// CHECK: expected a body that yields f64, found f32
func.func @body(%x: !graph.tensor<f32[2, 3]>) {
  %y = fusion.kernel tile [] {
    %s = fusion.stage [i0 < 2, i1 < 3] {
      %a = fusion.read %x[i0, i1] : f32
      scalar.yield %a
    } : f64[2, 3]
    fusion.yield %s
  } : f64[2, 3]
  func.return
}

// -----

// CHECK: expected both reduce and over
func.func @half_a_reduction(%x: !graph.tensor<f32[2, 3]>) {
  %y = fusion.kernel tile [] {
    %s = fusion.stage [i0 < 2] over [i1 < 3] {
      %a = fusion.read %x[i0, i1] : f32
      scalar.yield %a
    } : f32[2]
    fusion.yield %s
  } : f32[2]
  func.return
}

// -----

// CHECK: found arith.subf
func.func @combiner(%x: !graph.tensor<f32[2, 3]>) {
  %y = fusion.kernel tile [] {
    %s = fusion.stage [i0 < 2] reduce arith.subf over [i1 < 3] {
      %a = fusion.read %x[i0, i1] : f32
      scalar.yield %a
    } : f32[2]
    fusion.yield %s
  } : f32[2]
  func.return
}

// -----

// CHECK: expected the results ['f32[2, 3]'], found ['f32[6]']
func.func @results(%x: !graph.tensor<f32[2, 3]>) {
  %y = fusion.kernel tile [] {
    %s = fusion.stage [i0 < 2, i1 < 3] {
      %a = fusion.read %x[i0, i1] : f32
      scalar.yield %a
    } : f32[2, 3]
    fusion.yield %s
  } : f32[6]
  func.return
}

// -----

// CHECK: expected to yield distinct stages
func.func @yields_an_input(%x: !graph.tensor<f32[2, 3]>) {
  %y = fusion.kernel tile [] {
    %s = fusion.stage [i0 < 2, i1 < 3] {
      %a = fusion.read %x[i0, i1] : f32
      scalar.yield %a
    } : f32[2, 3]
    fusion.yield %x
  } : f32[2, 3]
  func.return
}

// -----

// CHECK: expected the tile axis i2 in every stage, with one extent
func.func @tile_axis(%x: !graph.tensor<f32[2, 3]>) {
  %y = fusion.kernel tile [i2] {
    %s = fusion.stage [i0 < 2, i1 < 3] {
      %a = fusion.read %x[i0, i1] : f32
      scalar.yield %a
    } : f32[2, 3]
    fusion.yield %s
  } : f32[2, 3]
  func.return
}

// -----

// CHECK: expected a read at i0 on a tile axis, found -i0 + 1
func.func @reads_another_tile(%x: !graph.tensor<f32[2, 3]>) {
  %y = fusion.kernel tile [i0] {
    %s = fusion.stage [i0 < 2, i1 < 3] {
      %a = fusion.read %x[i0, i1] : f32
      scalar.yield %a
    } : f32[2, 3]
    %t = fusion.stage [i0 < 2, i1 < 3] {
      %b = fusion.read %s[1 - i0, i1] : f32
      scalar.yield %b
    } : f32[2, 3]
    fusion.yield %t
  } : f32[2, 3]
  func.return
}

// -----

// CHECK: fusion.read uses the symbol 'k0', which nothing defines here
func.func @unknown_axis(%x: !graph.tensor<f32[2, 3]>) {
  %y = fusion.kernel tile [] {
    %s = fusion.stage [i0 < 2, i1 < 3] {
      %a = fusion.read %x[i0, k0] : f32
      scalar.yield %a
    } : f32[2, 3]
    fusion.yield %s
  } : f32[2, 3]
  func.return
}

// -----

// CHECK: expected the elements of f32[2, 3], found f32[5]
func.func @view(%x: !graph.tensor<f32[2, 3]>) {
  %y = fusion.view %x : f32[5]
  func.return
}

// -----

// CHECK: a stage cannot have `winograd 99`: its patches give 2 to 7 results along each window
func.func @conv(%x: !graph.tensor<f32[12, 4]>) {
  %w = graph.constant weight "w" : f32[8, 4, 3]
  %y = fusion.kernel tile [i0, i1] {
    %s = fusion.stage [i0 < 10, i1 < 8] reduce arith.addf over [k0 < 4, k1 < 3] winograd 99 {
      %a = fusion.read %x[i0 + k1, k0] : f32
      %b = fusion.read %w[i1, k0, k1] : f32
      %c = arith.mulf %a, %b : f32
      scalar.yield %c
    } : f32[10, 8]
    fusion.yield %s
  } : f32[10, 8]
  func.return
}

// -----

// CHECK: a stage cannot have `winograd 2`: the filter is not a constant
func.func @conv(%x: !graph.tensor<f32[12, 4]>, %w: !graph.tensor<f32[8, 4, 3]>) {
  %y = fusion.kernel tile [i0, i1] {
    %s = fusion.stage [i0 < 10, i1 < 8] reduce arith.addf over [k0 < 4, k1 < 3] winograd 2 {
      %a = fusion.read %x[i0 + k1, k0] : f32
      %b = fusion.read %w[i1, k0, k1] : f32
      %c = arith.mulf %a, %b : f32
      scalar.yield %c
    } : f32[10, 8]
    fusion.yield %s
  } : f32[10, 8]
  func.return
}

// -----

// CHECK: a stage cannot have `block 8`: it is no matrix product
func.func @conv(%x: !graph.tensor<f32[12, 4]>) {
  %w = graph.constant weight "w" : f32[8, 4, 3]
  %y = fusion.kernel tile [i0, i1] {
    %s = fusion.stage [i0 < 10, i1 < 8] reduce arith.addf over [k0 < 4, k1 < 3] block 8 {
      %a = fusion.read %x[i0 + k1, k0] : f32
      %b = fusion.read %w[i1, k0, k1] : f32
      %c = arith.addf %a, %b : f32
      scalar.yield %c
    } : f32[10, 8]
    fusion.yield %s
  } : f32[10, 8]
  func.return
}
