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

// -----

// CHECK-LABEL: @sized_later
// CHECK-NOT:     fusion.join
// CHECK:       outcome declined reason "its size is not yet known when one of its parts is made"
func.func @sized_later(%x: !graph.tensor<f32[3]>, %size: !graph.tensor<i64[1]>) -> !graph.tensor<f32[1]> {
  %a = graph.exp %x : f32[3]
  graph.bind %size to [n]
  %steps = graph.iota n : i64[n]
  %b = graph.cast %steps to f32 : f32[n]
  %c = graph.concat %a, %b axis 0 : f32[n + 3]
  %r = graph.reduce %c add axes [0] : f32[1]
  func.return %r : !graph.tensor<f32[1]>
}

// -----

// In the result, the neighbours in a row of %a would lie 4 apart.
// CHECK-LABEL: @read_densely
// CHECK-NOT:     fusion.join
// CHECK:       outcome declined reason "the other readers of one of its parts need another layout"
func.func @read_densely(%x: !graph.tensor<f32[2, 3]>) -> (!graph.tensor<f32[3, 4]>, !graph.tensor<f32[2, 3]>) {
  %a = graph.exp %x : f32[2, 3]
  %b = graph.neg %x : f32[2, 3]
  %c = fusion.kernel tile [] {
    %turned = fusion.stage [i < 3, j < 4] {
      %is_second = scalar.holds if [2 <= j] : i1
      %second = fusion.read %b[j - 2, i] if [2 <= j] : f32
      %first = fusion.read %a[j, i] if [j <= 1] : f32
      %either = scalar.select %is_second, %second, %first : f32
      scalar.yield %either
    } : f32[3, 4]
    fusion.yield %turned
  } : f32[3, 4]
  %other = graph.neg %a : f32[2, 3]
  func.return %c, %other : !graph.tensor<f32[3, 4]>, !graph.tensor<f32[2, 3]>
}
