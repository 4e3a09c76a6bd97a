// RUN: fusewright-opt %s --split-input-file -p constants-to-attributes | filecheck %s

// Each list becomes the attributes that it stands for, and counts once for its op.
// CHECK-LABEL: @lists(
// CHECK-NEXT:    graph.reshape %x [n, 12]
// CHECK-NEXT:    graph.reshape %x [n, 3, 4, 1]
// CHECK-NEXT:    graph.reshape %{{.*}} [n, 3, 4]
// CHECK-NEXT:    graph.reduce %{{.*}} add axes [2]
// CHECK-NEXT:    graph.broadcast %{{.*}} [n, 3, 2]
// CHECK-NEXT:    graph.pad %{{.*}}, %v before [0, 0, 1] after [0, 0, 2]
// CHECK-NEXT:    graph.slice %{{.*}} starts [0, 0, 4] sizes [n, 3, 1] steps [1, 1, 1]
// CHECK-NEXT:    return
// CHECK-COUNT-7: graph.remark "ConstToAttrPass" outcome applied
// CHECK-NOT:     graph.remark
func.func @lists(%x: !graph.tensor<f32[n, 3, 4]>, %v: !graph.tensor<f32[]>) -> (!graph.tensor<f32[n, 12]>, !graph.tensor<f32[n, 3, 1]>) {
  %sizes = graph.constant values [0, -1] : i64[2]
  %last = graph.constant values [-1] : i64[1]
  %wide = graph.constant values [1, 2] : i64[2]
  %end = graph.constant values [99] : i32[1]
  %a = graph.reshape %x, %sizes : f32[n, 12]
  %b = graph.reshape %x, %last holds new_axes : f32[n, 3, 4, 1]
  %c = graph.reshape %b, %last holds dropped_axes : f32[n, 3, 4]
  %d = graph.reduce %c, %last add : f32[n, 3, 1]
  %e = graph.broadcast %d, %wide : f32[n, 3, 2]
  %f = graph.pad %e, %v, %wide, %last : f32[n, 3, 5]
  %g = graph.slice %f, %last, %end, %last : f32[n, 3, 1]
  func.return %a, %g : !graph.tensor<f32[n, 12]>, !graph.tensor<f32[n, 3, 1]>
}

// -----

// CHECK-LABEL: @bounds(
// CHECK-NEXT:    graph.clamp %x low [0.0] high [6.0]
// CHECK-NEXT:    return
// CHECK-COUNT-2: outcome applied
func.func @bounds(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %c = graph.constant values [0.0] : f32[]
  %y = graph.max %x, %c : f32[2]
  %d = graph.constant values [6.0] : f32[]
  %z = graph.min %d, %y : f32[2]
  func.return %z : !graph.tensor<f32[2]>
}

// -----

// CHECK-LABEL: @bound_for_each_element(
// CHECK:         graph.max
// CHECK-NOT:     graph.remark
func.func @bound_for_each_element(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %c = graph.constant values [0.0, 1.0] : f32[2]
  %y = graph.max %x, %c : f32[2]
  func.return %y : !graph.tensor<f32[2]>
}

// -----

// CHECK-LABEL: @fed(
// CHECK-NEXT:    graph.bind %s
// CHECK:         outcome declined reason "only the run knows the operand's values"
func.func @fed(%s: !graph.tensor<i64[1]>) -> !graph.tensor<i64[1]> {
  graph.bind %s to [n]
  func.return %s : !graph.tensor<i64[1]>
}

// -----

// In stored IR, an expectation that is met goes. No attribute comes of it, so it is not counted.
// CHECK-LABEL: @stored(
// CHECK-NEXT:    graph.expect %fed equals [3]
// CHECK-NEXT:    return
// CHECK-NOT:     graph.remark
func.func @stored(%fed: !graph.tensor<i64[1]>) -> !graph.tensor<i64[1]> {
  %s = graph.constant values [1, -1] : i64[2]
  graph.expect %s equals [1, -1]
  graph.expect %fed equals [3]
  func.return %fed : !graph.tensor<i64[1]>
}
