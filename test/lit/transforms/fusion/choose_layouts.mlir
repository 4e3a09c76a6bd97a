// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,choose-layouts' | filecheck %s

// The convolution stores its 16 channels innermost, and the Relu follows it. The function's
// result keeps the model's order, so only its reads change.
// CHECK-LABEL: @carried_through
// CHECK:         fusion.stage [i0 < 1, i2 < 10, i1 < 16] reduce
// CHECK:         fusion.stage [i0 < 1, i2 < 10, i1 < 16] {
// CHECK-NEXT:      fusion.read %{{.*}}[0, i2, i1]
// CHECK:         fusion.stage [i0 < 1, i1 < 16, i2 < 10] {
// CHECK-NEXT:      fusion.read %{{.*}}[0, i2, i1]
func.func @carried_through(%x: !graph.tensor<f32[1, 8, 12]>) -> !graph.tensor<f32[1, 16, 10]> {
  %w = graph.constant weight "w" : f32[16, 8, 3]
  %a = graph.conv %x, %w groups 1 strides [1] dilations [1] pads [0, 0] : f32[1, 16, 10] from [0 Conv "conv"]
  %b = graph.relu %a : f32[1, 16, 10]
  %r = graph.neg %b : f32[1, 16, 10]
  func.return %r : !graph.tensor<f32[1, 16, 10]>
}

// CHECK-LABEL: @a_result_keeps_its_order
// CHECK:         fusion.stage [i0 < 1, i1 < 16, i2 < 10] reduce
func.func @a_result_keeps_its_order(%x: !graph.tensor<f32[1, 8, 12]>) -> !graph.tensor<f32[1, 16, 10]> {
  %w = graph.constant weight "w" : f32[16, 8, 3]
  %r = graph.conv %x, %w groups 1 strides [1] dilations [1] pads [0, 0] : f32[1, 16, 10] from [1 Conv "last"]
  func.return %r : !graph.tensor<f32[1, 16, 10]>
}

// CHECK-LABEL: @already_columns_last
// CHECK:         fusion.stage [i0 < 10, i1 < 16] reduce
func.func @already_columns_last(%x: !graph.tensor<f32[10, 8]>) -> !graph.tensor<f32[10, 16]> {
  %w = graph.constant weight "m" : f32[8, 16]
  %a = graph.matmul %x, %w : f32[10, 16] from [2 MatMul "product"]
  %r = graph.relu %a : f32[10, 16]
  func.return %r : !graph.tensor<f32[10, 16]>
}

// Reshaping the result costs nothing as long as it keeps its order.
// CHECK-LABEL: @viewed
// CHECK:         fusion.stage [i0 < 1, i1 < 16, i2 < 10] reduce
func.func @viewed(%x: !graph.tensor<f32[1, 8, 12]>) -> !graph.tensor<f32[160]> {
  %w = graph.constant weight "w" : f32[16, 8, 3]
  %a = graph.conv %x, %w groups 1 strides [1] dilations [1] pads [0, 0] : f32[1, 16, 10] from [3 Conv "flat"]
  %r = graph.reshape %a [160] : f32[160]
  func.return %r : !graph.tensor<f32[160]>
}

// The stage runs along i1, so the constant gets that axis innermost.
// CHECK-LABEL: @constant_follows
// CHECK-NEXT:    %[[C:.*]] = graph.constant values [1.0, 3.0, 5.0, 2.0, 4.0, 6.0] : f32[2, 3]
// CHECK:         fusion.read %[[C]][i0, i1]
func.func @constant_follows() -> !graph.tensor<f32[2, 3]> {
  %c = graph.constant values [1.0, 2.0, 3.0, 4.0, 5.0, 6.0] : f32[3, 2]
  %r = graph.transpose %c [1, 0] : f32[2, 3]
  func.return %r : !graph.tensor<f32[2, 3]>
}

// CHECK:     graph.remark "ConvFormatRefreshFusionPass" outcome applied from [0 Conv "conv"]
// CHECK:     outcome declined reason "the result leaves the kernels{{.*}} from [1 Conv "last"]
// CHECK-NOT: MatMul
// CHECK:     outcome declined reason "the result leaves the kernels{{.*}} from [3 Conv "flat"]
