// RUN: fusewright-opt %s -p compress-weights | filecheck %s

// CHECK-LABEL: @signed(
// CHECK: %[[W:.*]] = graph.constant {{.*}} : i8[1, 2]
// CHECK-NEXT: graph.cast %[[W]] to f32
func.func @signed(%x: !graph.tensor<f32[3, 1]>) -> !graph.tensor<f32[3, 2]> {
  %w = graph.constant values [-128.0, 127.0] : f32[1, 2]
  %y = graph.matmul %x, %w : f32[3, 2]
  func.return %y : !graph.tensor<f32[3, 2]>
}

// CHECK-LABEL: @unsigned(
// CHECK: %[[W:.*]] = graph.constant {{.*}} : u8[1, 2]
// CHECK-NEXT: graph.cast %[[W]] to f32
func.func @unsigned(%x: !graph.tensor<f32[3, 1]>) -> !graph.tensor<f32[3, 2]> {
  %w = graph.constant values [0.0, 255.0] : f32[1, 2]
  %y = graph.matmul %x, %w : f32[3, 2]
  func.return %y : !graph.tensor<f32[3, 2]>
}

// An integer has no negative zero.
// CHECK-LABEL: @halves(
// CHECK: %[[W:.*]] = graph.constant {{.*}} : f16[1, 2]
// CHECK-NEXT: graph.cast %[[W]] to f32
func.func @halves(%x: !graph.tensor<f32[3, 1]>) -> !graph.tensor<f32[3, 2]> {
  %w = graph.constant values [-0.0, 1.0] : f32[1, 2]
  %y = graph.matmul %x, %w : f32[3, 2]
  func.return %y : !graph.tensor<f32[3, 2]>
}

// CHECK-LABEL: @large(
// CHECK: %[[W:.*]] = graph.constant {{.*}} : bf16[1, 2]
// CHECK-NEXT: graph.cast %[[W]] to f32
func.func @large(%x: !graph.tensor<f32[3, 1]>) -> !graph.tensor<f32[3, 2]> {
  %w = graph.constant values [131072.0, 0.5] : f32[1, 2]
  %y = graph.matmul %x, %w : f32[3, 2]
  func.return %y : !graph.tensor<f32[3, 2]>
}

// CHECK-LABEL: @lossy(
// CHECK-NOT: graph.cast
func.func @lossy(%x: !graph.tensor<f32[3, 1]>) -> !graph.tensor<f32[3, 2]> {
  %w = graph.constant values [0.1, 1.0] : f32[1, 2]
  %y = graph.matmul %x, %w : f32[3, 2]
  func.return %y : !graph.tensor<f32[3, 2]>
}

// CHECK-LABEL: @depthwise(
// CHECK-NOT: graph.cast
func.func @depthwise(%x: !graph.tensor<f32[1, 2, 2]>) -> !graph.tensor<f32[1, 2, 2]> {
  %w = graph.constant values [2.0, 3.0] : f32[2, 1, 1]
  %y = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 2 : f32[1, 2, 2]
  func.return %y : !graph.tensor<f32[1, 2, 2]>
}

// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome declined reason "no narrower type
// CHECK: graph.remark {{.*}} outcome declined reason "there are too few output channels
