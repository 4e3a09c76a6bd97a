// RUN: fusewright-opt %s -p hoist-checks | filecheck %s

// CHECK:      loop.load %places[0]
// CHECK-NEXT: scalar.position
// CHECK-NEXT: scalar.compare
// CHECK-NEXT: scalar.checked {{.*}} "steady"
// CHECK-NEXT: loop.for parallel [i < 8]
// CHECK:      loop.for parallel [j < 8]
// CHECK:        scalar.checked {{.*}} "moving"
// CHECK:      loop.for parallel [k < n]
// CHECK:        scalar.checked {{.*}} "perhaps never"
func.func @main(%places: memref<?xi64>) attributes {inputs = #graph.ports<["places" i64[n]]>, outputs = #graph.ports<[]>} {
  %y = loop.alloc 8 : memref<?xi64>
  %limit = arith.constant 5 : i64
  loop.for parallel [i < 8] {
    %0 = loop.load %places[0] : i64
    %size = scalar.position [n] : i64
    %1 = scalar.compare %0, %size ult : i1
    %2 = scalar.checked %1, %0, %limit "steady" : i64
    loop.store %2, %y[i]
  }
  loop.for parallel [j < 8] {
    %3 = loop.load %places[j] : i64
    %4 = scalar.compare %3, %limit ult : i1
    %5 = scalar.checked %4, %3, %limit "moving" : i64
    loop.store %5, %y[j]
  }
  loop.for parallel [k < n] {
    %6 = loop.load %places[0] : i64
    %7 = scalar.compare %6, %limit ult : i1
    %8 = scalar.checked %7, %6, %limit "perhaps never" : i64
    loop.store %8, %y[k]
  }
  func.return
}
