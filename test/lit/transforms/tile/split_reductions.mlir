// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,fuse,convert-fusion-to-tile,split-reductions' | filecheck %s

// The division leaves the one tile too.
// CHECK-LABEL: @open(
// CHECK: tile.phase [p0 < div(n, 32768)] {
// CHECK: tile.reduce arith.addf [k0 < 32768]
// CHECK: tile.phase [] {
// CHECK: tile.reduce arith.addf [p0 < div(n, 32768)]
// CHECK: tile.reduce arith.addf [k0 < mod(n, 32768)]
// CHECK: tile.phase [i0 < n] inner i0 {
// CHECK: arith.divf
func.func @open(%x: !graph.tensor<f32[n]>) -> !graph.tensor<f32[n]> {
  %total = graph.reduce %x add axes [0] : f32[1]
  %y = graph.div %x, %total : f32[n]
  func.return %y : !graph.tensor<f32[n]>
}

// -----

// CHECK-LABEL: @short(
// CHECK: tile.reduce arith.addf [k0 < 50000]
// CHECK-NOT: tile.phase
func.func @short(%x: !graph.tensor<f32[50000]>) -> !graph.tensor<f32[50000]> {
  %total = graph.reduce %x add axes [0] : f32[1]
  %y = graph.div %x, %total : f32[50000]
  func.return %y : !graph.tensor<f32[50000]>
}

// -----

// CHECK-LABEL: @columns(
// CHECK:       tile.phase [p0 < 256, i1 < 768] inner i1
// CHECK:       tile.reduce arith.addf [k0 < 16]
func.func @columns(%x: !graph.tensor<f32[4096, 768]>) -> !graph.tensor<f32[1, 768]> {
  %y = graph.reduce %x add axes [0] : f32[1, 768]
  func.return %y : !graph.tensor<f32[1, 768]>
}

// -----

// CHECK-LABEL: @cached_columns(
// CHECK-NOT:   %parts
func.func @cached_columns(%x: !graph.tensor<f32[512, 768]>) -> !graph.tensor<f32[1, 768]> {
  %y = graph.reduce %x add axes [0] : f32[1, 768]
  func.return %y : !graph.tensor<f32[1, 768]>
}

// -----

// CHECK-LABEL: @rows(
// CHECK-NOT:   %parts
func.func @rows(%x: !graph.tensor<f32[4096, 768]>) -> !graph.tensor<f32[4096, 1]> {
  %y = graph.reduce %x add axes [1] : f32[4096, 1]
  func.return %y : !graph.tensor<f32[4096, 1]>
}
