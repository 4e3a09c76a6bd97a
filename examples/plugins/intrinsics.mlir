// RUN: fusewright-opt %s --load %S/intrinsics.py -p 'set-target{target="x86-64-v3"},compile' | filecheck %s

// CHECK: loop.contract {{.*}} native my_tile source {{.*}} rows 6 columns 16
// CHECK: loop.contract
// CHECK-NOT: native
// CHECK: reason "it is no plain product of f32"
func.func @both(%x: !graph.tensor<f32[48, 48]>, %d: !graph.tensor<f64[48, 48]>) -> (!graph.tensor<f32[48, 48]>, !graph.tensor<f64[48, 48]>) {
  %y = graph.matmul %x, %x : f32[48, 48]
  %z = graph.matmul %d, %d : f64[48, 48]
  func.return %y, %z : !graph.tensor<f32[48, 48]>, !graph.tensor<f64[48, 48]>
}
