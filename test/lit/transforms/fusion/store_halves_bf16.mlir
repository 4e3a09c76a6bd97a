// RUN: fusewright-opt %s -p 'convert-graph-to-fusion,store-halves{precision="bf16"}' | filecheck %s --check-prefixes=CHECK,DOTS
// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,store-halves{precision="bf16"}' | filecheck %s --check-prefixes=CHECK,PLAIN

builtin.module attributes {fusewright.target = #graph.target<"x86-64-v4" vector 64 registers 32 l1 32768 l2 1048576 [avx512f, avx512_bf16]>} {
  // CHECK-LABEL: @many_rows(
  // DOTS: graph.constant {{.*}} : bf16[4, 4]
  // DOTS: scalar.cast %{{.*}} f32 to bf16
  // PLAIN-NOT: bf16
  func.func @many_rows(%x: !graph.tensor<f32[262144, 4]>) -> !graph.tensor<f32[262144, 4]> {
    %w = graph.constant values [0.1, 0.2, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5] : f32[4, 4]
    %y = graph.matmul %x, %w : f32[262144, 4]
    func.return %y : !graph.tensor<f32[262144, 4]>
  }

  // CHECK-LABEL: @one_row(
  // CHECK: graph.constant {{.*}} : bf16[4, 4]
  // CHECK-NOT: f32 to bf16
  func.func @one_row(%x: !graph.tensor<f32[1, 4]>) -> !graph.tensor<f32[1, 4]> {
    %w = graph.constant values [0.1, 0.2, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5] : f32[4, 4]
    %y = graph.matmul %x, %w : f32[1, 4]
    func.return %y : !graph.tensor<f32[1, 4]>
  }
}

// PLAIN: outcome declined reason "this target must widen bf16 to multiply
