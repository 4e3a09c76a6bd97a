// RUN: fusewright-opt %s | fusewright-opt -p fold-constants | filecheck %s
// Both ops print and parse back, and fold by their definitions.

// CHECK-LABEL: @windows
// CHECK-NEXT:    graph.constant values [0, 1, 2, 3] : i32[2, 2]
func.func @windows() -> !graph.tensor<i32[2, 2]> {
  %x = graph.constant values [1, 2, 3] : i32[3]
  %y = graph.reindex %x [o0 < 2, o1 < 2] at [o0 * 2 + o1 - 1] where [1 <= o0 * 2 + o1] : i32[2, 2]
  func.return %y : !graph.tensor<i32[2, 2]>
}

// CHECK-LABEL: @bits
// CHECK-NEXT:    graph.constant values [1065353216] : i32[1]
func.func @bits() -> !graph.tensor<i32[1]> {
  %x = graph.constant values [1.0] : f32[1]
  %y = graph.bitcast %x to i32 : i32[1]
  func.return %y : !graph.tensor<i32[1]>
}
