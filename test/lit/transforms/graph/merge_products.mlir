// RUN: fusewright-opt %s --split-input-file -p 'fold-constants,merge-products' | filecheck %s

// CHECK-LABEL: @widths_differ(
// CHECK: %[[ALL:.*]] = graph.matmul %x, {{.*}} : f32[3, 96]
// CHECK-NEXT: graph.slice %[[ALL]] starts [0, 0] sizes [3, 64]
// CHECK-NEXT: graph.slice %[[ALL]] starts [0, 64] sizes [3, 32]
// CHECK-NOT: graph.matmul
func.func @widths_differ(%x: !graph.tensor<f32[3, 2]>) -> (!graph.tensor<f32[3, 64]>, !graph.tensor<f32[3, 32]>) {
  %a_0 = graph.constant values [64.0] : f32[]
  %a = graph.broadcast %a_0 [2, 64] : f32[2, 64]
  %b_0 = graph.constant values [32.0] : f32[]
  %b = graph.broadcast %b_0 [2, 32] : f32[2, 32]
  %q = graph.matmul %x, %a : f32[3, 64]
  %k = graph.matmul %x, %b : f32[3, 32]
  func.return %q, %k : !graph.tensor<f32[3, 64]>, !graph.tensor<f32[3, 32]>
}

// -----

// CHECK-LABEL: @one_width(
// CHECK-COUNT-2: graph.matmul %x
// CHECK: declined reason "they are of one width
func.func @one_width(%x: !graph.tensor<f32[3, 2]>) -> (!graph.tensor<f32[3, 32]>, !graph.tensor<f32[3, 32]>) {
  %a_0 = graph.constant values [32.0] : f32[]
  %a = graph.broadcast %a_0 [2, 32] : f32[2, 32]
  %b_0 = graph.constant values [32.0] : f32[]
  %b = graph.broadcast %b_0 [2, 32] : f32[2, 32]
  %q = graph.matmul %x, %a : f32[3, 32]
  %k = graph.matmul %x, %b : f32[3, 32]
  func.return %q, %k : !graph.tensor<f32[3, 32]>, !graph.tensor<f32[3, 32]>
}

// -----

// CHECK-LABEL: @narrow_or_shared_or_no_weight(
// CHECK-COUNT-4: graph.matmul %x
// CHECK-NOT: graph.remark
func.func @narrow_or_shared_or_no_weight(%x: !graph.tensor<f32[3, 2]>, %d: !graph.tensor<f32[2, 40]>) -> (!graph.tensor<f32[3, 64]>, !graph.tensor<f32[3, 8]>, !graph.tensor<f32[3, 32]>, !graph.tensor<f32[3, 40]>, !graph.tensor<f32[2, 32]>) {
  %a_0 = graph.constant values [64.0] : f32[]
  %a = graph.broadcast %a_0 [2, 64] : f32[2, 64]
  %b_0 = graph.constant values [8.0] : f32[]
  %b = graph.broadcast %b_0 [2, 8] : f32[2, 8]
  %c_0 = graph.constant values [32.0] : f32[]
  %c = graph.broadcast %c_0 [2, 32] : f32[2, 32]
  %q = graph.matmul %x, %a : f32[3, 64]
  %k = graph.matmul %x, %b : f32[3, 8]
  %v = graph.matmul %x, %c : f32[3, 32]
  %u = graph.matmul %x, %d : f32[3, 40]
  func.return %q, %k, %v, %u, %c : !graph.tensor<f32[3, 64]>, !graph.tensor<f32[3, 8]>, !graph.tensor<f32[3, 32]>, !graph.tensor<f32[3, 40]>, !graph.tensor<f32[2, 32]>
}
