// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,fuse' | filecheck %s

// What fuses. fuse_refusals.mlir has what does not.

// A chain, with its reindexing, is one stage.
// CHECK-LABEL: @chain
// CHECK:         fusion.kernel
// CHECK-NEXT:      fusion.stage [i0 < 6, i1 < 4]
// CHECK-NEXT:        fusion.read %x[i1, div(i0, 3), mod(i0, 3)]
// CHECK-NEXT:        math.exp
// CHECK-NEXT:        arith.negf
// CHECK-NOT:     fusion.stage
// CHECK:         return
func.func @chain(%x: !graph.tensor<f32[4, 2, 3]>) -> !graph.tensor<f32[6, 4]> {
  %a = graph.exp %x : f32[4, 2, 3]
  %b = graph.reshape %a [4, 6] : f32[4, 6]
  %c = graph.transpose %b [1, 0] : f32[6, 4]
  %d = graph.neg %c : f32[6, 4]
  func.return %d : !graph.tensor<f32[6, 4]>
}

// -----

// A row-wise chain shares its rows. exp is read twice, so it is a stage, but is never stored.
// CHECK-LABEL: @rows
// CHECK:         fusion.kernel tile [i0] {
// CHECK-NEXT:      fusion.stage
// CHECK:             math.exp
// CHECK:           fusion.stage {{.*}} reduce arith.addf over [k1 < 100]
// CHECK:           %[[Y:.*]] = fusion.stage
// CHECK-NOT:         math.exp
// CHECK:           fusion.yield %[[Y]]{{$}}
// CHECK-NOT:     fusion.kernel
// CHECK:         return
func.func @rows(%x: !graph.tensor<f32[n, 100]>) -> !graph.tensor<f32[n, 100]> {
  %e = graph.exp %x : f32[n, 100]
  %s = graph.reduce %e add axes [1] : f32[n, 1]
  %y = graph.div %e, %s : f32[n, 100]
  func.return %y : !graph.tensor<f32[n, 100]>
}

// -----

// An output in the middle of a chain is kept, as a second result.
// CHECK-LABEL: @two_results
// CHECK:         %[[A:.*]], %[[B:.*]] = fusion.kernel
// CHECK-NOT:     fusion.kernel
// CHECK:         return %[[A]], %[[B]]
func.func @two_results(%x: !graph.tensor<f32[8]>) -> (!graph.tensor<f32[8]>, !graph.tensor<f32[8]>) {
  %a = graph.tanh %x : f32[8]
  %b = graph.neg %a : f32[8]
  func.return %a, %b : !graph.tensor<f32[8]>, !graph.tensor<f32[8]>
}
