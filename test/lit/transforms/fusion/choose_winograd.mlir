// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,choose-winograd' | filecheck %s

// CHECK-LABEL: @large_image
// CHECK:         winograd 4 {
// CHECK:         outcome applied reason "patches of 4 results a side take an estimated {{[0-9]+}}% of the direct cost"
func.func @large_image(%x: !graph.tensor<f32[1, 64, 56, 56]>) -> !graph.tensor<f32[1, 64, 56, 56]> {
  %w = graph.constant weight "w" : f32[64, 64, 3, 3]
  %y = graph.conv %x, %w groups 1 strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] : f32[1, 64, 56, 56]
  func.return %y : !graph.tensor<f32[1, 64, 56, 56]>
}

// -----

// Fetching the filter of larger patches would take longer than the sums that they save.
// CHECK-LABEL: @small_image
// CHECK:         winograd 2 {
func.func @small_image(%x: !graph.tensor<f32[1, 512, 7, 7]>) -> !graph.tensor<f32[1, 512, 7, 7]> {
  %w = graph.constant weight "w" : f32[512, 512, 3, 3]
  %y = graph.conv %x, %w groups 1 strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] : f32[1, 512, 7, 7]
  func.return %y : !graph.tensor<f32[1, 512, 7, 7]>
}

// -----

// CHECK-LABEL: @few_channels
// CHECK-NOT:     winograd {{[0-9]}}
// CHECK:         outcome declined reason "its transforms and larger filter would cost more than they save"
func.func @few_channels(%x: !graph.tensor<f32[1, 3, 56, 56]>) -> !graph.tensor<f32[1, 64, 56, 56]> {
  %w = graph.constant weight "w" : f32[64, 3, 3, 3]
  %y = graph.conv %x, %w groups 1 strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] : f32[1, 64, 56, 56]
  func.return %y : !graph.tensor<f32[1, 64, 56, 56]>
}

// -----

// CHECK-LABEL: @fed
// CHECK-NOT:     winograd {{[0-9]}}
// CHECK:         outcome declined reason "the filter is not a constant
func.func @fed(%x: !graph.tensor<f32[1, 64, 56, 56]>, %w: !graph.tensor<f32[64, 64, 3, 3]>) -> !graph.tensor<f32[1, 64, 56, 56]> {
  %y = graph.conv %x, %w groups 1 strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] : f32[1, 64, 56, 56]
  func.return %y : !graph.tensor<f32[1, 64, 56, 56]>
}

// -----

// CHECK-LABEL: @doubles
// CHECK-NOT:     winograd {{[0-9]}}
// CHECK:         outcome declined reason "it is no convolution of f32 or i32 over several channels"
func.func @doubles(%x: !graph.tensor<f64[1, 64, 56, 56]>) -> !graph.tensor<f64[1, 64, 56, 56]> {
  %w = graph.constant weight "w" : f64[64, 64, 3, 3]
  %y = graph.conv %x, %w groups 1 strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] : f64[1, 64, 56, 56]
  func.return %y : !graph.tensor<f64[1, 64, 56, 56]>
}

// -----

// CHECK-LABEL: @reduced
// CHECK-NOT:     winograd {{[0-9]}}
// CHECK:         outcome declined reason "its kernel has more than a pointwise epilogue"
func.func @reduced(%x: !graph.tensor<f32[402, 64]>) -> !graph.tensor<f32[400]> {
  %w = graph.constant weight "w" : f32[64, 64, 3]
  %y = fusion.kernel tile [i0] {
    %conv = fusion.stage [i0 < 400, i1 < 64] reduce arith.addf over [k0 < 64, k1 < 3] {
      %a = fusion.read %x[i0 + k1, k0] : f32
      %b = fusion.read %w[i1, k0, k1] : f32
      %c = arith.mulf %a, %b : f32
      scalar.yield %c
    } : f32[400, 64]
    %top = fusion.stage [i0 < 400] reduce arith.maximumf over [k2 < 64] {
      %d = fusion.read %conv[i0, k2] : f32
      scalar.yield %d
    } : f32[400]
    fusion.yield %top
  } : f32[400]
  func.return %y : !graph.tensor<f32[400]>
}
