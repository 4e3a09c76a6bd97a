// RUN: fusewright-opt %s -p convert-graph-to-fusion,scatter-in-place | filecheck %s

// CHECK-LABEL: @chain(
// CHECK: graph.scatter %x, %rows, %new : f32[8, 4]
// CHECK: graph.scatter {{.*}} overwrites input
// CHECK: math.exp
// CHECK: graph.scatter {{.*}} overwrites input
func.func @chain(%x: !graph.tensor<f32[8, 4]>, %rows: !graph.tensor<i64[2]>, %new: !graph.tensor<f32[2, 4]>) -> !graph.tensor<f32[8, 4]> {
  %a = graph.scatter %x, %rows, %new : f32[8, 4]
  %b = graph.scatter %a, %rows, %new : f32[8, 4]
  %c = graph.exp %b : f32[8, 4]
  %d = graph.scatter %c, %rows, %new : f32[8, 4]
  func.return %d : !graph.tensor<f32[8, 4]>
}

// CHECK-LABEL: @needed_again(
// CHECK-NOT: overwrites
// CHECK: outcome declined reason "no kernel makes the tensor anew for it"
// CHECK: outcome declined reason "something else reads the tensor as it was"
func.func @needed_again(%x: !graph.tensor<f32[8, 4]>, %rows: !graph.tensor<i64[8]>) -> !graph.tensor<f32[8, 4]> {
  %a = graph.exp %x : f32[8, 4]
  %b = graph.scatter %a, %rows, %a : f32[8, 4]
  func.return %b : !graph.tensor<f32[8, 4]>
}
