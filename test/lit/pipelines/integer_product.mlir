// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},graph-pipeline,fusion-pipeline,tile-pipeline' -o %t.mlir
// RUN: filecheck %s --check-prefix=TILE < %t.mlir
// RUN: fusewright-opt %t.mlir -p loop-pipeline | filecheck %s --check-prefix=LOOP

// Both operands stay bytes. The first is made unsigned, and folding sums the weights that take
// its offset off again.
// TILE-DAG:  %totals = graph.constant values [{{.*}}] : i32[8]
// TILE-DAG:  %panels = graph.constant weight "constant.packed" : i8[1, 2, 8, 4]
// TILE:      %rows = tile.local : i8[8]
// TILE:      arith.constant 128 : i32
// TILE:      tile.product [n0 < 8] over [k0 < 2, g0 < 4] columns 8 rows 8
// TILE:      tile.read %totals[

// LOOP:      loop.contract {{.*}} rows 8 columns 8 over [k0 < 2, g0 < 4]
// LOOP:      arith.subi {{.*}} : vector<8xi32>
func.func @main(%x: !graph.tensor<i8[64, 6]>) -> !graph.tensor<i32[64, 8]> {
  %w = graph.constant values [-5, 2, -2, 5, 1, -3, 4, 0, -4, 3, -1, -5, 2, -2, 5, 1, -3, 4, 0, -4, 3, -1, -5, 2, -2, 5, 1, -3, 4, 0, -4, 3, -1, -5, 2, -2, 5, 1, -3, 4, 0, -4, 3, -1, -5, 2, -2, 5] : i32[6, 8]
  %wide = graph.cast %x to i32 : i32[64, 6]
  %y = graph.matmul %wide, %w : i32[64, 8]
  func.return %y : !graph.tensor<i32[64, 8]>
}
