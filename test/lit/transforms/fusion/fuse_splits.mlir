// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,fuse' | filecheck %s
// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,fuse{without="group-split-convs"}' | filecheck %s --check-prefix=SLICED
// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,fuse{without="join-in-place"}' | filecheck %s --check-prefix=COPIED

// Convolutions that differ cannot be one grouped convolution, so each reads its slice in place.
// CHECK:  reduce arith.addf
// CHECK:    fusion.read %x[0, k0, i2]
// CHECK:  reduce arith.addf
// CHECK:    fusion.read %x[0, k0 + 2, i2]
// CHECK:  "SplitConvConcatFusionPass" outcome applied
// SLICED: "fuse" outcome declined reason "SplitConvConcatFusionPass is disabled
// COPIED: "SplitConvConcatFusionPass" outcome declined reason "ConvConcatFusionPass is disabled, so the results are copied"
func.func @differ(%x: !graph.tensor<f32[1, 4, 8]>, %v: !graph.tensor<f32[8, 2, 1]>, %w: !graph.tensor<f32[16, 2, 1]>) -> !graph.tensor<f32[1, 24, 8]> {
  %a = graph.slice %x starts [0, 0, 0] sizes [1, 2, 8] steps [1, 1, 1] : f32[1, 2, 8]
  %b = graph.slice %x starts [0, 2, 0] sizes [1, 2, 8] steps [1, 1, 1] : f32[1, 2, 8]
  %p = graph.conv %a, %v strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 8, 8]
  %q = graph.conv %b, %w strides [1] dilations [1] pads [0, 0] groups 1 : f32[1, 16, 8]
  %y = graph.concat %p, %q axis 1 : f32[1, 24, 8]
  func.return %y : !graph.tensor<f32[1, 24, 8]>
}
