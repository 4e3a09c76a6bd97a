// RUN: fusewright-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: expected a function @main with a body and the attribute `sizes`

func.func @main(%x: !graph.tensor<f32[n, 4]>, %given: !graph.tensor<f32[4]>) -> !graph.tensor<f32[n, 4]> {
  %w = graph.constant values [1.0, 2.0, 3.0, 4.0] : f32[4]
  %v = graph.constant values [5.0, 6.0, 7.0, 8.0] : f32[4]
  %a = fusion.call @main(%x, %w) sizes [n] : f32[n, 4]
  func.return %x : !graph.tensor<f32[n, 4]>
}

// -----

// CHECK: expected the sizes (n), found ()
func.func private @scale(%in: !graph.tensor<f32[n, 4]>, %by: !graph.tensor<f32[4]> {graph.constant}) -> !graph.tensor<f32[n, 4]> attributes {sizes = #graph.words<[n]>} {
  %y = fusion.kernel tile [i0, i1] {
    %s = fusion.stage [i0 < n, i1 < 4] {
      %p = fusion.read %in[i0, i1] : f32
      %q = fusion.read %by[i1] : f32
      %r = arith.mulf %p, %q : f32
      scalar.yield %r
    } : f32[n, 4]
    fusion.yield %s
  } : f32[n, 4]
  func.return %y : !graph.tensor<f32[n, 4]>
}

func.func @main(%x: !graph.tensor<f32[n, 4]>, %given: !graph.tensor<f32[4]>) -> !graph.tensor<f32[n, 4]> {
  %w = graph.constant values [1.0, 2.0, 3.0, 4.0] : f32[4]
  %v = graph.constant values [5.0, 6.0, 7.0, 8.0] : f32[4]
  %a = fusion.call @scale(%x, %w) : f32[n, 4]
  func.return %x : !graph.tensor<f32[n, 4]>
}

// -----

// CHECK: expected the operands
func.func private @scale(%in: !graph.tensor<f32[n, 4]>, %by: !graph.tensor<f32[4]> {graph.constant}) -> !graph.tensor<f32[n, 4]> attributes {sizes = #graph.words<[n]>} {
  %y = fusion.kernel tile [i0, i1] {
    %s = fusion.stage [i0 < n, i1 < 4] {
      %p = fusion.read %in[i0, i1] : f32
      %q = fusion.read %by[i1] : f32
      %r = arith.mulf %p, %q : f32
      scalar.yield %r
    } : f32[n, 4]
    fusion.yield %s
  } : f32[n, 4]
  func.return %y : !graph.tensor<f32[n, 4]>
}

func.func @main(%x: !graph.tensor<f32[n, 4]>, %given: !graph.tensor<f32[4]>) -> !graph.tensor<f32[n, 4]> {
  %w = graph.constant values [1.0, 2.0, 3.0, 4.0] : f32[4]
  %v = graph.constant values [5.0, 6.0, 7.0, 8.0] : f32[4]
  %a = fusion.call @scale(%x) sizes [n] : f32[n, 4]
  func.return %x : !graph.tensor<f32[n, 4]>
}

// -----

// CHECK: expected the results
func.func private @scale(%in: !graph.tensor<f32[n, 4]>, %by: !graph.tensor<f32[4]> {graph.constant}) -> !graph.tensor<f32[n, 4]> attributes {sizes = #graph.words<[n]>} {
  %y = fusion.kernel tile [i0, i1] {
    %s = fusion.stage [i0 < n, i1 < 4] {
      %p = fusion.read %in[i0, i1] : f32
      %q = fusion.read %by[i1] : f32
      %r = arith.mulf %p, %q : f32
      scalar.yield %r
    } : f32[n, 4]
    fusion.yield %s
  } : f32[n, 4]
  func.return %y : !graph.tensor<f32[n, 4]>
}

func.func @main(%x: !graph.tensor<f32[n, 4]>, %given: !graph.tensor<f32[4]>) -> !graph.tensor<f32[n, 4]> {
  %w = graph.constant values [1.0, 2.0, 3.0, 4.0] : f32[4]
  %v = graph.constant values [5.0, 6.0, 7.0, 8.0] : f32[4]
  %a = fusion.call @scale(%x, %w) sizes [n] : f32[4, n]
  func.return %x : !graph.tensor<f32[n, 4]>
}

// -----

// CHECK: expected a graph.constant as operand 1
func.func private @scale(%in: !graph.tensor<f32[n, 4]>, %by: !graph.tensor<f32[4]> {graph.constant}) -> !graph.tensor<f32[n, 4]> attributes {sizes = #graph.words<[n]>} {
  %y = fusion.kernel tile [i0, i1] {
    %s = fusion.stage [i0 < n, i1 < 4] {
      %p = fusion.read %in[i0, i1] : f32
      %q = fusion.read %by[i1] : f32
      %r = arith.mulf %p, %q : f32
      scalar.yield %r
    } : f32[n, 4]
    fusion.yield %s
  } : f32[n, 4]
  func.return %y : !graph.tensor<f32[n, 4]>
}

func.func @main(%x: !graph.tensor<f32[n, 4]>, %given: !graph.tensor<f32[4]>) -> !graph.tensor<f32[n, 4]> {
  %w = graph.constant values [1.0, 2.0, 3.0, 4.0] : f32[4]
  %v = graph.constant values [5.0, 6.0, 7.0, 8.0] : f32[4]
  %a = fusion.call @scale(%x, %given) sizes [n] : f32[n, 4]
  func.return %x : !graph.tensor<f32[n, 4]>
}

// -----

// CHECK: expected to call a function that holds one kernel, and returns its results
func.func private @scale(%in: !graph.tensor<f32[n, 4]>, %by: !graph.tensor<f32[4]> {graph.constant}) -> !graph.tensor<f32[n, 4]> attributes {sizes = #graph.words<[n]>} {
  %y = fusion.kernel tile [i0, i1] {
    %s = fusion.stage [i0 < n, i1 < 4] {
      %p = fusion.read %in[i0, i1] : f32
      %q = fusion.read %by[i1] : f32
      %r = arith.mulf %p, %q : f32
      scalar.yield %r
    } : f32[n, 4]
    fusion.yield %s
  } : f32[n, 4]
  func.return %in : !graph.tensor<f32[n, 4]>
}

func.func @main(%x: !graph.tensor<f32[n, 4]>, %given: !graph.tensor<f32[4]>) -> !graph.tensor<f32[n, 4]> {
  %w = graph.constant values [1.0, 2.0, 3.0, 4.0] : f32[4]
  %v = graph.constant values [5.0, 6.0, 7.0, 8.0] : f32[4]
  %a = fusion.call @scale(%x, %w) sizes [n] : f32[n, 4]
  func.return %x : !graph.tensor<f32[n, 4]>
}
