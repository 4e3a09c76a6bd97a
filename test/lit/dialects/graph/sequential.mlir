// RUN: fusewright-opt %s | fusewright-opt | filecheck %s

func.func @all(%x: !graph.tensor<f32[b, n, n]>, %rows: !graph.tensor<i64[n]>, %boxes: !graph.tensor<f32[n, 4]>, %level: !graph.tensor<f32[]>, %limit: !graph.tensor<i64[]>) {
  // CHECK: graph.scan %x mul : f32[b, n, n]
  %0 = graph.scan %x mul : f32[b, n, n]
  // CHECK-NEXT: graph.sort %x descending count min(n, 5) : i64[b, min(n, 5)]
  %1 = graph.sort %x descending count min(n, 5) : i64[b, min(n, 5)]
  // CHECK-NEXT: graph.scatter %boxes, %rows, %boxes : f32[n, 4]
  %2 = graph.scatter %boxes, %rows, %boxes : f32[n, 4]
  // CHECK-NEXT: graph.scatter %boxes, %rows, %boxes combine max : f32[n, 4]
  %3 = graph.scatter %boxes, %rows, %boxes combine max : f32[n, 4]
  // CHECK-NEXT: %keeps = graph.suppress %boxes, %rows, %level, %limit : bool[n]
  %keeps = graph.suppress %boxes, %rows, %level, %limit : bool[n]
  // CHECK-NEXT: graph.compact %keeps count b : i64[b]
  %4 = graph.compact %keeps count b : i64[b]
  // CHECK-NEXT: graph.determinant %x : f32[b]
  %5 = graph.determinant %x : f32[b]
  %parts = graph.broadcast %level [b, 2, n, 5] : f32[b, 2, n, 5]
  // CHECK: graph.fft %parts : f32[b, 2, n, 5]
  %6 = graph.fft %parts : f32[b, 2, n, 5]
  func.return
}
