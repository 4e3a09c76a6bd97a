// RUN: fusewright-opt %s -p convert-graph-to-fusion | filecheck %s

// CHECK-LABEL: @broadcast
// CHECK-NEXT:    fusion.kernel tile [i0, i1] {
// CHECK-NEXT:      fusion.stage [i0 < n, i1 < 4] {
// CHECK-NEXT:        %[[A:.*]] = fusion.read %x[i0, i1]
// CHECK-NEXT:        %[[B:.*]] = fusion.read %column[i0, 0]
// CHECK-NEXT:        arith.subf %[[A]], %[[B]]
// CHECK:           } : f32[n, 4] from [7 Sub "difference"]
func.func @broadcast(%x: !graph.tensor<f32[n, 4]>, %column: !graph.tensor<f32[n, 1]>) -> !graph.tensor<f32[n, 4]> {
  %r = graph.sub %x, %column : f32[n, 4] from [7 Sub "difference"]
  func.return %r : !graph.tensor<f32[n, 4]>
}

// A constant with one value becomes a number, and one with two stays a tensor.
// CHECK-LABEL: @constants
// CHECK-NEXT:    %mixed = graph.constant
// CHECK-NEXT:    fusion.kernel
// CHECK:           arith.constant 2.000000e+00 : f32
// CHECK:         fusion.kernel
// CHECK:           fusion.read %mixed[i0]
func.func @constants(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %same = graph.constant values [2.0, 2.0] : f32[2]
  %mixed = graph.constant values [2.0, 3.0] : f32[2]
  %a = graph.mul %x, %same : f32[2]
  %r = graph.mul %a, %mixed : f32[2]
  func.return %r : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @transpose
// CHECK:         fusion.stage [i0 < 3, i1 < 4, i2 < 2] {
// CHECK-NEXT:      fusion.read %x[i2, i0, i1]
func.func @transpose(%x: !graph.tensor<f32[2, 3, 4]>) -> !graph.tensor<f32[3, 4, 2]> {
  %r = graph.transpose %x [1, 2, 0] : f32[3, 4, 2]
  func.return %r : !graph.tensor<f32[3, 4, 2]>
}

// Padding is a guard, only on the padded side, and the bias is a second stage.
// CHECK-LABEL: @conv
// CHECK:         %[[SUM:.*]] = fusion.stage {{.*}} reduce arith.addf over [k0 < 2, k1 < 3] {
// CHECK-NEXT:      fusion.read %x[0, k0, i2 * 2 + k1 - 1] if [1 <= i2 * 2 + k1] : f32
// CHECK-NEXT:      fusion.read %w[i1, k0, k1]
// CHECK:         fusion.stage
// CHECK-NEXT:      fusion.read %[[SUM]]
// CHECK-NEXT:      fusion.read %bias[i1]
func.func @conv(%x: !graph.tensor<f32[1, 2, 8]>, %w: !graph.tensor<f32[5, 2, 3]>, %bias: !graph.tensor<f32[5]>) -> !graph.tensor<f32[1, 5, 4]> {
  %r = graph.conv %x, %w, %bias groups 1 strides [2] dilations [1] pads [1, 0] : f32[1, 5, 4]
  func.return %r : !graph.tensor<f32[1, 5, 4]>
}

// CHECK-LABEL: @gather
// CHECK:         %[[NARROW:.*]] = scalar.checked {{.*}}Gather node 'embed': an index is outside an axis of size 10
// CHECK-NEXT:    %[[I:.*]] = scalar.cast %[[NARROW]] i32 to i64
// CHECK-NEXT:    fusion.read %table[%[[I]], i1]
func.func @gather(%table: !graph.tensor<f32[10, 4]>, %ids: !graph.tensor<i64[3]>) -> !graph.tensor<f32[3, 4]> {
  %r = graph.gather %table, %ids axis 0 : f32[3, 4] from [0 Gather "embed"]
  func.return %r : !graph.tensor<f32[3, 4]>
}

// CHECK-LABEL: @no_expression
// CHECK-NEXT:    graph.bind %size to [n]
// CHECK-NEXT:    graph.check [1 <= n] "empty"
// CHECK-NEXT:    func.return
func.func @no_expression(%size: !graph.tensor<i64[1]>) {
  graph.bind %size to [n]
  graph.check [1 <= n] "empty"
  func.return
}
