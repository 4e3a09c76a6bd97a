// RUN: fusewright-opt %s --load %S/post_dominators.py -p convert-graph-to-fusion,fuse | filecheck %s

// The diamond closes at the product of its arms, so it joins the matmul. The reduction does not.
// CHECK:     fusion.kernel
// CHECK:       reduce arith.addf
// CHECK:       math.tanh
// CHECK:     fusion.kernel
// CHECK:       reduce arith.maximumf
// CHECK-NOT: fusion.kernel
// CHECK:     reason "{{.*}}post-dominators keeps them apart
func.func @diamond(%x: !graph.tensor<f32[64, 64]>) -> !graph.tensor<f32[64, 1]> {
  %p = graph.matmul %x, %x : f32[64, 64]
  %t = graph.tanh %p : f32[64, 64]
  %g = graph.mul %p, %t : f32[64, 64]
  %y = graph.reduce %g max axes [1] : f32[64, 1]
  func.return %y : !graph.tensor<f32[64, 1]>
}
