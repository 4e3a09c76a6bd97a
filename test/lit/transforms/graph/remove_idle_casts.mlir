// RUN: fusewright-opt %s -p remove-idle-casts | filecheck %s

// CHECK-LABEL: @same(
// CHECK-NEXT: return %x
func.func @same(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %y = graph.cast %x to f32 : f32[2]
  func.return %y : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @other_sign(
// CHECK-NEXT: graph.cast %x to u8
func.func @other_sign(%x: !graph.tensor<i8[2]>) -> !graph.tensor<u8[2]> {
  %y = graph.cast %x to u8 : u8[2]
  func.return %y : !graph.tensor<u8[2]>
}

// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome declined reason "it converts i8 to u8
