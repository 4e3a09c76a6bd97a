// RUN: fusewright-opt %s -p separate-pools | filecheck %s

// CHECK-LABEL: @wide(
// CHECK-NEXT: graph.pool %x max window [9, 1] strides [2, 1] dilations [1, 1] pads [4, 0, 3, 0] : f32[1, 2, 10, 20]
// CHECK-NEXT: graph.pool %{{.*}} max window [1, 7] strides [1, 1] dilations [1, 2] pads [0, 1, 0, 2] : f32[1, 2, 10, 11]
func.func @wide(%x: !graph.tensor<f32[1, 2, 20, 20]>) -> !graph.tensor<f32[1, 2, 10, 11]> {
  %y = graph.pool %x max window [9, 7] strides [2, 1] dilations [1, 2] pads [4, 1, 3, 2] : f32[1, 2, 10, 11]
  func.return %y : !graph.tensor<f32[1, 2, 10, 11]>
}

// CHECK-LABEL: @small(
// CHECK-NEXT: window [3, 3]
func.func @small(%x: !graph.tensor<f32[1, 2, 20, 20]>) -> !graph.tensor<f32[1, 2, 18, 18]> {
  %y = graph.pool %x add window [3, 3] strides [1, 1] dilations [1, 1] pads [0, 0, 0, 0] : f32[1, 2, 18, 18]
  func.return %y : !graph.tensor<f32[1, 2, 18, 18]>
}

// CHECK-LABEL: @apart(
// CHECK-NEXT: window [5, 5]
func.func @apart(%x: !graph.tensor<f32[1, 2, 20, 20]>) -> !graph.tensor<f32[1, 2, 4, 4]> {
  %y = graph.pool %x add window [5, 5] strides [5, 5] dilations [1, 1] pads [0, 0, 0, 0] : f32[1, 2, 4, 4]
  func.return %y : !graph.tensor<f32[1, 2, 4, 4]>
}

// The sums of one axis would be rounded to halves.
// CHECK-LABEL: @halves(
// CHECK-NEXT: window [9, 9]
func.func @halves(%x: !graph.tensor<f16[1, 2, 20, 20]>) -> !graph.tensor<f16[1, 2, 12, 12]> {
  %y = graph.pool %x add window [9, 9] strides [1, 1] dilations [1, 1] pads [0, 0, 0, 0] : f16[1, 2, 12, 12]
  func.return %y : !graph.tensor<f16[1, 2, 12, 12]>
}
