// RUN: fusewright-opt %s -p 'quantize-weights,merge-products' | filecheck %s

// Readers never make a transpose that moves no axis, but IR text may have one. The passes that
// look through a transpose of weights must not take it to swap their rows and columns.
// CHECK-LABEL: @floats(
// CHECK-NOT: graph.dequantize
// CHECK: graph.matmul %x, %same
func.func @floats(%x: !graph.tensor<f32[3, 128]>) -> !graph.tensor<f32[3, 256]> {
  %w = graph.constant weight "w" : f32[128, 256]
  %same = graph.transpose %w [0, 1] : f32[128, 256]
  %y = graph.matmul %x, %same : f32[3, 256]
  func.return %y : !graph.tensor<f32[3, 256]>
}

// CHECK-LABEL: @packed(
// CHECK-COUNT-2: graph.matmul %x
// CHECK-NOT: graph.remark
func.func @packed(%x: !graph.tensor<f32[3, 8]>) -> (!graph.tensor<f32[3, 32]>, !graph.tensor<f32[3, 64]>) {
  %a_words = graph.constant weight "a" : i32[8, 1, 4, 1]
  %b_words = graph.constant weight "b" : i32[8, 1, 8, 1]
  %scales = graph.constant values [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0] : f32[8, 1, 1]
  %a = graph.dequantize %a_words, %scales rows 8 bits 4 : f32[8, 32]
  %b = graph.dequantize %b_words, %scales rows 8 bits 4 : f32[8, 64]
  %same_a = graph.transpose %a [0, 1] : f32[8, 32]
  %same_b = graph.transpose %b [0, 1] : f32[8, 64]
  %p = graph.matmul %x, %same_a : f32[3, 32]
  %q = graph.matmul %x, %same_b : f32[3, 64]
  func.return %p, %q : !graph.tensor<f32[3, 32]>, !graph.tensor<f32[3, 64]>
}
