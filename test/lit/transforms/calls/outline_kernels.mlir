// RUN: fusewright-opt %s --split-input-file -p 'outline-kernels{least=2}' | filecheck %s
// RUN: fusewright-opt %s --split-input-file -p outline-kernels | filecheck %s --check-prefix FEW

// FEW-NOT: fusion.call

// Kernels that differ only in their operands share a function.
// CHECK:      func.func private @kernel_0(%[[X:.*]]: !graph.tensor<f32[n, 4]>, %[[W:.*]]: !graph.tensor<f32[4]> {graph.constant})
// CHECK-SAME: sizes = #graph.words<[n]>
// CHECK:      fusion.read %[[X]][i0, i1]
// CHECK-NEXT: fusion.read %[[W]][i1]
// CHECK-NOT:  @kernel_1
// CHECK-LABEL: func.func @main
// CHECK:      %a = fusion.call @kernel_0(%x, %w) sizes [n] : f32[n, 4] from [0 Mul "first"]
// CHECK-NEXT: %b = fusion.call @kernel_0(%a, %v) sizes [n] : f32[n, 4] from [1 Mul "second"]
func.func @main(%x: !graph.tensor<f32[n, 4]>) -> !graph.tensor<f32[n, 4]> {
  %w = graph.constant values [1.0, 2.0, 3.0, 4.0] : f32[4]
  %v = graph.constant values [5.0, 6.0, 7.0, 8.0] : f32[4]
  %a = fusion.kernel tile [i0, i1] {
    %s = fusion.stage [i0 < n, i1 < 4] {
      %p = fusion.read %x[i0, i1] : f32
      %q = fusion.read %w[i1] : f32
      %r = arith.mulf %p, %q : f32
      scalar.yield %r
    } : f32[n, 4] from [0 Mul "first"]
    fusion.yield %s
  } : f32[n, 4]
  %b = fusion.kernel tile [i0, i1] {
    %s = fusion.stage [i0 < n, i1 < 4] {
      %p = fusion.read %a[i0, i1] : f32
      %q = fusion.read %v[i1] : f32
      %r = arith.mulf %p, %q : f32
      scalar.yield %r
    } : f32[n, 4] from [1 Mul "second"]
    fusion.yield %s
  } : f32[n, 4]
  func.return %b : !graph.tensor<f32[n, 4]>
}

// -----

// Each of these differs from the one before it: in being constant, in an op, or in a number's sign.
// CHECK-LABEL: func.func @main
// CHECK:       fusion.call @kernel_0(%x, %w)
// CHECK-NEXT:  fusion.call @kernel_1(%a, %given)
// CHECK-NEXT:  fusion.call @kernel_2(%b, %given)
// CHECK-NEXT:  fusion.call @kernel_3(%c)
// CHECK-NEXT:  fusion.call @kernel_4(%d)
func.func @main(%x: !graph.tensor<f32[n, 4]>, %given: !graph.tensor<f32[4]>) -> !graph.tensor<f32[n, 4]> {
  %w = graph.constant values [1.0, 2.0, 3.0, 4.0] : f32[4]
  %v = graph.constant values [5.0, 6.0, 7.0, 8.0] : f32[4]
  %a = fusion.kernel tile [i0, i1] {
    %s = fusion.stage [i0 < n, i1 < 4] {
      %p = fusion.read %x[i0, i1] : f32
      %q = fusion.read %w[i1] : f32
      %r = arith.mulf %p, %q : f32
      scalar.yield %r
    } : f32[n, 4]
    fusion.yield %s
  } : f32[n, 4]
  %b = fusion.kernel tile [i0, i1] {
    %s = fusion.stage [i0 < n, i1 < 4] {
      %p = fusion.read %a[i0, i1] : f32
      %q = fusion.read %given[i1] : f32
      %r = arith.mulf %p, %q : f32
      scalar.yield %r
    } : f32[n, 4]
    fusion.yield %s
  } : f32[n, 4]
  %c = fusion.kernel tile [i0, i1] {
    %s = fusion.stage [i0 < n, i1 < 4] {
      %p = fusion.read %b[i0, i1] : f32
      %q = fusion.read %given[i1] : f32
      %r = arith.addf %p, %q : f32
      scalar.yield %r
    } : f32[n, 4]
    fusion.yield %s
  } : f32[n, 4]
  %d = fusion.kernel tile [i0, i1] {
    %s = fusion.stage [i0 < n, i1 < 4] {
      %p = fusion.read %c[i0, i1] : f32
      %q = arith.constant 0.0 : f32
      %r = arith.mulf %p, %q : f32
      scalar.yield %r
    } : f32[n, 4]
    fusion.yield %s
  } : f32[n, 4]
  %e = fusion.kernel tile [i0, i1] {
    %s = fusion.stage [i0 < n, i1 < 4] {
      %p = fusion.read %d[i0, i1] : f32
      %q = arith.constant -0.0 : f32
      %r = arith.mulf %p, %q : f32
      scalar.yield %r
    } : f32[n, 4]
    fusion.yield %s
  } : f32[n, 4]
  func.return %e : !graph.tensor<f32[n, 4]>
}

