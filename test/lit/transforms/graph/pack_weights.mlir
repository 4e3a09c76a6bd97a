// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="aarch64"},pack-weights' | filecheck %s

// Equal words are kept once, and only scales that halves hold become halves.
// CHECK-LABEL: @shared(
// CHECK-DAG: %[[S:.*]] = graph.constant values [0.5, 2.0, 0.0, {{.*}} : f16[1, 1, 8]
// CHECK-DAG: %[[T:.*]] = graph.constant values [0.1, 2.0, 0.0, {{.*}} : f32[1, 1, 8]
// CHECK-DAG: %[[W:.*]] = graph.constant values [1, 2, 0, {{.*}} : i32[1, 1, 1, 8]
// CHECK: graph.dequantize %[[W]], %[[S]]
// CHECK-NEXT: graph.dequantize %[[W]], %[[T]]
func.func @shared() -> (!graph.tensor<f32[2, 8]>, !graph.tensor<f32[2, 8]>) {
  %words = graph.constant values [1, 2] : i32[2, 1, 1, 1]
  %again = graph.constant values [1, 2] : i32[2, 1, 1, 1]
  %s0 = graph.constant values [0.5, 2.0] : f32[2, 1, 1]
  %w0 = graph.dequantize %words, %s0 rows 2 bits 4 : f32[2, 8]
  %s1 = graph.constant values [0.1, 2.0] : f32[2, 1, 1]
  %w1 = graph.dequantize %again, %s1 rows 2 bits 4 : f32[2, 8]
  func.return %w0, %w1 : !graph.tensor<f32[2, 8]>, !graph.tensor<f32[2, 8]>
}

// -----

// CHECK-LABEL: @halves(
// CHECK: graph.cast %x to f32
// CHECK: graph.matmul {{.*}} : f32[3, 8]
// CHECK-NEXT: graph.cast {{.*}} to f16
func.func @halves(%x: !graph.tensor<f16[3, 2]>) -> (!graph.tensor<f16[3, 8]>) {
  %words = graph.constant values [1, 2] : i32[2, 1, 1, 1]
  %s0 = graph.constant values [0.5, 2.0] : f32[2, 1, 1]
  %w0 = graph.dequantize %words, %s0 rows 2 bits 4 : f32[2, 8]
  %h = graph.cast %w0 to f16 : f16[2, 8]
  %y = graph.matmul %x, %h : f16[3, 8]
  func.return %y : !graph.tensor<f16[3, 8]>
}

// -----

// CHECK-LABEL: @words_are_an_input(
// CHECK: graph.dequantize %words, %s0
// CHECK-NOT: graph.remark
func.func @words_are_an_input(%words: !graph.tensor<i32[2, 1, 1, 1]>) -> (!graph.tensor<f32[2, 8]>) {
  %s0 = graph.constant values [0.5, 2.0] : f32[2, 1, 1]
  %w0 = graph.dequantize %words, %s0 rows 2 bits 4 : f32[2, 8]
  func.return %w0 : !graph.tensor<f32[2, 8]>
}
