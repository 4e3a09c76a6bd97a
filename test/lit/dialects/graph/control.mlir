// RUN: fusewright-opt %s | fusewright-opt | filecheck %s

// CHECK-LABEL: @branches
// CHECK-NEXT:    %r = graph.if [2 <= n] finds [k] {
// CHECK-NEXT:      graph.yield %x
// CHECK-NEXT:    } {
// CHECK-NEXT:      graph.yield %y
// CHECK-NEXT:    } : f32[k]
func.func @branches(%x: !graph.tensor<f32[n]>, %y: !graph.tensor<f32[3]>) {
  %r = graph.if [2 <= n] finds [k] {
    graph.yield %x
  } {
    graph.yield %y
  } : f32[k]
  func.return
}

// CHECK-LABEL: @doubling
// CHECK-NEXT:    %last, %rows = graph.loop %x [t < 9] count c varying [v] finds [k] {
// CHECK-NEXT:    ^bb0(%s: !graph.tensor<f32[v]>):
// CHECK:           graph.yield %next, %x until [100 <= v]
// CHECK-NEXT:    } : f32[k], f32[c, n]
func.func @doubling(%x: !graph.tensor<f32[n]>) {
  %last, %rows = graph.loop %x [t < 9] count c varying [v] finds [k] {
  ^bb0(%s: !graph.tensor<f32[v]>):
    %next = graph.concat %s, %s axis 0 : f32[2 * v]
    graph.yield %next, %x until [100 <= v]
  } : f32[k], f32[c, n]
  func.return
}

// CHECK-LABEL: @joining
// CHECK-SAME:    forms = #graph.forms<["x" optional sequence of int4 like [?, 3], "y" maps]>
// CHECK-NEXT:    %all = graph.loop [t < n] joins 1 finds [k] {
// CHECK:         } : i64[k]
func.func @joining(%x: !graph.tensor<f32[n]>) attributes
    {forms = #graph.forms<["x" optional sequence of int4 like [?, 3], "y" maps]>} {
  %all = graph.loop [t < n] joins 1 finds [k] {
    %part = graph.iota t : i64[t]
    graph.yield %part
  } : i64[k]
  func.return
}
