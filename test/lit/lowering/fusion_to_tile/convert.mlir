// RUN: fusewright-opt %s -p convert-fusion-to-tile | filecheck %s

// A stage that is not yielded gets a local, without the shared axes and those of one element.
// CHECK-LABEL: @centred
// CHECK-NEXT:    tile.kernel {
// CHECK-NEXT:      %out = tile.tensor : f32[n, 64]
// CHECK-NEXT:      tile.phase [i0 < n] {
// CHECK-NEXT:        %local = tile.local : f32[]
// CHECK-NEXT:        tile.stage [] {
// CHECK-NEXT:          %[[TOP:.*]] = tile.reduce arith.maximumf [k0 < 64] {
// CHECK:               tile.write %[[TOP]], %local[]
// CHECK:             tile.stage [i1 < 64] {
// CHECK:               tile.read %local[]
// CHECK:               tile.write %difference, %out[i0, i1]
// CHECK:         } : f32[n, 64] from [0 ReduceMax "top", 1 Sub "less"]
func.func @centred(%x: !graph.tensor<f32[n, 64]>) -> !graph.tensor<f32[n, 64]> {
  %y = fusion.kernel tile [i0] {
    %top = fusion.stage [i0 < n, i1 < 1] reduce arith.maximumf over [k0 < 64] {
      %a = fusion.read %x[i0, k0] : f32
      scalar.yield %a
    } : f32[n, 1] from [0 ReduceMax "top"]
    %less = fusion.stage [i0 < n, i1 < 64] {
      %b = fusion.read %x[i0, i1] : f32
      %c = fusion.read %top[i0, 0] : f32
      %difference = arith.subf %b, %c : f32
      scalar.yield %difference
    } : f32[n, 64] from [1 Sub "less"]
    fusion.yield %less
  } : f32[n, 64]
  func.return %y : !graph.tensor<f32[n, 64]>
}

// It chooses nothing: there are no sizes and no product, and the block waits for its pass.
// CHECK-LABEL: @matmul
// CHECK:         tile.phase [i0 < 8, i1 < 16] inner i1 {
// CHECK-NEXT:      tile.stage [] block 16 {
// CHECK-NEXT:        tile.reduce arith.addf [k0 < 4] {
func.func @matmul(%x: !graph.tensor<f32[8, 4]>, %w: !graph.tensor<f32[4, 16]>) -> !graph.tensor<f32[8, 16]> {
  %y = fusion.kernel tile [i0, i1] {
    %product = fusion.stage [i0 < 8, i1 < 16] reduce arith.addf over [k0 < 4] block 16 {
      %a = fusion.read %x[i0, k0] : f32
      %b = fusion.read %w[k0, i1] : f32
      %c = arith.mulf %a, %b : f32
      scalar.yield %c
    } : f32[8, 16]
    fusion.yield %product
  } : f32[8, 16]
  func.return %y : !graph.tensor<f32[8, 16]>
}
