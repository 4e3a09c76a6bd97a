// RUN: fusewright-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: expected four fixed axes of i32
func.func @f(%w: !graph.tensor<i32[2, 1, 1]>, %s: !graph.tensor<f32[2, 1, 1]>) {
  %y = graph.dequantize %w, %s rows 2 bits 4 : f32[2, 8]
  func.return
}

// -----

// CHECK: expected floats of [2, 1, 1]
func.func @f(%w: !graph.tensor<i32[2, 1, 1, 1]>, %s: !graph.tensor<f32[2, 2, 1]>) {
  %y = graph.dequantize %w, %s rows 2 bits 4 : f32[2, 8]
  func.return
}

// -----

// CHECK: expected rows that need 2 panels of 1, found 3
func.func @f(%w: !graph.tensor<i32[2, 1, 1, 1]>, %s: !graph.tensor<f32[2, 1, 1]>) {
  %y = graph.dequantize %w, %s rows 3 bits 4 : f32[3, 8]
  func.return
}

// -----

// CHECK: expected equal sizes off axis 0
func.func @f(%past: !graph.tensor<f32[4, 8]>, %new: !graph.tensor<f32[1, 7]>, %start: !graph.tensor<i64[1]>) {
  %y = graph.append %past, %new, %start axis 0 size 5 : f32[5, 7]
  func.return
}

// -----

// CHECK: expected one start, or one for each row of the batch
func.func @f(%past: !graph.tensor<f32[4, 8]>, %new: !graph.tensor<f32[1, 8]>, %start: !graph.tensor<i64[2]>) {
  %y = graph.append %past, %new, %start axis 0 size 5 : f32[5, 8]
  func.return
}

// -----

// CHECK: expected a state of its function
func.func @f(%past: !graph.tensor<f32[5, 1, 8]>, %new: !graph.tensor<f32[1, 8]>, %start: !graph.tensor<i64[1]>) {
  %y = graph.overwrite %past, %new, %start size 5 layout f32 axis 0 chunk 1 columns 0 width 0 : f32[5, 1, 8]
  func.return
}
