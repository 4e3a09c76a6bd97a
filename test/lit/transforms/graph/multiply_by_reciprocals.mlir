// RUN: fusewright-opt %s -p multiply-by-reciprocals | filecheck %s

// CHECK-LABEL: @quarter(
// CHECK: %[[C:.*]] = graph.constant values [0.25]
// CHECK-NEXT: graph.mul %x, %[[C]]
func.func @quarter(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %c = graph.constant values [4.0] : f32[]
  %y = graph.div %x, %c : f32[2]
  func.return %y : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @rounded_later(
// CHECK: graph.div
func.func @rounded_later(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %c = graph.constant values [49.0] : f32[]
  %y = graph.div %x, %c : f32[2]
  %a = graph.abs %y : f32[2]
  %r = graph.floor %a : f32[2]
  func.return %r : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @reciprocal_overflows(
// CHECK: graph.div
func.func @reciprocal_overflows(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %c = graph.constant values [1.0e-40] : f32[]
  %y = graph.div %x, %c : f32[2]
  func.return %y : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @integers(
// CHECK: graph.div
func.func @integers(%x: !graph.tensor<i32[2]>) -> !graph.tensor<i32[2]> {
  %c = graph.constant values [1] : i32[]
  %y = graph.div %x, %c : i32[2]
  func.return %y : !graph.tensor<i32[2]>
}
