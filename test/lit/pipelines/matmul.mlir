// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},graph-pipeline,fusion-pipeline,tile-pipeline' -o %t.mlir
// RUN: filecheck %s --check-prefix=TILE < %t.mlir
// RUN: fusewright-opt %t.mlir -p loop-pipeline | filecheck %s --check-prefix=LOOP

// The second operand is fed, so a phase packs it in each run. Bands of rows meet all columns.
// TILE:      %panels = tile.tensor : f32[64, 256, 16]
// TILE:      tile.phase [i0 < 960, n0 < 1024] sizes [48, 128] inner n0 {
// TILE:        tile.product [] over [k0 < 256] columns 16 rows 6 {
// TILE:          tile.prefetch %out[i0 * 1024 + n0] length 16
// TILE:        tile.stage [] {
// TILE:          tile.read %bias[n0]
// TILE:          math.tanh
// TILE-NOT:  tile.kernel

// LOOP:      loop.for threads [t0 < 20, t1 < 8] {
// LOOP:        loop.prefetch
// LOOP:        loop.contract {{.*}} rows 6 columns 16 over [k0 < 256]
// LOOP:        math.tanh {{.*}} : vector<8xf32>
func.func @main(%x: !graph.tensor<f32[960, 256]>, %w: !graph.tensor<f32[256, 1024]>, %bias: !graph.tensor<f32[1024]>) -> !graph.tensor<f32[960, 1024]> {
  %p = graph.matmul %x, %w : f32[960, 1024]
  %s = graph.add %p, %bias : f32[960, 1024]
  %y = graph.tanh %s : f32[960, 1024]
  func.return %y : !graph.tensor<f32[960, 1024]>
}
