// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,choose-winograd,choose-blocks' | filecheck %s --check-prefixes=CHECK,AVX2
// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v4"},convert-graph-to-fusion,choose-winograd,choose-blocks' | filecheck %s --check-prefixes=CHECK,AVX512

// CHECK-LABEL: @large_image
// AVX2:          block 16 winograd 4 {
// AVX512:        block 64 winograd 4 {
func.func @large_image(%x: !graph.tensor<f32[1, 64, 56, 56]>) -> !graph.tensor<f32[1, 64, 56, 56]> {
  %w = graph.constant weight "w" : f32[64, 64, 3, 3]
  %y = graph.conv %x, %w groups 1 strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] : f32[1, 64, 56, 56] from [0 Conv "large"]
  func.return %y : !graph.tensor<f32[1, 64, 56, 56]>
}

// Fetching the larger filter would take longer than the sums that it saves.
// CHECK-LABEL: @small_image
// AVX2:          winograd 2 {
func.func @small_image(%x: !graph.tensor<f32[1, 512, 7, 7]>) -> !graph.tensor<f32[1, 512, 7, 7]> {
  %w = graph.constant weight "w" : f32[512, 512, 3, 3]
  %y = graph.conv %x, %w groups 1 strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] : f32[1, 512, 7, 7] from [1 Conv "small"]
  func.return %y : !graph.tensor<f32[1, 512, 7, 7]>
}

// CHECK-LABEL: @direct
// CHECK-NOT:     winograd
// CHECK:         return
func.func @direct(%x: !graph.tensor<f32[1, 3, 56, 56]>, %fed: !graph.tensor<f32[64, 64, 3, 3]>) -> !graph.tensor<f32[1, 64, 26, 26]> {
  %first = graph.constant weight "first" : f32[64, 3, 3, 3]
  %third = graph.constant weight "third" : f32[64, 64, 3, 3]
  %a = graph.conv %x, %first groups 1 strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] : f32[1, 64, 56, 56] from [2 Conv "few channels"]
  %b = graph.conv %a, %fed groups 1 strides [1, 1] dilations [1, 1] pads [0, 0, 0, 0] : f32[1, 64, 54, 54] from [3 Conv "fed"]
  %c = graph.conv %b, %third groups 1 strides [2, 2] dilations [1, 1] pads [0, 0, 0, 0] : f32[1, 64, 26, 26] from [4 Conv "strided"]
  func.return %c : !graph.tensor<f32[1, 64, 26, 26]>
}

// The block follows the columns and the type.
// CHECK-LABEL: @blocks
// AVX2:          block 24 {
// AVX2:          block 8 {
func.func @blocks(%x: !graph.tensor<f32[96, 24]>, %w: !graph.tensor<f32[24, 24]>, %d: !graph.tensor<f64[96, 96]>) -> (!graph.tensor<f32[96, 24]>, !graph.tensor<f64[96, 96]>) {
  %a = graph.matmul %x, %w : f32[96, 24]
  %b = graph.matmul %d, %d : f64[96, 96]
  func.return %a, %b : !graph.tensor<f32[96, 24]>, !graph.tensor<f64[96, 96]>
}

// CHECK-LABEL: @one_row
// CHECK-NOT:     block
// CHECK:         return
func.func @one_row(%x: !graph.tensor<f32[1, 64]>, %w: !graph.tensor<f32[64, 64]>) -> !graph.tensor<f32[1, 64]> {
  %y = graph.matmul %x, %w : f32[1, 64] from [5 MatMul "row"]
  func.return %y : !graph.tensor<f32[1, 64]>
}

// CHECK: graph.remark "choose-winograd" outcome declined reason "its transforms {{.*}}" from [2 Conv "few channels"]
// CHECK: graph.remark "choose-winograd" outcome declined reason "the filter is not a constant{{.*}}" from [3 Conv "fed"]
// CHECK: graph.remark "ARefreshCubeC0FusionPass" outcome declined reason "{{.*}}" from [5 MatMul "row"]
