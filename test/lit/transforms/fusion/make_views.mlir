// RUN: fusewright-opt %s -p convert-graph-to-fusion,make-views | filecheck %s

// CHECK-LABEL: @reshape
// CHECK-NEXT:    fusion.view %x : f32[n * 2, 3] from [0 Reshape "split"]
// CHECK-NEXT:    func.return
func.func @reshape(%x: !graph.tensor<f32[n, 6]>) -> !graph.tensor<f32[n * 2, 3]> {
  %r = graph.reshape %x [n * 2, 3] : f32[n * 2, 3] from [0 Reshape "split"]
  func.return %r : !graph.tensor<f32[n * 2, 3]>
}

// CHECK-LABEL: @only_a_unit_axis_moves
// CHECK-NEXT:    fusion.view %x : f32[2, 3, 1]
func.func @only_a_unit_axis_moves(%x: !graph.tensor<f32[1, 2, 3]>) -> !graph.tensor<f32[2, 3, 1]> {
  %r = graph.transpose %x [1, 2, 0] : f32[2, 3, 1]
  func.return %r : !graph.tensor<f32[2, 3, 1]>
}

// Each of these has the shape of its input, and other values.
// CHECK-LABEL: @not_copies
// CHECK-NOT:     fusion.view
// CHECK:         func.return
func.func @not_copies(%x: !graph.tensor<f32[3, 3]>) -> (!graph.tensor<f32[3, 3]>, !graph.tensor<f32[3, 3]>, !graph.tensor<f32[3, 3]>) {
  %turned = graph.transpose %x [1, 0] : f32[3, 3]
  %reversed = graph.slice %x starts [0, 2] sizes [3, 3] steps [1, -1] : f32[3, 3]
  %negated = graph.neg %x : f32[3, 3]
  func.return %turned, %reversed, %negated : !graph.tensor<f32[3, 3]>, !graph.tensor<f32[3, 3]>, !graph.tensor<f32[3, 3]>
}
