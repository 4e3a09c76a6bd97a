// RUN: fusewright-opt %s -p convert-loops-to-mlir | filecheck %s
// RUN: sed 's/outputs =/strings = #graph.texts<["b"]>, &/' %s | not fusewright-opt -p convert-loops-to-mlir 2>&1 | filecheck %s --check-prefix STRINGS
// STRINGS: 'b' holds strings

// Inputs that share a size are checked, and an output whose size only the run finds is copied.
// CHECK:      func.func @main({{.*}}) -> memref<?xi32>
// CHECK:        cf.assert %{{.*}}, "axis 0 of 'b' differs from the other sizes named n"
// CHECK:        %[[FOUND:.*]] = memref.alloc
// CHECK:        %[[COPY:.*]] = memref.alloc
// CHECK:        scf.for
// CHECK:          memref.load %[[FOUND]]
// CHECK:        memref.dealloc %[[FOUND]]
// CHECK-NEXT:   func.return %[[COPY]]
func.func @main(%a: memref<?xi32>, %b: memref<?xi32>) -> memref<?xi32> attributes {inputs = #graph.ports<["a" i32[n], "b" i32[n]]>, outputs = #graph.ports<["y" i32[m]]>} {
  loop.let [n + 1] be m
  %found = loop.alloc m : memref<?xi32>
  func.return %found : memref<?xi32>
}
