// Standard input, a pass of xDSL's own beside ours, and the IR between passes.
// RUN: fusewright-opt -p dce,convert-graph-to-fusion,fuse --print-between-passes < %s | filecheck %s --check-prefix STEPS
// STEPS:         IR after dce
// STEPS-NOT:       graph.exp
// STEPS:         IR after convert-graph-to-fusion
// STEPS-COUNT-2:   fusion.kernel
// STEPS:         fusion.kernel
// STEPS-NOT:     fusion.kernel

// The levels one at a time, through text, give what `compile` gives at once.
// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},compile' -o %t.whole
// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},graph-pipeline,fusion-pipeline' \
// RUN:   | fusewright-opt - -p loop-pipeline | diff %t.whole -
// RUN: filecheck %s --check-prefix LOOPS < %t.whole
// LOOPS: math.absf %{{.*}} : vector<8xf32>

// RUN: not fusewright-opt %s -p fuze 2>&1 | filecheck %s --check-prefix UNKNOWN
// UNKNOWN:     fusewright-opt: error: {{.*}}fuze
// UNKNOWN-NOT: Traceback

func.func @main(%x: !graph.tensor<f32[n, 8]>) -> !graph.tensor<f32[n, 8]> {
  %unused = graph.exp %x : f32[n, 8]
  %a = graph.abs %x : f32[n, 8]
  %b = graph.neg %a : f32[n, 8]
  func.return %b : !graph.tensor<f32[n, 8]>
}
