// RUN: fusewright-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: expected a tensor of rank 3, found f32[4]
func.func @main(%x: !graph.tensor<f32[4]>) {
  %0 = graph.scan %x add : f32[4]
  func.return
}

// -----

// CHECK: expected one of max, min, found add
func.func @main(%x: !graph.tensor<bool[1, 4, 1]>) {
  %0 = graph.scan %x add : bool[1, 4, 1]
  func.return
}

// -----

// CHECK: expected a count of at most 4, found 5
func.func @main(%x: !graph.tensor<f32[1, 4, 1]>) {
  %0 = graph.sort %x ascending count 5 : i64[1, 5]
  func.return
}

// -----

// CHECK: expected ascending or descending, found upward
func.func @main(%x: !graph.tensor<f32[1, 4, 1]>) {
  %0 = graph.sort %x upward count 4 : i64[1, 4]
  func.return
}

// -----

// CHECK: expected f32[2, 3], found f32[4, 3]
func.func @main(%x: !graph.tensor<f32[4, 3]>, %rows: !graph.tensor<i64[2]>) {
  %0 = graph.scatter %x, %rows, %x : f32[4, 3]
  func.return
}

// -----

// CHECK: expected the result i64[2], found i64[4]
func.func @main(%x: !graph.tensor<bool[4]>) {
  %0 = graph.compact %x count 2 : i64[4]
  func.return
}

// -----

// CHECK: expected f32[n, 4], found f32[n, 5]
func.func @main(%x: !graph.tensor<f32[n, 5]>, %groups: !graph.tensor<i64[n]>, %level: !graph.tensor<f32[]>, %limit: !graph.tensor<i64[]>) {
  %0 = graph.suppress %x, %groups, %level, %limit : bool[n]
  func.return
}

// -----

// CHECK: expected f32[1, 2, 2], found f32[1, 2, 3]
func.func @main(%x: !graph.tensor<f32[1, 2, 3]>) {
  %0 = graph.determinant %x : f32[1]
  func.return
}

// -----

// CHECK: expected a power of two of samples, found 12
func.func @main(%x: !graph.tensor<f32[1, 2, 12, 1]>) {
  %0 = graph.fft %x : f32[1, 2, 12, 1]
  func.return
}
