// RUN: fusewright-opt %s -p fold-conv-norm | filecheck %s

// k = [4, 9] / sqrt([4, 9]) = [2, 3].
// CHECK-LABEL: @folds(
// CHECK: %[[B:.*]] = graph.constant values [-1.0, -4.0]
// CHECK: %[[W:.*]] = graph.constant values [4.0, 9.0] : f32[2, 1, 1]
// CHECK: graph.conv %x, %[[W]], %[[B]]
// CHECK-NEXT: return
func.func @folds(%x: !graph.tensor<f32[1, 1, 2]>) -> !graph.tensor<f32[1, 2, 2]> {
  %w = graph.constant values [2.0, 3.0] : f32[2, 1, 1]
  %c = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 2, 2]
  %s = graph.constant values [4.0, 9.0] : f32[2]
  %m = graph.constant values [1.0, 2.0] : f32[2]
  %y = graph.batch_norm %c, %s, %m, %m, %s : f32[1, 2, 2]
  func.return %y : !graph.tensor<f32[1, 2, 2]>
}

// CHECK-LABEL: @result_is_shared(
// CHECK: graph.batch_norm %c
func.func @result_is_shared(%x: !graph.tensor<f32[1, 1, 2]>) -> (!graph.tensor<f32[1, 2, 2]>, !graph.tensor<f32[1, 2, 2]>) {
  %w = graph.constant values [2.0, 3.0] : f32[2, 1, 1]
  %c = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 2, 2]
  %s = graph.constant values [4.0, 9.0] : f32[2]
  %m = graph.constant values [1.0, 2.0] : f32[2]
  %y = graph.batch_norm %c, %s, %m, %m, %s : f32[1, 2, 2]
  func.return %y, %c : !graph.tensor<f32[1, 2, 2]>, !graph.tensor<f32[1, 2, 2]>
}

// CHECK-LABEL: @fed_filter(
// CHECK: graph.batch_norm %c
func.func @fed_filter(%x: !graph.tensor<f32[1, 1, 2]>, %w: !graph.tensor<f32[2, 1, 1]>) -> !graph.tensor<f32[1, 2, 2]> {
  %c = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 2, 2]
  %s = graph.constant values [4.0, 9.0] : f32[2]
  %m = graph.constant values [1.0, 2.0] : f32[2]
  %y = graph.batch_norm %c, %s, %m, %m, %s : f32[1, 2, 2]
  func.return %y : !graph.tensor<f32[1, 2, 2]>
}

// CHECK-LABEL: @zero_variance(
// CHECK: graph.batch_norm %c
func.func @zero_variance(%x: !graph.tensor<f32[1, 1, 2]>) -> !graph.tensor<f32[1, 2, 2]> {
  %w = graph.constant values [2.0, 3.0] : f32[2, 1, 1]
  %c = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 2, 2]
  %s = graph.constant values [0.0, 9.0] : f32[2]
  %m = graph.constant values [1.0, 2.0] : f32[2]
  %y = graph.batch_norm %c, %s, %m, %m, %s : f32[1, 2, 2]
  func.return %y : !graph.tensor<f32[1, 2, 2]>
}

// CHECK-LABEL: @fed_statistics(
// CHECK: graph.batch_norm %c
func.func @fed_statistics(%x: !graph.tensor<f32[1, 1, 2]>, %s: !graph.tensor<f32[2]>) -> !graph.tensor<f32[1, 2, 2]> {
  %w = graph.constant values [2.0, 3.0] : f32[2, 1, 1]
  %c = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 2, 2]
  %y = graph.batch_norm %c, %s, %s, %s, %s : f32[1, 2, 2]
  func.return %y : !graph.tensor<f32[1, 2, 2]>
}

// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome declined reason "the convolution's own result is also used
// CHECK: graph.remark {{.*}} outcome declined reason "the filter or the bias is not a constant
// CHECK: graph.remark {{.*}} outcome declined reason "a variance plus epsilon is zero
// CHECK: graph.remark {{.*}} outcome declined reason "the statistics are not constants
