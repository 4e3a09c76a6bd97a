// RUN: fusewright-opt %s -p fold-conv-add-norm | filecheck %s

// CHECK-LABEL: @folds(
// CHECK: %[[B:.*]] = graph.constant values [19.0, 56.0]
// CHECK: graph.conv %x, %{{.*}}, %[[B]]
// CHECK-NEXT: return
func.func @folds(%x: !graph.tensor<f32[1, 1, 2]>) -> !graph.tensor<f32[1, 2, 2]> {
  %w = graph.constant values [2.0, 3.0] : f32[2, 1, 1]
  %c = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 2, 2]
  %k = graph.constant values [10.0, 20.0] : f32[2, 1]
  %a = graph.add %k, %c : f32[1, 2, 2]
  %s = graph.constant values [4.0, 9.0] : f32[2]
  %m = graph.constant values [1.0, 2.0] : f32[2]
  %y = graph.batch_norm %a, %s, %m, %m, %s : f32[1, 2, 2]
  func.return %y : !graph.tensor<f32[1, 2, 2]>
}

// There are as many columns as channels.
// CHECK-LABEL: @by_column(
// CHECK: graph.batch_norm %a
func.func @by_column(%x: !graph.tensor<f32[1, 1, 2]>) -> !graph.tensor<f32[1, 2, 2]> {
  %w = graph.constant values [2.0, 3.0] : f32[2, 1, 1]
  %c = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 2, 2]
  %k = graph.constant values [10.0, 20.0] : f32[2]
  %a = graph.add %k, %c : f32[1, 2, 2]
  %s = graph.constant values [4.0, 9.0] : f32[2]
  %m = graph.constant values [1.0, 2.0] : f32[2]
  %y = graph.batch_norm %a, %s, %m, %m, %s : f32[1, 2, 2]
  func.return %y : !graph.tensor<f32[1, 2, 2]>
}

// CHECK-LABEL: @sum_is_shared(
// CHECK: graph.batch_norm %a
func.func @sum_is_shared(%x: !graph.tensor<f32[1, 1, 2]>) -> (!graph.tensor<f32[1, 2, 2]>, !graph.tensor<f32[1, 2, 2]>) {
  %w = graph.constant values [2.0, 3.0] : f32[2, 1, 1]
  %c = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 2, 2]
  %k = graph.constant values [10.0, 20.0] : f32[2, 1]
  %a = graph.add %k, %c : f32[1, 2, 2]
  %s = graph.constant values [4.0, 9.0] : f32[2]
  %m = graph.constant values [1.0, 2.0] : f32[2]
  %y = graph.batch_norm %a, %s, %m, %m, %s : f32[1, 2, 2]
  func.return %y, %a : !graph.tensor<f32[1, 2, 2]>, !graph.tensor<f32[1, 2, 2]>
}

// CHECK-LABEL: @fed_offset(
// CHECK: graph.batch_norm %a
func.func @fed_offset(%x: !graph.tensor<f32[1, 1, 2]>, %k: !graph.tensor<f32[2, 1]>) -> !graph.tensor<f32[1, 2, 2]> {
  %w = graph.constant values [2.0, 3.0] : f32[2, 1, 1]
  %c = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 2, 2]
  %a = graph.add %c, %k : f32[1, 2, 2]
  %s = graph.constant values [4.0, 9.0] : f32[2]
  %y = graph.batch_norm %a, %s, %s, %s, %s : f32[1, 2, 2]
  func.return %y : !graph.tensor<f32[1, 2, 2]>
}

// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome declined reason "the added constant f32[2] is not one value for each channel
// CHECK: graph.remark {{.*}} outcome declined reason "the sum is also used
// CHECK: graph.remark {{.*}} outcome declined reason "what is added to the convolution is not a constant
