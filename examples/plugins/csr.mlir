// RUN: fusewright-opt %s --load %S/csr.py -p use-csr | filecheck %s

// CHECK-LABEL: @sparse
// CHECK:         graph.constant values [0, 0, 1] : i32[3]
// CHECK:         graph.constant values [2] : i32[1]
// CHECK:         csr.product
func.func @sparse(%x: !graph.tensor<f32[4, n]>) -> !graph.tensor<f32[2, n]> {
  %w = graph.constant values [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 5.0, 0.0] : f32[2, 4]
  %y = graph.matmul %w, %x : f32[2, n]
  func.return %y : !graph.tensor<f32[2, n]>
}

// CHECK-LABEL: @dense
// CHECK:         graph.matmul
// CHECK:         reason "25% of its weights are not zero"
func.func @dense(%x: !graph.tensor<f32[4, n]>) -> !graph.tensor<f32[2, n]> {
  %w = graph.constant values [0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 5.0, 0.0] : f32[2, 4]
  %y = graph.matmul %w, %x : f32[2, n]
  func.return %y : !graph.tensor<f32[2, n]>
}
