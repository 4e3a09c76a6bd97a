// RUN: fusewright-opt %s --load %S/flash.py -p 'set-target{target="x86-64-v3"},compile' | filecheck %s

// One kernel, whose loop over the keys has both register tiles.
// CHECK:     loop.for threads [t0 < 2, t1 < {{.*}}]
// CHECK:       loop.for serial
// CHECK:         loop.contract {{.*}} rows 4 columns 24
// CHECK:         math.exp {{.*}} : vector<8xf32>
// CHECK:         loop.contract {{.*}} onto []
// CHECK-NOT: loop.kernel
func.func @attend(%q: !graph.tensor<f32[2, n, 8]>, %k: !graph.tensor<f32[2, m, 8]>) -> !graph.tensor<f32[2, n, 8]> {
  %y = flash.attention %q, %k, %k : f32[2, n, 8]
  func.return %y : !graph.tensor<f32[2, n, 8]>
}
