// RUN: fusewright-opt %s -p convert-fusion-to-loops | filecheck %s

// Each total is read back from the result, one step behind.
// CHECK-LABEL: @scan
// CHECK:         loop.if [1 <= n]
// CHECK:         loop.for serial [i0 < max(n - 1, 0)]
// CHECK-NEXT:      %[[BEFORE:.*]] = loop.load %[[OUT:.*]][i0 + n * t1]
// CHECK-NEXT:      %[[X:.*]] = loop.load %x[i0 + n * t1 + 1]
// CHECK-NEXT:      %[[SUM:.*]] = arith.addf %[[BEFORE]], %[[X]]
// CHECK-NEXT:      loop.store %[[SUM]], %[[OUT]][i0 + n * t1 + 1]
func.func @scan(%x: !graph.tensor<f32[2, n, 1]>) -> !graph.tensor<f32[2, n, 1]> {
  %0 = graph.scan %x add : f32[2, n, 1]
  func.return %0 : !graph.tensor<f32[2, n, 1]>
}

// The least rank of each block of 16 gives a bound, bit by bit, and 3 entries are picked.
// CHECK-LABEL: @select
// CHECK:         loop.for serial [i0 < 62]
// CHECK:         loop.for serial [i0 < 32]
// CHECK:         loop.for serial [i0 < 3]
// CHECK-NOT:     loop.for
func.func @select(%x: !graph.tensor<i32[1, 1000, 1]>) -> !graph.tensor<i64[1, 3]> {
  %0 = graph.sort %x ascending count 3 : i64[1, 3]
  func.return %0 : !graph.tensor<i64[1, 3]>
}

// Wide keys are merged, and no merge takes more steps than the count.
// CHECK-LABEL: @sort
// CHECK:         loop.for serial [i2 < min(w1 + w2, 3)]
func.func @sort(%x: !graph.tensor<i64[1, 100, 1]>) -> !graph.tensor<i64[1, 3]> {
  %0 = graph.sort %x ascending count 3 : i64[1, 3]
  func.return %0 : !graph.tensor<i64[1, 3]>
}

// Threads share out columns, never updates, and each row is checked.
// CHECK-LABEL: @scatter
// CHECK:         loop.for threads [t0 < 4]
// CHECK:           loop.for serial [i0 < n]
// CHECK:             scalar.checked {{.*}} "graph.scatter: a row is outside 8 rows"
// CHECK:             arith.mulf
func.func @scatter(%x: !graph.tensor<f32[8, 1024]>, %rows: !graph.tensor<i64[n]>, %new: !graph.tensor<f32[n, 1024]>) -> !graph.tensor<f32[8, 1024]> {
  %0 = graph.scatter %x, %rows, %new combine mul : f32[8, 1024]
  func.return %0 : !graph.tensor<f32[8, 1024]>
}

// A mask with more true elements than the count stores nothing past the result.
// CHECK-LABEL: @compact
// CHECK:         loop.for serial [i0 < div(n, 16)]
// CHECK:           loop.store %{{.*}}, %{{.*}}[%[[SLOT:.*]]] if [%[[SLOT]] <= 2]
func.func @compact(%x: !graph.tensor<bool[n]>) -> !graph.tensor<i64[3]> {
  %0 = graph.compact %x count 3 : i64[3]
  func.return %0 : !graph.tensor<i64[3]>
}

// The rivals of a box are the boxes kept so far, not all earlier ones.
// CHECK-LABEL: @suppress
// CHECK:         loop.for serial [i0 < n]
// CHECK:           be r1
// CHECK:           loop.reduce arith.ori [k0 < r1]
func.func @suppress(%x: !graph.tensor<f32[n, 4]>, %groups: !graph.tensor<i64[n]>, %level: !graph.tensor<f32[]>, %limit: !graph.tensor<i64[]>) -> !graph.tensor<bool[n]> {
  %0 = graph.suppress %x, %groups, %level, %limit : bool[n]
  func.return %0 : !graph.tensor<bool[n]>
}

// Each matrix is eliminated in a copy that its thread owns.
// CHECK-LABEL: @determinant
// CHECK:         loop.for threads [t0 < n]
// CHECK-NEXT:      loop.alloc 9
// CHECK:           loop.for serial [d0 < 3]
// CHECK:             loop.reduce arith.maximumf [k0 < -d0 + 3]
func.func @determinant(%x: !graph.tensor<f32[n, 3, 3]>) -> !graph.tensor<f32[n]> {
  %0 = graph.determinant %x : f32[n]
  func.return %0 : !graph.tensor<f32[n]>
}
