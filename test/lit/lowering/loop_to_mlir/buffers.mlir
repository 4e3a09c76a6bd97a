// RUN: fusewright-opt %s -p convert-loops-to-mlir | filecheck %s

// CHECK-LABEL: func.func @accesses(
func.func @accesses(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<[]>} {
  // CHECK:      %[[X:.*]] = memref.reinterpret_cast
  // CHECK-NOT:  prefetch
  loop.prefetch %x over [p < 2] at p
  // CHECK:      %one = memref.load %[[X]]
  %one = loop.load %x[0] : f32
  // CHECK:      scf.if
  // CHECK-NEXT:   memref.store %one, %[[X]]
  loop.store %one, %x[1] if [2 <= n]
  // CHECK:      %masked = vector.maskedload %[[X]]
  %masked = loop.load %x[lane] if [lane < n] : vector<4xf32>
  // CHECK:      "vector.scatter"(%[[X]], {{.*}}, %masked)
  loop.store %masked, %x[lane * 2]
  func.return
}

// CHECK-LABEL: func.func @booleans_are_bytes(
func.func @booleans_are_bytes(%x: memref<?xi1>) attributes {inputs = #graph.ports<["x" bool[n]]>, outputs = #graph.ports<[]>} {
  // CHECK:      %[[BYTE:.*]] = memref.load {{.*}} : memref<?xi8>
  // CHECK:      %flag = arith.cmpi ne, %[[BYTE]]
  %flag = loop.load %x[0] : i1
  func.return
}

// CHECK-LABEL: func.func @views(
func.func @views(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<[]>} {
  // CHECK:      %[[ARENA:.*]] = memref.alloc({{.*}} : memref<?xi8>
  %arena = loop.alloc 64 : memref<?xi8>
  // CHECK:      %[[VIEW:.*]] = memref.view %[[ARENA]]
  %view = loop.view %arena offset 16 : memref<?xf32>
  // CHECK:      %[[EITHER:.*]] = arith.select %{{.*}}, %[[VIEW]], %{{.*}} : memref<?xf32>
  %either = loop.choose %view, %x [2 <= n] : memref<?xf32>
  // CHECK:      %a = memref.load %[[EITHER]]
  %a = loop.load %either[0] : f32
  // CHECK-NEXT: memref.dealloc %[[ARENA]]
  // CHECK-NEXT: func.return
  func.return
}

// CHECK-LABEL: func.func @growth(
func.func @growth(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<[]>} {
  // CHECK:      %[[CELL:.*]] = memref.alloc() {{.*}} : memref<memref<?xf32>>
  %log = loop.alloc 1 : memref<?xf32>
  // CHECK:      %[[LARGER:.*]] = "memref.realloc"
  // CHECK-NEXT: memref.store %[[LARGER]], %[[CELL]][]
  loop.grow %log size n
  // CHECK:      %[[MOVED:.*]] = memref.load %[[CELL]][]
  // CHECK-NEXT: %a = memref.load %[[MOVED]]
  %a = loop.load %log[0] : f32
  // CHECK:      memref.dealloc %[[CELL]]
  func.return
}

// CHECK: "memref.global"() {{.*}}"constants_constant_0"{{.*}}dense<"0x0000803f">
// CHECK-LABEL: func.func @constants(
func.func @constants(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<[]>} {
  // CHECK: memref.get_global @constants_constant_0 : memref<1xf32>
  %one = loop.constant size 1 values [1.0] : memref<?xf32>
  func.return
}
