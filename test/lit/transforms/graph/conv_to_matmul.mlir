// RUN: fusewright-opt %s -p conv-to-matmul | filecheck %s

// CHECK-LABEL: @whole(
// CHECK: graph.reshape %x [n, 6]
// CHECK: graph.matmul {{.*}} : f32[n, 4]
// CHECK-NOT: graph.conv
func.func @whole(%x: !graph.tensor<f32[n, 2, 3]>, %w: !graph.tensor<f32[4, 2, 3]>) -> !graph.tensor<f32[n, 4, 1]> {
  %y = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[n, 4, 1]
  func.return %y : !graph.tensor<f32[n, 4, 1]>
}

// CHECK-LABEL: @smaller_window(
// CHECK: graph.conv
func.func @smaller_window(%x: !graph.tensor<f32[n, 2, 3]>, %w: !graph.tensor<f32[4, 2, 2]>) -> !graph.tensor<f32[n, 4, 2]> {
  %y = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[n, 4, 2]
  func.return %y : !graph.tensor<f32[n, 4, 2]>
}

// CHECK-LABEL: @padded(
// CHECK: graph.conv
func.func @padded(%x: !graph.tensor<f32[n, 2, 3]>, %w: !graph.tensor<f32[4, 2, 3]>) -> !graph.tensor<f32[n, 4, 3]> {
  %y = graph.conv %x, %w strides [1] dilations [1] pads [1, 1] groups 1 : f32[n, 4, 3]
  func.return %y : !graph.tensor<f32[n, 4, 3]>
}

// CHECK-LABEL: @depthwise(
// CHECK: graph.conv
func.func @depthwise(%x: !graph.tensor<f32[n, 2, 3]>, %w: !graph.tensor<f32[2, 1, 3]>) -> !graph.tensor<f32[n, 2, 1]> {
  %y = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 2 : f32[n, 2, 1]
  func.return %y : !graph.tensor<f32[n, 2, 1]>
}

// CHECK-LABEL: @dilated(
// CHECK: graph.conv
func.func @dilated(%x: !graph.tensor<f32[n, 2, 3]>, %w: !graph.tensor<f32[4, 2, 3]>) -> !graph.tensor<f32[n, 4, 0]> {
  %y = graph.conv %x, %w strides [1] dilations [2] pads [0, 0] groups 1 : f32[n, 4, 0]
  func.return %y : !graph.tensor<f32[n, 4, 0]>
}

// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome declined reason "the input is padded
// CHECK: graph.remark {{.*}} outcome declined reason "each group has one output channel
// CHECK: graph.remark {{.*}} outcome declined reason "the dilated window is larger than the input
