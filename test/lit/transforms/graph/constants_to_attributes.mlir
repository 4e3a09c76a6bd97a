// RUN: fusewright-opt %s -p constants-to-attributes | filecheck %s

// CHECK-LABEL: @shape(
// CHECK-NEXT: graph.reshape %x [1, 2]
func.func @shape(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[1, 2]> {
  %s = graph.constant values [1, -1] : i64[2]
  graph.expect %s equals [1, -1]
  %y = graph.reshape %x [1, 2] : f32[1, 2]
  func.return %y : !graph.tensor<f32[1, 2]>
}

// CHECK-LABEL: @bounds(
// CHECK: graph.clamp %x low [0.0] high [6.0]
// CHECK-NEXT: return
func.func @bounds(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %c = graph.constant values [0.0] : f32[]
  %y = graph.max %x, %c : f32[2]
  %d = graph.constant values [6.0] : f32[]
  %z = graph.min %d, %y : f32[2]
  func.return %z : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @bound_for_each_element(
// CHECK: graph.max
func.func @bound_for_each_element(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %c = graph.constant values [0.0, 1.0] : f32[2]
  %y = graph.max %x, %c : f32[2]
  func.return %y : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @fed(
// CHECK: graph.bind
// CHECK: graph.expect
func.func @fed(%s: !graph.tensor<i64[1]>) -> !graph.tensor<i64[1]> {
  graph.bind %s to [n]
  graph.expect %s equals [3]
  func.return %s : !graph.tensor<i64[1]>
}

// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome declined reason "only the run knows
// CHECK: graph.remark {{.*}} outcome declined reason "the operand is not a constant
