// RUN: fusewright-opt %s -p group-filters | filecheck %s

// CHECK-LABEL: @wide(
// CHECK: values [0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15] : i32[2, 1, 2, 4]
// CHECK-NEXT: graph.transpose {{.*}} [0, 3, 2, 1]
func.func @wide(%x: !graph.tensor<i32[1, 4, 3]>) -> !graph.tensor<i32[1, 8, 3]> {
  %w = graph.constant values [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] : i32[8, 2, 1]
  %y = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 2 : i32[1, 8, 3]
  func.return %y : !graph.tensor<i32[1, 8, 3]>
}

// CHECK-LABEL: @depthwise(
// CHECK: values [0, 3, 1, 4, 2, 5] : i32[3, 1, 2, 1]
func.func @depthwise(%x: !graph.tensor<i32[1, 2, 3]>) -> !graph.tensor<i32[1, 2, 1]> {
  %w = graph.constant values [0, 1, 2, 3, 4, 5] : i32[2, 1, 3]
  %y = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 2 : i32[1, 2, 1]
  func.return %y : !graph.tensor<i32[1, 2, 1]>
}

// CHECK-LABEL: @fed(
// CHECK: graph.conv %x, %w
func.func @fed(%x: !graph.tensor<f32[1, 4, 3]>, %w: !graph.tensor<f32[2, 2, 1]>) -> !graph.tensor<f32[1, 2, 3]> {
  %y = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 2 : f32[1, 2, 3]
  func.return %y : !graph.tensor<f32[1, 2, 3]>
}

// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome declined reason "the filter is not a constant
