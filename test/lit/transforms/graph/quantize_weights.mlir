// RUN: fusewright-opt %s --split-input-file -p 'fold-constants,quantize-weights{precision="int4"}' | filecheck %s

// CHECK-LABEL: @large(
// CHECK: %[[W:.*]] = graph.dequantize {{.*}} rows 128 bits 4 rounds i8 : f32[128, 128]
// CHECK: %[[T:.*]] = graph.transpose %[[W]] [1, 0]
// CHECK: graph.matmul %x, %[[T]]
func.func @large(%x: !graph.tensor<f32[3, 128]>) -> (!graph.tensor<f32[3, 128]>) {
  %v = graph.constant values [0.5] : f32[]
  %r = graph.broadcast %v [128, 32] : f32[128, 32]
  %h = graph.concat %r, %r axis 1 : f32[128, 64]
  %w = graph.concat %h, %h axis 1 : f32[128, 128]
  %y = graph.matmul %x, %w : f32[3, 128]
  func.return %y : !graph.tensor<f32[3, 128]>
}

// -----

// CHECK-LABEL: @small(
// CHECK-NOT: graph.dequantize
// CHECK: declined reason "its weights are small"
func.func @small(%x: !graph.tensor<f32[3, 128]>) -> (!graph.tensor<f32[3, 64]>) {
  %v = graph.constant values [0.5] : f32[]
  %r = graph.broadcast %v [128, 32] : f32[128, 32]
  %h = graph.concat %r, %r axis 1 : f32[128, 64]
  %w = graph.concat %h axis 1 : f32[128, 64]
  %y = graph.matmul %x, %w : f32[3, 64]
  func.return %y : !graph.tensor<f32[3, 64]>
}

// -----

// CHECK-LABEL: @infinite(
// CHECK-NOT: graph.dequantize
// CHECK: declined reason "a weight is not finite"
func.func @infinite(%x: !graph.tensor<f32[3, 128]>) -> (!graph.tensor<f32[3, 128]>) {
  %v = graph.constant values [inf] : f32[]
  %r = graph.broadcast %v [128, 32] : f32[128, 32]
  %h = graph.concat %r, %r axis 1 : f32[128, 64]
  %w = graph.concat %h, %h axis 1 : f32[128, 128]
  %y = graph.matmul %x, %w : f32[3, 128]
  func.return %y : !graph.tensor<f32[3, 128]>
}

// -----

// CHECK-LABEL: @batch(
// CHECK-NOT: graph.dequantize
// CHECK: declined reason "its weights are a batch of matrices"
func.func @batch(%x: !graph.tensor<f32[2, 1, 2]>) -> (!graph.tensor<f32[2, 1, 1]>) {
  %w = graph.constant values [1.0, 2.0, 3.0, 4.0] : f32[2, 2, 1]
  %y = graph.matmul %x, %w : f32[2, 1, 1]
  func.return %y : !graph.tensor<f32[2, 1, 1]>
}
