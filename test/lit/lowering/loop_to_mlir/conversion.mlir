// RUN: not fusewright-opt %s -p convert-loops-to-mlir 2>&1 | filecheck %s

// An op that finds no pattern ends the conversion.
// CHECK: math.cbrt cannot be exported to MLIR
func.func @main(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[4]]>, outputs = #graph.ports<[]>} {
  %a = loop.load %x[0] : f32
  %b = math.cbrt %a : f32
  func.return
}
