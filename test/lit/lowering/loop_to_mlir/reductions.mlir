// RUN: fusewright-opt %s -p convert-loops-to-mlir | filecheck %s

// CHECK-LABEL: func.func @reduce(
func.func @reduce(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<[]>} {
  // CHECK:      %[[ONE:.*]] = arith.constant 1.0{{.*}} : f32
  // CHECK:      %product = scf.for {{.*}} iter_args(%[[TOTAL:.*]] = %[[ONE]])
  // CHECK-NEXT:   %a = memref.load
  // CHECK-NEXT:   %[[NEXT:.*]] = arith.mulf %[[TOTAL]], %a
  // CHECK-NEXT:   scf.yield %[[NEXT]]
  %product = loop.reduce arith.mulf [k < n] {
    %a = loop.load %x[k] : f32
    scalar.yield %a
  } : f32
  func.return
}

// CHECK-LABEL: func.func @contract(
func.func @contract(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<[]>} {
  // CHECK:      %[[FIRST:[0-9]+]], %[[SECOND:[0-9]+]] = scf.for {{.*}} -> (vector<4xf32>, vector<4xf32>)
  // CHECK:        %[[RIGHT:.*]] = vector.load
  // CHECK:        arith.mulf %{{.*}}, %[[RIGHT]]
  // CHECK:        arith.mulf %{{.*}}, %[[RIGHT]]
  // CHECK:      %[[BEFORE:.*]] = vector.maskedload
  // CHECK-NEXT: %[[SUM:.*]] = arith.addf %[[BEFORE]], %[[FIRST]]
  // CHECK-NEXT: vector.store %[[SUM]]
  // CHECK:      arith.addf %{{.*}}, %[[SECOND]]
  loop.contract %x, %x, %x rows 2 columns 4 over [k < 8] lhs row * 8 + k rhs k * 4 + column at row * 4 + column + 32 onto [64 <= n]
  func.return
}
