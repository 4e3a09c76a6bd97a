// RUN: fusewright-opt %s -p tidy-concats | filecheck %s

// CHECK-LABEL: @nested(
// CHECK: graph.concat %b, %a, %b axis 1
func.func @nested(%a: !graph.tensor<f32[1, 1]>, %b: !graph.tensor<f32[1, 1]>) -> !graph.tensor<f32[1, 3]> {
  %i = graph.concat %a, %b axis 1 : f32[1, 2]
  %y = graph.concat %b, %i axis 1 : f32[1, 3]
  func.return %y : !graph.tensor<f32[1, 3]>
}

// CHECK-LABEL: @empty(
// CHECK-NEXT: return %a
func.func @empty(%a: !graph.tensor<f32[2]>, %e: !graph.tensor<f32[0]>) -> !graph.tensor<f32[2]> {
  %y = graph.concat %e, %a axis 0 : f32[2]
  func.return %y : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @many(
// CHECK-NEXT: graph.concat {{.*}} : f32[32]
// CHECK-NEXT: graph.concat %a, %a axis 0 : f32[2]
// CHECK-NEXT: graph.concat {{.*}} : f32[34]
func.func @many(%a: !graph.tensor<f32[1]>) -> !graph.tensor<f32[34]> {
  %y = graph.concat %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a axis 0 : f32[34]
  func.return %y : !graph.tensor<f32[34]>
}

// CHECK-LABEL: @other_axis(
// CHECK: graph.concat %i, %i
func.func @other_axis(%a: !graph.tensor<f32[1, 1]>, %b: !graph.tensor<f32[1, 1]>) -> !graph.tensor<f32[2, 2]> {
  %i = graph.concat %a, %b axis 1 : f32[1, 2]
  %y = graph.concat %i, %i axis 0 : f32[2, 2]
  func.return %y : !graph.tensor<f32[2, 2]>
}

// CHECK-LABEL: @shared(
// CHECK: graph.concat %b, %i
func.func @shared(%a: !graph.tensor<f32[1, 1]>, %b: !graph.tensor<f32[1, 1]>) -> (!graph.tensor<f32[1, 3]>, !graph.tensor<f32[1, 2]>) {
  %i = graph.concat %a, %b axis 1 : f32[1, 2]
  %y = graph.concat %b, %i axis 1 : f32[1, 3]
  func.return %y, %i : !graph.tensor<f32[1, 3]>, !graph.tensor<f32[1, 2]>
}

// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome declined reason "the inner concatenation is along another axis
// CHECK: graph.remark {{.*}} outcome declined reason "the inner concatenation is also used
