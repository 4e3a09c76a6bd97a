// RUN: fusewright-opt %s -p remove-dead-code | filecheck %s

// CHECK-LABEL: @dead_chain
// CHECK-NEXT:    %live = graph.abs %x
// CHECK-NEXT:    func.return %live
func.func @dead_chain(%x: !graph.tensor<f32[4]>) -> !graph.tensor<f32[4]> {
  %w = graph.constant values [2.0] : f32[]
  %live = graph.abs %x : f32[4]
  %a = graph.mul %live, %w : f32[4]
  %b = graph.exp %a : f32[4]
  func.return %live : !graph.tensor<f32[4]>
}

// These have no results to use.
// CHECK-LABEL: @effects_stay
// CHECK-NEXT:    %size = graph.abs %x
// CHECK-NEXT:    graph.bind %size
// CHECK-NEXT:    graph.check
// CHECK-NEXT:    graph.remark
func.func @effects_stay(%x: !graph.tensor<i64[1]>) {
  %size = graph.abs %x : i64[1]
  graph.bind %size to [n]
  graph.check [1 <= n] "empty"
  graph.remark "conv_bn_fuse" outcome applied
  func.return
}
