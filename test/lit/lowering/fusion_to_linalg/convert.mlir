// RUN: fusewright-opt %s -p convert-graph-to-fusion,make-views,convert-fusion-to-linalg | filecheck %s

// CHECK-LABEL: @a_product_has_maps_and_starts_from_a_fill
// CHECK:         %[[ZEROS:.*]] = linalg.fill
// CHECK:         linalg.generic
// CHECK-SAME:      (d0, d1, d2) -> (d0, d2)>, {{.*}} -> (d2, d1)>, {{.*}} -> (d0, d1)>
// CHECK-SAME:      ["parallel", "parallel", "reduction"]
// CHECK-SAME:      outs(%[[ZEROS]] : tensor<?x4xf32>)
// CHECK:           arith.mulf
// CHECK-NEXT:      arith.addf
func.func @a_product_has_maps_and_starts_from_a_fill(%a: !graph.tensor<f32[n, 3]>, %b: !graph.tensor<f32[3, 4]>) -> !graph.tensor<f32[n, 4]> {
  %y = graph.matmul %a, %b : f32[n, 4]
  func.return %y : !graph.tensor<f32[n, 4]>
}

// CHECK-LABEL: @a_window_is_padded_with_what_takes_no_part
// CHECK:         %[[LOWEST:.*]] = arith.constant 0xff800000 : f32
// CHECK:         tensor.pad %{{.*}} low[0, 0, 1] high[0, 0, 0]
// CHECK:           tensor.yield %[[LOWEST]]
// CHECK:         tensor.empty() : tensor<3xf32>
// CHECK-NOT:     scf.if
// CHECK:         arith.maximumf
func.func @a_window_is_padded_with_what_takes_no_part(%x: !graph.tensor<f32[1, 2, 6]>) -> !graph.tensor<f32[1, 2, 3]> {
  %y = graph.pool %x max strides [2] dilations [1] pads [1, 1] window [3] : f32[1, 2, 3]
  func.return %y : !graph.tensor<f32[1, 2, 3]>
}

// CHECK-LABEL: @a_guard_outside_a_reduction_is_a_branch
// CHECK-NOT:     tensor.pad
// CHECK:         linalg.index 0
// CHECK:         scf.if
// CHECK-NEXT:      tensor.extract
func.func @a_guard_outside_a_reduction_is_a_branch(%a: !graph.tensor<f32[2]>, %b: !graph.tensor<f32[3]>) -> !graph.tensor<f32[5]> {
  %y = graph.concat %a, %b axis 0 : f32[5]
  func.return %y : !graph.tensor<f32[5]>
}

// CHECK-LABEL: @an_index_from_data_is_checked
// CHECK-SAME:    fusewright.type = tensor<5xui8>
// CHECK:         cf.assert
// CHECK:         tensor.extract
func.func @an_index_from_data_is_checked(%x: !graph.tensor<u8[5]>, %i: !graph.tensor<i64[2]>) -> !graph.tensor<u8[2]> {
  %y = graph.gather %x, %i axis 0 : u8[2]
  func.return %y : !graph.tensor<u8[2]>
}

// CHECK-LABEL: @views
// CHECK:         tensor.collapse_shape %{{.*}} {{.*}} into tensor<?xf32>
// CHECK:         tensor.expand_shape %{{.*}} {{.*}} output_shape [%{{.*}}, 2, 3]
// CHECK:         tensor.reshape
func.func @views(%x: !graph.tensor<f32[n, 6]>) -> (!graph.tensor<f32[6 * n]>, !graph.tensor<f32[n, 2, 3]>, !graph.tensor<f32[6, n]>) {
  %a = graph.reshape %x [6 * n] : f32[6 * n]
  %b = graph.reshape %x [n, 2, 3] : f32[n, 2, 3]
  %c = graph.reshape %x [6, n] : f32[6, n]
  func.return %a, %b, %c : !graph.tensor<f32[6 * n]>, !graph.tensor<f32[n, 2, 3]>, !graph.tensor<f32[6, n]>
}
