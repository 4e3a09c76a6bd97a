// RUN: fusewright-opt %s -p name-sizes | filecheck %s

// A size that may be negative can have no name, and nor can one that the loop changes.
// CHECK:      loop.let [div(n + 1, 2)] be e0
// CHECK-NEXT: loop.for threads [t0 < e0] {
// CHECK-NEXT:   loop.alloc div(n + 1, 2)
// CHECK-NEXT:   loop.load %x[div(t0, e0) + min(n - 4, 2)]
func.func @main(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<[]>} {
  loop.kernel {
    loop.for threads [t0 < div(n + 1, 2)] {
      %own = loop.alloc div(n + 1, 2) : memref<?xf32>
      %value = loop.load %x[div(t0, div(n + 1, 2)) + min(n - 4, 2)] : f32
      loop.store %value, %own[0]
    }
  }
  func.return
}
