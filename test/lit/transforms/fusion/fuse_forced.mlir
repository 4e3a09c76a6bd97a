// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,fuse{merge="0 1;3 4;5 7" split="8 9"}' | filecheck %s
// RUN: not fusewright-opt %s -p 'fuse{merge="a,b"}' 2>&1 | filecheck %s --check-prefix=WRONG
// WRONG: expected the places of edges' nodes

// The products share a kernel, and the second keeps its epilogue.
// CHECK-LABEL: @shared(
// CHECK:         fusion.kernel
// CHECK-NOT:     fusion.kernel
func.func @shared(%x: !graph.tensor<f32[8, 8]>) -> !graph.tensor<f32[8, 8]> {
  %m = graph.matmul %x, %x : f32[8, 8] from [0 MatMul "m"]
  %p = graph.matmul %x, %m : f32[8, 8] from [1 MatMul "p"]
  %r = graph.relu %p : f32[8, 8] from [2 Relu "r"]
  func.return %r : !graph.tensor<f32[8, 8]>
}

// Each window computes exp again.
// CHECK-LABEL: @inlined(
// CHECK:         fusion.stage
// CHECK-NOT:     fusion.stage
// CHECK:         from [3 Exp "e", 4 MaxPool "p"]
func.func @inlined(%x: !graph.tensor<f32[1, 4, 32]>) -> !graph.tensor<f32[1, 4, 30]> {
  %e = graph.exp %x : f32[1, 4, 32] from [3 Exp "e"]
  %p = graph.pool %e max window [3] strides [1] dilations [1] pads [0, 0] : f32[1, 4, 30] from [4 MaxPool "p"]
  func.return %p : !graph.tensor<f32[1, 4, 30]>
}

// What cannot fuse stays as it is.
// CHECK-LABEL:   @impossible(
// CHECK-COUNT-2:   fusion.kernel
func.func @impossible(%x: !graph.tensor<f32[2, 8, 2]>) -> !graph.tensor<f32[2, 8, 1]> {
  %s = graph.reduce %x add axes [2] : f32[2, 8, 1] from [5 ReduceSum "s"]
  %c = graph.scan %s add : f32[2, 8, 1] from [6 CumSum "c"]
  %y = graph.add %s, %c : f32[2, 8, 1] from [7 Add "y"]
  func.return %y : !graph.tensor<f32[2, 8, 1]>
}

// CHECK-LABEL: @split(
// CHECK:         from [8 Exp "a"]
// CHECK:         fusion.kernel
// CHECK:         from [9 Sin "b", 10 Cos "c"]
// CHECK:       reason "cannot fuse: other work has to run between the two" from [5 ReduceSum "s", 7 Add "y"]
// CHECK:       reason "they are split on request" from [8 Exp "a", 9 Sin "b"]
func.func @split(%x: !graph.tensor<f32[8, 16]>) -> !graph.tensor<f32[8, 16]> {
  %a = graph.exp %x : f32[8, 16] from [8 Exp "a"]
  %b = graph.sin %a : f32[8, 16] from [9 Sin "b"]
  %c = graph.cos %b : f32[8, 16] from [10 Cos "c"]
  func.return %c : !graph.tensor<f32[8, 16]>
}
