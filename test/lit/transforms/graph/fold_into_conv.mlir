// RUN: fusewright-opt %s -p fold-into-conv | filecheck %s

// CHECK-LABEL: @scale(
// CHECK: %[[W:.*]] = graph.constant values [20.0, 60.0]
// CHECK: graph.conv %x, %[[W]]
// CHECK-NEXT: return
func.func @scale(%x: !graph.tensor<f32[1, 1, 2]>) -> !graph.tensor<f32[1, 2, 2]> {
  %w = graph.constant values [2.0, 3.0] : f32[2, 1, 1]
  %c = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 2, 2]
  %k = graph.constant values [10.0, 20.0] : f32[2, 1]
  %a = graph.mul %k, %c : f32[1, 2, 2]
  func.return %a : !graph.tensor<f32[1, 2, 2]>
}

// CHECK-LABEL: @shift(
// CHECK: %[[B:.*]] = graph.constant values [10.0, 20.0] : f32[2]
// CHECK: graph.conv %x, %w, %[[B]]
// CHECK-NEXT: return
func.func @shift(%x: !graph.tensor<f32[1, 1, 2]>) -> !graph.tensor<f32[1, 2, 2]> {
  %w = graph.constant values [2.0, 3.0] : f32[2, 1, 1]
  %c = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 2, 2]
  %k = graph.constant values [10.0, 20.0] : f32[2, 1]
  %a = graph.add %k, %c : f32[1, 2, 2]
  func.return %a : !graph.tensor<f32[1, 2, 2]>
}

// CHECK-LABEL: @by_column(
// CHECK: graph.mul %k, %c
func.func @by_column(%x: !graph.tensor<f32[1, 1, 2]>) -> !graph.tensor<f32[1, 2, 2]> {
  %w = graph.constant values [2.0, 3.0] : f32[2, 1, 1]
  %c = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 2, 2]
  %k = graph.constant values [10.0, 20.0] : f32[2]
  %a = graph.mul %k, %c : f32[1, 2, 2]
  func.return %a : !graph.tensor<f32[1, 2, 2]>
}

// CHECK-LABEL: @zero_pad(
// CHECK: graph.conv %x, %w {{.*}}pads [1, 2]
func.func @zero_pad(%x: !graph.tensor<f32[1, 1, 2]>) -> !graph.tensor<f32[1, 2, 5]> {
  %v = graph.constant values [0.0] : f32[]
  %p = graph.pad %x, %v before [0, 0, 1] after [0, 0, 2] : f32[1, 1, 5]
  %w = graph.constant values [2.0, 3.0] : f32[2, 1, 1]
  %y = graph.conv %p, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 2, 5]
  func.return %y : !graph.tensor<f32[1, 2, 5]>
}

// CHECK-LABEL: @other_pad(
// CHECK: graph.conv %p
func.func @other_pad(%x: !graph.tensor<f32[1, 1, 2]>) -> !graph.tensor<f32[1, 2, 5]> {
  %v = graph.constant values [1.0] : f32[]
  %p = graph.pad %x, %v before [0, 0, 1] after [0, 0, 2] : f32[1, 1, 5]
  %w = graph.constant values [2.0, 3.0] : f32[2, 1, 1]
  %y = graph.conv %p, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 2, 5]
  func.return %y : !graph.tensor<f32[1, 2, 5]>
}

// CHECK-LABEL: @cutting_pad(
// CHECK: graph.conv %p
func.func @cutting_pad(%x: !graph.tensor<f32[1, 1, 2]>) -> !graph.tensor<f32[1, 2, 3]> {
  %v = graph.constant values [0.0] : f32[]
  %p = graph.pad %x, %v before [0, 0, -1] after [0, 0, 2] : f32[1, 1, 3]
  %w = graph.constant values [2.0, 3.0] : f32[2, 1, 1]
  %y = graph.conv %p, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 2, 3]
  func.return %y : !graph.tensor<f32[1, 2, 3]>
}
