// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},ungroup-filters' | filecheck %s

// CHECK-LABEL: @transposed(
// CHECK: %[[W:.*]] = graph.constant values [1.0, 2.0, 3.0, 4.0] : f32[4, 1, 1]
// CHECK: graph.conv %x, %[[W]]
func.func @transposed(%x: !graph.tensor<f32[1, 2, 3]>) -> !graph.tensor<f32[1, 2, 6]> {
  %w = graph.constant values [1.0, 2.0, 3.0, 4.0] : f32[2, 1, 2]
  %y = graph.conv_transpose %x, %w strides [2] dilations [1] pads [0, 0] groups 2 : f32[1, 2, 6]
  func.return %y : !graph.tensor<f32[1, 2, 6]>
}

// CHECK-LABEL: @integers(
// CHECK: %[[W:.*]] = graph.constant values [1, 2, 0, 0, 0, 0, 3, 4] : i32[2, 4, 1]
// CHECK: graph.conv %x, %[[W]] {{.*}}groups 1
func.func @integers(%x: !graph.tensor<i32[1, 4, 3]>) -> !graph.tensor<i32[1, 2, 3]> {
  %w = graph.constant values [1, 2, 3, 4] : i32[2, 2, 1]
  %y = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 2 : i32[1, 2, 3]
  func.return %y : !graph.tensor<i32[1, 2, 3]>
}

// CHECK-LABEL: @floats(
// CHECK: graph.conv {{.*}}groups 2
func.func @floats(%x: !graph.tensor<f32[1, 4, 3]>, %w: !graph.tensor<f32[2, 2, 1]>) -> !graph.tensor<f32[1, 2, 3]> {
  %y = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 2 : f32[1, 2, 3]
  func.return %y : !graph.tensor<f32[1, 2, 3]>
}

// CHECK-LABEL: @depthwise(
// CHECK: graph.conv {{.*}}groups 2
func.func @depthwise(%x: !graph.tensor<i32[1, 2, 3]>) -> !graph.tensor<i32[1, 2, 3]> {
  %w = graph.constant values [1, 2] : i32[2, 1, 1]
  %y = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 2 : i32[1, 2, 3]
  func.return %y : !graph.tensor<i32[1, 2, 3]>
}

// CHECK-LABEL: @fed_filter(
// CHECK: graph.conv {{.*}}groups 2
func.func @fed_filter(%x: !graph.tensor<i32[1, 4, 3]>, %w: !graph.tensor<i32[2, 2, 1]>) -> !graph.tensor<i32[1, 2, 3]> {
  %y = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 2 : i32[1, 2, 3]
  func.return %y : !graph.tensor<i32[1, 2, 3]>
}

// CHECK-LABEL: @symbolic_window(
// CHECK: graph.conv_transpose
func.func @symbolic_window(%x: !graph.tensor<f32[1, 2, 3]>, %w: !graph.tensor<f32[2, 1, k]>) -> !graph.tensor<f32[1, 2, k + 4]> {
  %y = graph.conv_transpose %x, %w strides [2] dilations [1] pads [0, 0] groups 2 : f32[1, 2, k + 4]
  func.return %y : !graph.tensor<f32[1, 2, k + 4]>
}

// CHECK-LABEL: @many_phases(
// CHECK: graph.conv_transpose
func.func @many_phases(%x: !graph.tensor<f32[1, 2, 2, 2, 2, 2, 2]>, %w: !graph.tensor<f32[2, 1, 3, 3, 3, 3, 3]>) -> !graph.tensor<f32[1, 2, 5, 5, 5, 5, 5]> {
  %y = graph.conv_transpose %x, %w strides [2, 2, 2, 2, 2] dilations [1, 1, 1, 1, 1] pads [0, 0, 0, 0, 0, 0, 0, 0, 0, 0] groups 2 : f32[1, 2, 5, 5, 5, 5, 5]
  func.return %y : !graph.tensor<f32[1, 2, 5, 5, 5, 5, 5]>
}

// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome declined reason "zeros in a dense filter
// CHECK: graph.remark {{.*}} outcome declined reason "the filter is not a constant
// CHECK: graph.remark {{.*}} outcome declined reason "the filter is empty, or only the run knows its shape
// CHECK: graph.remark {{.*}} outcome declined reason "it would take more than 27 plain convolutions
