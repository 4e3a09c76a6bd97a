// RUN: fusewright-opt %s -p group-split-convs | filecheck %s

// CHECK-LABEL: @agree(
// CHECK: %[[W:.*]] = graph.concat %v, %w axis 0
// CHECK-NEXT: graph.conv %x, %[[W]] {{.*}}groups 2
// CHECK-NEXT: return
func.func @agree(%x: !graph.tensor<f32[1, 4, 3]>, %v: !graph.tensor<f32[3, 2, 1]>, %w: !graph.tensor<f32[3, 2, 1]>) -> !graph.tensor<f32[1, 6, 3]> {
  %a = graph.slice %x starts [0, 0, 0] sizes [1, 2, 3] steps [1, 1, 1] : f32[1, 2, 3]
  %b = graph.slice %x starts [0, 2, 0] sizes [1, 2, 3] steps [1, 1, 1] : f32[1, 2, 3]
  %p = graph.conv %a, %v strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 3, 3]
  %q = graph.conv %b, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 3, 3]
  %y = graph.concat %p, %q axis 1 : f32[1, 6, 3]
  func.return %y : !graph.tensor<f32[1, 6, 3]>
}

// CHECK-LABEL: @differ(
// CHECK: graph.concat %p, %q
func.func @differ(%x: !graph.tensor<f32[1, 4, 3]>, %v: !graph.tensor<f32[3, 2, 1]>, %w: !graph.tensor<f32[2, 2, 1]>) -> !graph.tensor<f32[1, 5, 3]> {
  %a = graph.slice %x starts [0, 0, 0] sizes [1, 2, 3] steps [1, 1, 1] : f32[1, 2, 3]
  %b = graph.slice %x starts [0, 2, 0] sizes [1, 2, 3] steps [1, 1, 1] : f32[1, 2, 3]
  %p = graph.conv %a, %v strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 3, 3]
  %q = graph.conv %b, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 2, 3]
  %y = graph.concat %p, %q axis 1 : f32[1, 5, 3]
  func.return %y : !graph.tensor<f32[1, 5, 3]>
}

// CHECK-LABEL: @swapped(
// CHECK: graph.concat %q, %p
func.func @swapped(%x: !graph.tensor<f32[1, 4, 3]>, %v: !graph.tensor<f32[3, 2, 1]>, %w: !graph.tensor<f32[3, 2, 1]>) -> !graph.tensor<f32[1, 6, 3]> {
  %a = graph.slice %x starts [0, 0, 0] sizes [1, 2, 3] steps [1, 1, 1] : f32[1, 2, 3]
  %b = graph.slice %x starts [0, 2, 0] sizes [1, 2, 3] steps [1, 1, 1] : f32[1, 2, 3]
  %p = graph.conv %a, %v strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 3, 3]
  %q = graph.conv %b, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 3, 3]
  %y = graph.concat %q, %p axis 1 : f32[1, 6, 3]
  func.return %y : !graph.tensor<f32[1, 6, 3]>
}

// CHECK-LABEL: @shared(
// CHECK: graph.concat %p, %q
func.func @shared(%x: !graph.tensor<f32[1, 4, 3]>, %v: !graph.tensor<f32[3, 2, 1]>, %w: !graph.tensor<f32[3, 2, 1]>) -> (!graph.tensor<f32[1, 6, 3]>, !graph.tensor<f32[1, 3, 3]>) {
  %a = graph.slice %x starts [0, 0, 0] sizes [1, 2, 3] steps [1, 1, 1] : f32[1, 2, 3]
  %b = graph.slice %x starts [0, 2, 0] sizes [1, 2, 3] steps [1, 1, 1] : f32[1, 2, 3]
  %p = graph.conv %a, %v strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 3, 3]
  %q = graph.conv %b, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 3, 3]
  %y = graph.concat %p, %q axis 1 : f32[1, 6, 3]
  func.return %y, %p : !graph.tensor<f32[1, 6, 3]>, !graph.tensor<f32[1, 3, 3]>
}

// CHECK-LABEL: @other_axis(
// CHECK: graph.concat %p, %q
func.func @other_axis(%x: !graph.tensor<f32[1, 4, 3]>, %w: !graph.tensor<f32[3, 2, 1]>) -> !graph.tensor<f32[1, 3, 6]> {
  %a = graph.slice %x starts [0, 0, 0] sizes [1, 2, 3] steps [1, 1, 1] : f32[1, 2, 3]
  %b = graph.slice %x starts [0, 2, 0] sizes [1, 2, 3] steps [1, 1, 1] : f32[1, 2, 3]
  %p = graph.conv %a, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 3, 3]
  %q = graph.conv %b, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 3, 3]
  %y = graph.concat %p, %q axis 2 : f32[1, 3, 6]
  func.return %y : !graph.tensor<f32[1, 3, 6]>
}

// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome declined reason "the results are not joined in the order
// CHECK: graph.remark {{.*}} outcome declined reason "a convolution's own result
// CHECK: graph.remark {{.*}} outcome declined reason "the results are not joined along their channels
