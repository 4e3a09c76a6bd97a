// RUN: fusewright-opt %s -p hoist-divisions | filecheck %s

// A C compiler turns a division by a number into a multiplication, and moves that itself. One
// whose value may be negative, or that differs from lane to lane, can have no name.
// CHECK:      loop.for threads [t0 < n] {
// CHECK-NEXT:   loop.let [div(t0, n)] be e0
// CHECK-NEXT:   loop.for parallel [i0 < 4] {
// CHECK-NEXT:     loop.let [mod(i0, n)] be e1
// CHECK-NEXT:     loop.for parallel [i1 < 4] {
// CHECK-NEXT:       loop.load %x[div(t0, 3) + e0 + i1]
// CHECK-NEXT:       loop.store %value, %x[div(i0 - 1, n) + e1]
// CHECK-NEXT:       loop.load %x[div(lane, n)]
func.func @main(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<[]>} {
  loop.kernel {
    loop.for threads [t0 < n] {
      loop.for parallel [i0 < 4] {
        loop.for parallel [i1 < 4] {
          %value = loop.load %x[div(t0, n) + div(t0, 3) + i1] : f32
          loop.store %value, %x[mod(i0, n) + div(i0 - 1, n)]
          %lanes = loop.load %x[div(lane, n)] : vector<2xf32>
        }
      }
    }
  }
  func.return
}
