// RUN: fusewright-opt %s -p plan-memory | filecheck %s

// A buffer stays live while a choice of it is in use, and one that grows stays out of the arena.
// CHECK:      %[[ARENA:.*]] = loop.alloc 128 : memref<?xi8>
// CHECK-NEXT: loop.view %[[ARENA]] offset 0
// CHECK-NEXT: loop.choose
// CHECK-NEXT: loop.view %[[ARENA]] offset 64
// CHECK:      %growing = loop.alloc 0
func.func @main(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<[]>} {
  %first = loop.alloc 16 : memref<?xf32>
  %either = loop.choose %first, %x [1 <= n] : memref<?xf32>
  %second = loop.alloc 16 : memref<?xf32>
  %a = loop.load %second[0] : f32
  loop.store %a, %either[0]
  %b = loop.load %second[1] : f32
  %growing = loop.alloc 0 : memref<?xf32>
  loop.grow %growing size n
  func.return
}
