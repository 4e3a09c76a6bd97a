// RUN: fusewright-opt %s -p expand-norm | filecheck %s

// CHECK-LABEL: @expands(
// CHECK: %[[K:.*]] = graph.constant values [2.0, 3.0] : f32[2, 1]
// CHECK: %[[C:.*]] = graph.constant values [-1.0, -4.0] : f32[2, 1]
// CHECK: %[[P:.*]] = graph.mul %x, %[[K]]
// CHECK: graph.add %[[P]], %[[C]]
func.func @expands(%x: !graph.tensor<f32[1, 2, 2]>) -> !graph.tensor<f32[1, 2, 2]> {
  %s = graph.constant values [4.0, 9.0] : f32[2]
  %m = graph.constant values [1.0, 2.0] : f32[2]
  %y = graph.batch_norm %x, %s, %m, %m, %s : f32[1, 2, 2]
  func.return %y : !graph.tensor<f32[1, 2, 2]>
}

// CHECK-LABEL: @fed_statistics(
// CHECK: graph.batch_norm
func.func @fed_statistics(%x: !graph.tensor<f32[1, 2, 2]>, %s: !graph.tensor<f32[2]>) -> !graph.tensor<f32[1, 2, 2]> {
  %y = graph.batch_norm %x, %s, %s, %s, %s : f32[1, 2, 2]
  func.return %y : !graph.tensor<f32[1, 2, 2]>
}
