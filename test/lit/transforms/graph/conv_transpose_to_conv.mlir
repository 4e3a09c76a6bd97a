// RUN: fusewright-opt %s -p conv-transpose-to-conv | filecheck %s

// Both phases have two taps, last first, so they share a convolution.
// CHECK-LABEL: @even(
// CHECK: %[[W:.*]] = graph.constant values [3.0, 1.0, 4.0, 2.0] : f32[2, 1, 2]
// CHECK: graph.conv %x, %[[W]] {{.*}}pads [1, 1]
// CHECK-NOT: graph.conv
func.func @even(%x: !graph.tensor<f32[1, 1, 3]>) -> !graph.tensor<f32[1, 1, 8]> {
  %w = graph.constant values [1.0, 2.0, 3.0, 4.0] : f32[1, 1, 4]
  %y = graph.conv_transpose %x, %w strides [2] dilations [1] pads [0, 0] groups 1 : f32[1, 1, 8]
  func.return %y : !graph.tensor<f32[1, 1, 8]>
}

// CHECK-LABEL: @uneven(
// CHECK: graph.conv %x, {{.*}}pads [1, 1]
// CHECK: graph.conv %x, {{.*}}pads [0, 1]
// CHECK: graph.concat
func.func @uneven(%x: !graph.tensor<f32[1, 1, 3]>, %w: !graph.tensor<f32[1, 1, 3]>) -> !graph.tensor<f32[1, 1, 7]> {
  %y = graph.conv_transpose %x, %w strides [2] dilations [1] pads [0, 0] groups 1 : f32[1, 1, 7]
  func.return %y : !graph.tensor<f32[1, 1, 7]>
}

// CHECK-LABEL: @symbolic_window(
// CHECK: graph.conv_transpose
func.func @symbolic_window(%x: !graph.tensor<f32[1, 1, 3]>, %w: !graph.tensor<f32[1, 1, k]>) -> !graph.tensor<f32[1, 1, k + 4]> {
  %y = graph.conv_transpose %x, %w strides [2] dilations [1] pads [0, 0] groups 1 : f32[1, 1, k + 4]
  func.return %y : !graph.tensor<f32[1, 1, k + 4]>
}

// CHECK-LABEL: @many_phases(
// CHECK: graph.conv_transpose
func.func @many_phases(%x: !graph.tensor<f32[1, 1, 2, 2, 2, 2, 2]>, %w: !graph.tensor<f32[1, 1, 3, 3, 3, 3, 3]>) -> !graph.tensor<f32[1, 1, 5, 5, 5, 5, 5]> {
  %y = graph.conv_transpose %x, %w strides [2, 2, 2, 2, 2] dilations [1, 1, 1, 1, 1] pads [0, 0, 0, 0, 0, 0, 0, 0, 0, 0] groups 1 : f32[1, 1, 5, 5, 5, 5, 5]
  func.return %y : !graph.tensor<f32[1, 1, 5, 5, 5, 5, 5]>
}
