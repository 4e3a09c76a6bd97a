// RUN: fusewright-opt %s --split-input-file -p convert-graph-to-fusion,join-in-place | filecheck %s
// RUN: fusewright-opt %s --split-input-file -p convert-graph-to-fusion,join-in-place,convert-fusion-to-loops | filecheck %s --check-prefix=LOOP

// CHECK-LABEL: @in_place
// CHECK:         %[[A:.*]] = fusion.kernel
// CHECK:         %[[B:.*]] = fusion.kernel
// CHECK:         fusion.join %[[A]], %[[B]] offsets [0, 3] strides [8, 1, 8, 1] : f32[2, 8]
// CHECK:       graph.remark "ConvConcatFusionPass" outcome applied
// LOOP-LABEL:  @in_place
// LOOP-NOT:      loop.alloc
// LOOP:          loop.store %{{.*}}, %[[Y:.*]][i0 * 8 + i1]
// LOOP:          loop.store %{{.*}}, %[[Y]][i0 * 8 + i1 + 3]
// LOOP-NOT:      loop.kernel
// LOOP:          return
func.func @in_place(%x: !graph.tensor<f32[2, 3]>, %y: !graph.tensor<f32[2, 5]>) -> !graph.tensor<f32[2, 8]> {
  %a = graph.exp %x : f32[2, 3]
  %b = graph.exp %y : f32[2, 5]
  %c = graph.concat %a, %b axis 1 : f32[2, 8]
  func.return %c : !graph.tensor<f32[2, 8]>
}

// -----

// CHECK-LABEL: @an_input_is_copied
// CHECK-NOT:     fusion.join
// CHECK:       outcome declined reason "no kernel beside it makes one of its parts
func.func @an_input_is_copied(%x: !graph.tensor<f32[2, 3]>) -> !graph.tensor<f32[4, 3]> {
  %a = graph.exp %x : f32[2, 3]
  %c = graph.concat %a, %x axis 0 : f32[4, 3]
  func.return %c : !graph.tensor<f32[4, 3]>
}

// -----

// CHECK-LABEL: @a_part_is_an_output
// CHECK-NOT:     fusion.join
// CHECK:       outcome declined reason "one of its parts is also needed as a tensor of its own"
func.func @a_part_is_an_output(%x: !graph.tensor<f32[2, 3]>) -> (!graph.tensor<f32[2, 3]>, !graph.tensor<f32[4, 3]>) {
  %a = graph.exp %x : f32[2, 3]
  %b = graph.neg %x : f32[2, 3]
  %c = graph.concat %a, %b axis 0 : f32[4, 3]
  func.return %a, %c : !graph.tensor<f32[2, 3]>, !graph.tensor<f32[4, 3]>
}
