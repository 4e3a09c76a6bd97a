// RUN: not fusewright-opt %s -p convert-loops-to-mlir 2>&1 | filecheck %s

// memref.view takes only bytes.
// CHECK: a loop.view of float32 as int32 cannot be exported to MLIR
func.func @main(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[4]]>, outputs = #graph.ports<[]>} {
  %bits = loop.view %x offset 0 : memref<?xi32>
  func.return
}
