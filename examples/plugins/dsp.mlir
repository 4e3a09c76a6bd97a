// RUN: fusewright-opt %s --load %S/dsp.py -p lower-dsp | filecheck %s
// RUN: fusewright-opt %s --load %S/dsp.py -p compile | filecheck %s --check-prefix=LOOPS

// CHECK-LABEL: @edges
// CHECK-NEXT:    %[[LOW:.*]] = dsp.low_pass %x decay 0.75 : f32[8, n]
// CHECK-NEXT:    %[[HIGH:.*]] = graph.sub %x, %[[LOW]]
// CHECK-NEXT:    graph.abs %[[HIGH]]

// The recurrence is one kernel, and the subtraction shares the other with abs.
// LOOPS:     loop.kernel
// LOOPS:       loop.for serial
// LOOPS:     loop.kernel
// LOOPS:       arith.subf
// LOOPS-NEXT:  math.absf
// LOOPS-NOT: loop.kernel
func.func @edges(%x: !graph.tensor<f32[8, n]>) -> !graph.tensor<f32[8, n]> {
  %high = dsp.high_pass %x decay 0.75 : f32[8, n]
  %y = graph.abs %high : f32[8, n]
  func.return %y : !graph.tensor<f32[8, n]>
}
