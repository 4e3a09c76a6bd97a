// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},graph-pipeline,fusion-pipeline,tile-pipeline' -o %t.mlir
// RUN: filecheck %s --check-prefix=TILE < %t.mlir
// RUN: fusewright-opt %t.mlir -p loop-pipeline | filecheck %s --check-prefix=LOOP

// The scores never exist whole. A block of a tile's scores is overwritten by its exponentials, a
// few rows at a time, and the second product reads them where they are.
// TILE:      tile.phase [i0 < 2, {{.*}} < 512] sizes [1, 48] {
// TILE:        %block = tile.local : f32[256]
// TILE:        tile.sweep extent 512 by 256
// TILE-NEXT:     tile.product [n0 < min(l0, 256)] over [k0 < 32]
// TILE:          tile.strips 15 {
// TILE:            tile.reduce arith.maximumf
// TILE:            tile.read %shift[]
// TILE:            math.exp
// TILE-NEXT:       tile.write %{{.*}}, %block[
// TILE:          tile.product [n0 < 32] over [{{.*}} < min(l0, 256)]
// TILE-NEXT:       tile.read %block[
// TILE:        arith.divf
// TILE-NOT:  tile.kernel

// LOOP-NOT:  loop.alloc 524288
// LOOP:      loop.contract
// LOOP:      math.exp {{.*}} : vector<8xf32>
// LOOP:      loop.contract
// LOOP-NOT:  loop.kernel
func.func @main(%q: !graph.tensor<f32[2, 512, 32]>, %k: !graph.tensor<f32[2, 32, 512]>, %v: !graph.tensor<f32[2, 512, 32]>) -> !graph.tensor<f32[2, 512, 32]> {
  %scores = graph.matmul %q, %k : f32[2, 512, 512]
  %top = graph.reduce %scores max axes [2] : f32[2, 512, 1]
  %less = graph.sub %scores, %top : f32[2, 512, 512]
  %exp = graph.exp %less : f32[2, 512, 512]
  %total = graph.reduce %exp add axes [2] : f32[2, 512, 1]
  %weights = graph.div %exp, %total : f32[2, 512, 512]
  %y = graph.matmul %weights, %v : f32[2, 512, 32]
  func.return %y : !graph.tensor<f32[2, 512, 32]>
}
