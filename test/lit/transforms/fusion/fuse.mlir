// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,fuse' | filecheck %s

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

// -----

// Must not fuse: the sum needs all of a large tensor before the division can start.
// CHECK-LABEL:   @too_large
// CHECK-COUNT-2:   fusion.kernel
// CHECK:         graph.remark "fuse" outcome declined reason "{{.*}}would not fit the cache" from [0 Sum "s", 1 Div "d"]
func.func @too_large(%x: !graph.tensor<f32[1024, 1024]>) -> !graph.tensor<f32[1024, 1024]> {
  %s = graph.reduce %x add axes [0, 1] : f32[1, 1] from [0 Sum "s"]
  %y = graph.div %x, %s : f32[1024, 1024] from [1 Div "d"]
  func.return %y : !graph.tensor<f32[1024, 1024]>
}

// -----

// Must not fuse: the second product needs whole rows, and the weights would leave the cache.
// CHECK-LABEL:   @large_weights
// CHECK-COUNT-2:   fusion.kernel
// CHECK:         graph.remark "fuse" outcome declined reason "each tile would need whole rows{{.*}}"
func.func @large_weights(%x: !graph.tensor<f32[128, 512]>) -> !graph.tensor<f32[128, 512]> {
  %w = graph.constant weight "w" : f32[512, 512]
  %a = graph.matmul %x, %w : f32[128, 512] from [0 MatMul "a"]
  %b = graph.matmul %a, %w : f32[128, 512] from [1 MatMul "b"]
  func.return %b : !graph.tensor<f32[128, 512]>
}

// -----

// Must not inline: each window would compute exp again.
// CHECK-LABEL:   @window
// CHECK:           fusion.kernel
// CHECK:             math.exp
// CHECK:           fusion.kernel
// CHECK-NOT:         math.exp
// CHECK:         graph.remark "fuse" outcome declined reason "its reader would compute each element about 8 times; the windows of neighbouring tiles overlap"
func.func @window(%x: !graph.tensor<f32[1, 4, 32, 32]>) -> !graph.tensor<f32[1, 4, 30, 30]> {
  %e = graph.exp %x : f32[1, 4, 32, 32] from [0 Exp "e"]
  %p = graph.pool %e max window [3, 3] strides [1, 1] dilations [1, 1] pads [0, 0, 0, 0] : f32[1, 4, 30, 30] from [1 MaxPool "p"]
  func.return %p : !graph.tensor<f32[1, 4, 30, 30]>
}
