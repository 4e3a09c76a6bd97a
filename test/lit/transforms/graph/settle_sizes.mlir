// RUN: fusewright-opt %s --split-input-file -p 'settle-sizes' | filecheck %s

// CHECK-LABEL: @settled(
// CHECK-SAME: -> !graph.tensor<f32[k]>
// CHECK-NOT: graph.check
// CHECK: graph.add %a, %b : f32[k]
// CHECK-NOT: graph.check
func.func @settled(%x: !graph.tensor<f32[k]>, %mask: !graph.tensor<f32[t]>) -> (!graph.tensor<f32[broadcast(k, t)]>) {
  %a = graph.broadcast %x [broadcast(k, t)] : f32[broadcast(k, t)]
  %b = graph.broadcast %mask [broadcast(k, t)] : f32[broadcast(k, t)]
  %y = graph.add %a, %b : f32[broadcast(k, t)]
  graph.check [broadcast(k, t) <= k, k <= broadcast(k, t)] "the sizes differ"
  func.return %y : !graph.tensor<f32[broadcast(k, t)]>
}

// -----

// CHECK-LABEL: @only_bounded(
// CHECK-NEXT: graph.check {{.*}} "too long"
// CHECK: graph.add %a, %b : f32[broadcast(k, t)]
func.func @only_bounded(%x: !graph.tensor<f32[k]>, %mask: !graph.tensor<f32[t]>) -> (!graph.tensor<f32[broadcast(k, t)]>) {
  %a = graph.broadcast %x [broadcast(k, t)] : f32[broadcast(k, t)]
  %b = graph.broadcast %mask [broadcast(k, t)] : f32[broadcast(k, t)]
  %y = graph.add %a, %b : f32[broadcast(k, t)]
  graph.check [broadcast(k, t) <= k] "too long"
  func.return %y : !graph.tensor<f32[broadcast(k, t)]>
}

// -----

// CHECK-LABEL: @size_from_data(
// CHECK-NEXT: graph.bind
// CHECK-NEXT: graph.check
func.func @size_from_data(%x: !graph.tensor<i64[1]>) -> (!graph.tensor<i64[1]>) {
  graph.bind %x to [n]
  graph.check [n <= 4] "too many"
  func.return %x : !graph.tensor<i64[1]>
}

// -----

// A run in another case must reach the check of its case, so later checks stay behind that.
// CHECK-LABEL: @after_a_check_of_the_case(
// CHECK-NEXT: graph.bind
// CHECK-NEXT: graph.check {{.*}} "a rank depends
// CHECK-NEXT: graph.check {{.*}} "too long"
func.func @after_a_check_of_the_case(%x: !graph.tensor<i64[1]>, %y: !graph.tensor<f32[k]>) -> (!graph.tensor<f32[k]>) {
  graph.bind %x to [n]
  graph.check [1 <= n] "a rank depends on whether 1 <= n, and this code is for runs in which that is true"
  graph.check [k <= 4] "too long"
  func.return %y : !graph.tensor<f32[k]>
}
