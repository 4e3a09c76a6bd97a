// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,fuse,divide-late' | filecheck %s

// The division follows the product.
// CHECK-LABEL: @attention
// CHECK:         math.exp
// CHECK-NOT:     arith.divf
// CHECK:         arith.mulf
// CHECK:         arith.divf
func.func @attention(%x: !graph.tensor<f32[96, 32]>, %v: !graph.tensor<f32[32, 8]>) -> (!graph.tensor<f32[96, 8]>) {
  %largest = graph.reduce %x max axes [1] : f32[96, 1]
  %shifted = graph.sub %x, %largest : f32[96, 32]
  %powers = graph.exp %shifted : f32[96, 32]
  %total = graph.reduce %powers add axes [1] : f32[96, 1]
  %weights = graph.div %powers, %total : f32[96, 32]
  %y = graph.matmul %weights, %v : f32[96, 8]
  func.return %y : !graph.tensor<f32[96, 8]>
}

// There would be more to divide afterwards.
// CHECK-LABEL: @wide_result
// CHECK:         arith.divf
// CHECK:         arith.mulf
// CHECK-NOT:     arith.divf
// CHECK:         func.return
func.func @wide_result(%x: !graph.tensor<f32[96, 32]>, %v: !graph.tensor<f32[32, 64]>) -> (!graph.tensor<f32[96, 64]>) {
  %largest = graph.reduce %x max axes [1] : f32[96, 1]
  %shifted = graph.sub %x, %largest : f32[96, 32]
  %powers = graph.exp %shifted : f32[96, 32]
  %total = graph.reduce %powers add axes [1] : f32[96, 1]
  %weights = graph.div %powers, %total : f32[96, 32]
  %y = graph.matmul %weights, %v : f32[96, 64]
  func.return %y : !graph.tensor<f32[96, 64]>
}

// The weights are needed anyway.
// CHECK-LABEL: @weights_returned
// CHECK:         arith.divf
// CHECK:         arith.mulf
// CHECK-NOT:     arith.divf
// CHECK:         func.return
func.func @weights_returned(%x: !graph.tensor<f32[96, 32]>, %v: !graph.tensor<f32[32, 8]>) -> (!graph.tensor<f32[96, 8]>, !graph.tensor<f32[96, 32]>) {
  %largest = graph.reduce %x max axes [1] : f32[96, 1]
  %shifted = graph.sub %x, %largest : f32[96, 32]
  %powers = graph.exp %shifted : f32[96, 32]
  %total = graph.reduce %powers add axes [1] : f32[96, 1]
  %weights = graph.div %powers, %total : f32[96, 32]
  %y = graph.matmul %weights, %v : f32[96, 8]
  func.return %y, %weights : !graph.tensor<f32[96, 8]>, !graph.tensor<f32[96, 32]>
}

// These powers may be so large that their products would overflow.
// CHECK-LABEL: @unbounded
// CHECK:         arith.divf
// CHECK:         arith.mulf
// CHECK-NOT:     arith.divf
// CHECK:         func.return
func.func @unbounded(%x: !graph.tensor<f32[96, 32]>, %v: !graph.tensor<f32[32, 8]>) -> (!graph.tensor<f32[96, 8]>) {
  %largest = graph.reduce %x min axes [1] : f32[96, 1]
  %shifted = graph.sub %x, %largest : f32[96, 32]
  %powers = graph.exp %shifted : f32[96, 32]
  %total = graph.reduce %powers add axes [1] : f32[96, 1]
  %weights = graph.div %powers, %total : f32[96, 32]
  %y = graph.matmul %weights, %v : f32[96, 8]
  func.return %y : !graph.tensor<f32[96, 8]>
}

// The weights of a row that sees no key are set to 0, and so are its results now.
// CHECK-LABEL: @zeroed
// CHECK:         math.exp
// CHECK-NOT:     scalar.select
// CHECK:         arith.mulf
// CHECK:         arith.divf
// CHECK:         scalar.select
func.func @zeroed(%x: !graph.tensor<f32[96, 32]>, %v: !graph.tensor<f32[32, 8]>) -> (!graph.tensor<f32[96, 8]>) {
  %largest = graph.reduce %x max axes [1] : f32[96, 1]
  %shifted = graph.sub %x, %largest : f32[96, 32]
  %powers = graph.exp %shifted : f32[96, 32]
  %total = graph.reduce %powers add axes [1] : f32[96, 1]
  %weights = graph.div %powers, %total : f32[96, 32]
  %same = graph.equal %weights, %weights : bool[96, 32]
  %lost = graph.not %same : bool[96, 32]
  %zero = graph.constant values [0.0] : f32[]
  %kept = graph.select %lost, %zero, %weights : f32[96, 32]
  %y = graph.matmul %kept, %v : f32[96, 8]
  func.return %y : !graph.tensor<f32[96, 8]>
}

// CHECK-LABEL: @alone
// CHECK:         fusion.stage [i0 < 96, i1 < 1] {
// CHECK:         arith.divf
// CHECK:         fusion.stage [i0 < 96, i1 < 32] {
// CHECK-NOT:     arith.divf
// CHECK:         func.return
func.func @alone(%x: !graph.tensor<f32[96, 32]>) -> (!graph.tensor<f32[96, 32]>) {
  %largest = graph.reduce %x max axes [1] : f32[96, 1]
  %shifted = graph.sub %x, %largest : f32[96, 32]
  %powers = graph.exp %shifted : f32[96, 32]
  %total = graph.reduce %powers add axes [1] : f32[96, 1]
  %y = graph.div %powers, %total : f32[96, 32]
  func.return %y : !graph.tensor<f32[96, 32]>
}
