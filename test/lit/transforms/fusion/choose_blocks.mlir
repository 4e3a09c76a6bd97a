// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,choose-blocks' | filecheck %s --check-prefixes=CHECK,AVX2
// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v4"},convert-graph-to-fusion,choose-blocks' | filecheck %s --check-prefixes=CHECK,AVX512

// CHECK-LABEL: @by_target
// AVX2:          block 16 {
// AVX512:        block 64 {
// CHECK:         outcome applied reason "blocks of {{16|64}} take the fewest cycles for 64 columns
func.func @by_target(%x: !graph.tensor<f32[96, 24]>, %w: !graph.tensor<f32[24, 64]>) -> !graph.tensor<f32[96, 64]> {
  %y = graph.matmul %x, %w : f32[96, 64]
  func.return %y : !graph.tensor<f32[96, 64]>
}

// -----

// CHECK-LABEL: @by_columns_and_type
// AVX2:          block 24 {
// AVX2:          block 8 {
func.func @by_columns_and_type(%x: !graph.tensor<f32[96, 24]>, %w: !graph.tensor<f32[24, 24]>, %d: !graph.tensor<f64[96, 96]>) -> (!graph.tensor<f32[96, 24]>, !graph.tensor<f64[96, 96]>) {
  %a = graph.matmul %x, %w : f32[96, 24]
  %b = graph.matmul %d, %d : f64[96, 96]
  func.return %a, %b : !graph.tensor<f32[96, 24]>, !graph.tensor<f64[96, 96]>
}

// -----

// CHECK-LABEL: @one_row
// CHECK-NOT:     block
// CHECK:         outcome declined reason "it runs as a plain reduction: with one row, packing
func.func @one_row(%x: !graph.tensor<f32[1, 64]>, %w: !graph.tensor<f32[64, 64]>) -> !graph.tensor<f32[1, 64]> {
  %y = graph.matmul %x, %w : f32[1, 64]
  func.return %y : !graph.tensor<f32[1, 64]>
}

// -----

// The weights are the second factor, whichever comes first in the text.
// CHECK-LABEL: @chosen_before
// AVX2:          outcome declined reason "it already has blocks of 24"
// AVX512:        outcome applied reason "blocks of 32 take the fewest cycles for 24 columns
func.func @chosen_before(%x: !graph.tensor<f32[96, 4]>) -> !graph.tensor<f32[96, 24]> {
  %w = graph.constant weight "w" : f32[4, 24]
  %y = fusion.kernel tile [i0, i1] {
    %product = fusion.stage [i0 < 96, i1 < 24] reduce arith.addf over [k0 < 4] block 24 {
      %a = fusion.read %x[i0, k0] : f32
      %b = fusion.read %w[k0, i1] : f32
      %c = arith.mulf %b, %a : f32
      scalar.yield %c
    } : f32[96, 24]
    fusion.yield %product
  } : f32[96, 24]
  func.return %y : !graph.tensor<f32[96, 24]>
}

// -----

// Once the depth is split, the first operand does not vary along all of it.
// CHECK-LABEL: @repeated
// CHECK-NOT:     block
// CHECK:         outcome declined reason "it runs as a plain reduction: it is no matrix product"
func.func @repeated(%x: !graph.tensor<f32[96, 4]>, %w: !graph.tensor<f32[12, 24]>) -> !graph.tensor<f32[96, 24]> {
  %y = fusion.kernel tile [i0, i1] {
    %product = fusion.stage [i0 < 96, i1 < 24] reduce arith.addf over [k0 < 12] {
      %a = fusion.read %x[i0, mod(k0, 4)] : f32
      %b = fusion.read %w[k0, i1] : f32
      %c = arith.mulf %a, %b : f32
      scalar.yield %c
    } : f32[96, 24]
    fusion.yield %product
  } : f32[96, 24]
  func.return %y : !graph.tensor<f32[96, 24]>
}
