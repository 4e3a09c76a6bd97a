// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},graph-pipeline,fusion-pipeline,tile-pipeline' -o %t.mlir
// RUN: filecheck %s --check-prefix=TILE < %t.mlir
// RUN: fusewright-opt %t.mlir -p loop-pipeline | filecheck %s --check-prefix=LOOP

// The padded image is copied once. The filter is packed at compile time, and the Relu takes the
// sums from L1. There is no matrix of windows.
// TILE:      %[[PANELS:.*]] = graph.constant weight "{{.*}}.packed"
// TILE:      %rows = tile.tensor
// TILE:      tile.stage [] cut [
// TILE:      tile.phase [m0 < 400] sizes [48] {
// TILE-NEXT:   %sums = tile.local : f32[16]
// TILE-NEXT:   tile.product [n0 < 16] over [{{.*}}] columns 16 rows 6 tails [4] ahead
// TILE-NEXT:     tile.read %rows[
// TILE-NEXT:     tile.read %[[PANELS]][
// TILE:        arith.maximumf
// TILE:      tile.yield

// LOOP:      loop.for threads
// LOOP:      loop.for threads [t0 < 9] {
// LOOP:        loop.contract {{.*}} rows 6 columns 16
// LOOP:        loop.contract {{.*}} rows 4 columns 16
// LOOP:        arith.maximumf {{.*}} : vector<8xf32>
func.func @main(%x: !graph.tensor<f32[1, 2, 20, 20]>) -> !graph.tensor<f32[1, 16, 20, 20]> {
  %w = graph.constant values [-1.25, 0.5, -0.5, 1.25, 0.25, -0.75, 1.0, 0.0, -1.0, 0.75, -0.25, -1.25, 0.5, -0.5, 1.25, 0.25, -0.75, 1.0, 0.0, -1.0, 0.75, -0.25, -1.25, 0.5, -0.5, 1.25, 0.25, -0.75, 1.0, 0.0, -1.0, 0.75, -0.25, -1.25, 0.5, -0.5, 1.25, 0.25, -0.75, 1.0, 0.0, -1.0, 0.75, -0.25, -1.25, 0.5, -0.5, 1.25, 0.25, -0.75, 1.0, 0.0, -1.0, 0.75, -0.25, -1.25, 0.5, -0.5, 1.25, 0.25, -0.75, 1.0, 0.0, -1.0, 0.75, -0.25, -1.25, 0.5, -0.5, 1.25, 0.25, -0.75, 1.0, 0.0, -1.0, 0.75, -0.25, -1.25, 0.5, -0.5, 1.25, 0.25, -0.75, 1.0, 0.0, -1.0, 0.75, -0.25, -1.25, 0.5, -0.5, 1.25, 0.25, -0.75, 1.0, 0.0, -1.0, 0.75, -0.25, -1.25, 0.5, -0.5, 1.25, 0.25, -0.75, 1.0, 0.0, -1.0, 0.75, -0.25, -1.25, 0.5, -0.5, 1.25, 0.25, -0.75, 1.0, 0.0, -1.0, 0.75, -0.25, -1.25, 0.5, -0.5, 1.25, 0.25, -0.75, 1.0] : f32[16, 2, 2, 2]
  %c = graph.conv %x, %w groups 1 strides [1, 1] dilations [1, 1] pads [1, 1, 0, 0] : f32[1, 16, 20, 20]
  %y = graph.relu %c : f32[1, 16, 20, 20]
  func.return %y : !graph.tensor<f32[1, 16, 20, 20]>
}
