// RUN: fusewright-opt %s -p convert-loops-to-mlir | filecheck %s

// CHECK-LABEL: func.func @loops(
func.func @loops(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<[]>} {
  // CHECK:      %[[N:.*]] = memref.dim
  // CHECK:      "scf.parallel"(%{{[0-9]+}}, %[[N]], %{{[0-9]+}})
  // CHECK:        scf.for %{{.*}} to %[[N]]
  // CHECK:          scf.for %[[J:.*]] = %
  // CHECK:            scf.if
  // CHECK-NEXT:         %a = memref.load %{{.*}}[%[[J]]]
  // CHECK:      fusewright.nodes = ["exp"]
  loop.kernel {
    loop.for threads [t < n] {
      loop.for parallel [i < n, j < 4] {
        loop.if [j <= t] {
          %a = loop.load %x[j] : f32
        }
      }
    }
  } from [0 Exp "exp"]
  // CHECK:      cf.assert %{{.*}}, "x is empty"
  loop.check [1 <= n] "x is empty"
  func.return
}

// CHECK-LABEL: func.func @what_follows_a_break_runs_only_without_it(
func.func @what_follows_a_break_runs_only_without_it(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<[]>} {
  // CHECK:      %[[N:.*]] = memref.dim
  // CHECK:      scf.while
  // CHECK:        %[[LEAVES:.*]] = scf.if %{{.*}} -> (i1)
  // CHECK-NEXT:     %before = memref.load
  // CHECK:        %[[STAYS:.*]] = arith.xori %[[LEAVES]]
  // CHECK-NEXT:   %[[DONE:.*]] = scf.if %[[STAYS]] -> (i1)
  // CHECK-NEXT:     %after = memref.load
  // CHECK:        arith.select %[[DONE]], %[[N]]
  loop.for serial [s < n] {
    loop.if [2 <= s] {
      %before = loop.load %x[s] : f32
      loop.break [3 <= s]
    }
    %after = loop.load %x[s] : f32
  }
  func.return
}
