// RUN: fusewright-opt %s -p convert-loops-to-mlir | filecheck %s
// RUN: echo 'func.func @main(%%x: !graph.tensor<f32[2]>) { func.return }' | not fusewright-opt -p convert-loops-to-mlir 2>&1 | filecheck %s --check-prefix EARLY
// EARLY: @main is not at the loop level

// The ports get their shapes back, and the sizes come from the inputs.
// CHECK:      builtin.module {
// CHECK-NEXT:   "memref.global"() {{.*}}"main_constant_0"{{.*}}dense<"0x0000803f00000040"> : tensor<2xf32>
// CHECK-NEXT:   func.func @main(%[[X:[0-9]+]]: memref<?x8xf32>) -> memref<?x8xf32> attributes {llvm.emit_c_interface, fusewright.inputs = ["x"], fusewright.outputs = ["y"]}
// CHECK:          %[[N:[0-9]+]] = memref.dim %[[X]]
// CHECK:          %[[Y:[0-9]+]] = memref.alloc({{.*}} : memref<?x8xf32>
func.func @main(%x: memref<?xf32>, %y: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n, 8]]>, outputs = #graph.ports<["y" f32[n, 8]]>} {
  %table = loop.constant values [1.0, 2.0] size 2 : memref<?xf32>
  // CHECK: cf.assert %{{.*}}, "too short"
  loop.check [1 <= n] "too short"
  // CHECK: "scf.parallel"(%{{[0-9]+}}, %[[N]], %{{[0-9]+}})
  // CHECK:   %[[LOCAL:[0-9]+]] = memref.alloc
  // CHECK:   vector.load
  // CHECK:   vector.maskedload
  // CHECK:   "vector.gather"
  // CHECK:   scf.for {{.*}} iter_args
  // CHECK:     scf.if
  // CHECK-NEXT:  memref.load
  // CHECK:   vector.store
  // CHECK:   memref.dealloc %[[LOCAL]]
  // CHECK: fusewright.nodes = ["first"]
  loop.kernel {
    loop.for threads [t0 < n] {
      %local = loop.alloc 8 : memref<?xf32>
      %dense = loop.load %x[t0 * 8 + lane] : vector<8xf32>
      %masked = loop.load %x[t0 * 8 + lane - 1] if [1 <= lane] : vector<8xf32>
      %apart = loop.load %table[mod(lane, 2)] : vector<8xf32>
      %sum = loop.reduce arith.addf [k0 < 3] {
        %a = loop.load %table[k0] if [k0 <= 1] : f32
        scalar.yield %a
      } : f32
      loop.store %dense, %y[t0 * 8 + lane]
    }
  } from [0 Add "first"]
  // CHECK: scf.while
  // CHECK:   scf.if
  // CHECK:     memref.store
  loop.for serial [s < n] {
    loop.break [3 <= s]
    %one = arith.constant 1.0 : f32
    loop.store %one, %y[s]
  }
  // CHECK: func.return %[[Y]]
  func.return
}