// -----

// Small integer weights allow a faster product, which they would lose by sharing it with large ones.
// CHECK-LABEL: func.func @main
// CHECK:       fusion.call @kernel_0(%small)
// CHECK-NEXT:  fusion.call @kernel_0(%other)
// CHECK-NEXT:  fusion.call @kernel_1(%large)
func.func @main() -> !graph.tensor<i8[2]> {
  %small = graph.constant values [-64, 3] : i8[2]
  %other = graph.constant values [-5, 60] : i8[2]
  %large = graph.constant values [-5, 65] : i8[2]
  %a = fusion.kernel tile [i0] {
    %s = fusion.stage [i0 < 2] {
      %p = fusion.read %small[i0] : i8
      scalar.yield %p
    } : i8[2]
    fusion.yield %s
  } : i8[2]
  %b = fusion.kernel tile [i0] {
    %s = fusion.stage [i0 < 2] {
      %p = fusion.read %other[i0] : i8
      scalar.yield %p
    } : i8[2]
    fusion.yield %s
  } : i8[2]
  %c = fusion.kernel tile [i0] {
    %s = fusion.stage [i0 < 2] {
      %p = fusion.read %large[i0] : i8
      scalar.yield %p
    } : i8[2]
    fusion.yield %s
  } : i8[2]
  func.return %c : !graph.tensor<i8[2]>
}

// -----

// The parts of a join stay, and so does a kernel that reads one.
// CHECK-LABEL: func.func @main
// CHECK:       %a = fusion.kernel
// CHECK:       %b = fusion.kernel
// CHECK:       %c = fusion.kernel
// CHECK:       %d = fusion.call @kernel_0(%c)
func.func @main(%x: !graph.tensor<i8[2]>) -> !graph.tensor<i8[4]> {
  %a = fusion.kernel tile [i0] {
    %s = fusion.stage [i0 < 2] {
      %p = fusion.read %x[i0] : i8
      scalar.yield %p
    } : i8[2]
    fusion.yield %s
  } : i8[2]
  %b = fusion.kernel tile [i0] {
    %s = fusion.stage [i0 < 2] {
      %p = fusion.read %x[i0] : i8
      scalar.yield %p
    } : i8[2]
    fusion.yield %s
  } : i8[2]
  %c = fusion.kernel tile [i0] {
    %s = fusion.stage [i0 < 2] {
      %p = fusion.read %a[i0] : i8
      scalar.yield %p
    } : i8[2]
    fusion.yield %s
  } : i8[2]
  %d = fusion.kernel tile [i0] {
    %s = fusion.stage [i0 < 2] {
      %p = fusion.read %c[i0] : i8
      scalar.yield %p
    } : i8[2]
    fusion.yield %s
  } : i8[2]
  %whole = fusion.join %a, %b offsets [0, 2] strides [1, 1] : i8[4]
  func.return %whole : !graph.tensor<i8[4]>
}
