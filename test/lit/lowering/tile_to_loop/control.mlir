// RUN: fusewright-opt %s -p 'set-target{target="generic"},convert-graph-to-fusion,fuse,convert-fusion-to-loops' | fusewright-opt | filecheck %s

// The body fuses into one kernel. The state is the row before, so nothing is copied.
// CHECK-LABEL: @state_lives_in_its_stack
// CHECK-SAME:    (%x: memref<?xf32>, %[[OUT:.*]]: memref<?xf32>)
// CHECK-NEXT:    loop.for serial [t < 9] {
// CHECK-NEXT:      %[[BEFORE:.*]] = loop.view %[[OUT]] offset max(t - 1, 0) * 32
// CHECK-NEXT:      %[[STATE:.*]] = loop.choose %x, %[[BEFORE]] [t <= 0]
// CHECK-NEXT:      %[[ROW:.*]] = loop.view %[[OUT]] offset t * 32
// CHECK-NEXT:      loop.kernel
// CHECK:             loop.load %[[STATE]][
// CHECK:             loop.store %{{.*}}, %[[ROW]][
// CHECK-NOT:       loop.kernel
// CHECK:         func.return
func.func @state_lives_in_its_stack(%x: !graph.tensor<f32[8]>) -> !graph.tensor<f32[9, 8]> {
  %last, %rows = graph.loop %x [t < 9] {
  ^bb0(%s: !graph.tensor<f32[8]>):
    %sum = graph.add %s, %x : f32[8]
    %next = graph.tanh %sum : f32[8]
    graph.yield %next, %next
  } : f32[8], f32[9, 8]
  func.return %rows : !graph.tensor<f32[9, 8]>
}

// A stack that grows may move, so the state has two buffers of its own.
// CHECK-LABEL: @ends_early
// CHECK:         %[[STACK:.*]] = loop.alloc 0
// CHECK-NEXT:    %[[EVEN:.*]] = loop.alloc n
// CHECK-NEXT:    %[[ODD:.*]] = loop.alloc n
// CHECK:         loop.grow %[[STACK]] size n + n * t
// CHECK:         loop.choose %[[EVEN]], %[[ODD]] [mod(t, 2) <= 0]
// CHECK:         loop.break [n <= t]
// CHECK:         be c
// CHECK:         func.return %[[STACK]]
func.func @ends_early(%x: !graph.tensor<f32[n]>) -> !graph.tensor<f32[c, n]> {
  %last, %rows = graph.loop %x [t < 9] count c {
  ^bb0(%s: !graph.tensor<f32[n]>):
    %next = graph.tanh %s : f32[n]
    graph.yield %next, %next until [n <= t]
  } : f32[n], f32[c, n]
  func.return %rows : !graph.tensor<f32[c, n]>
}

// Both branches write straight to the output.
// CHECK-LABEL: @branches
// CHECK-SAME:    (%x: memref<?xf32>, %[[OUT:.*]]: memref<?xf32>)
// CHECK-NEXT:    loop.if [2 <= n]
// CHECK:           math.tanh
// CHECK-NEXT:      loop.store %{{.*}}, %[[OUT]][
// CHECK:         loop.if
// CHECK:           arith.negf
// CHECK-NEXT:      loop.store %{{.*}}, %[[OUT]][
// CHECK-NOT:     loop.kernel
// CHECK:         func.return
func.func @branches(%x: !graph.tensor<f32[n]>) -> !graph.tensor<f32[n]> {
  %r = graph.if [2 <= n] {
    %a = graph.tanh %x : f32[n]
    graph.yield %a
  } {
    %b = graph.neg %x : f32[n]
    graph.yield %b
  } : f32[n]
  func.return %r : !graph.tensor<f32[n]>
}

// An unused loop goes, unless it defines a symbol.
// CHECK-LABEL: @unused
// CHECK-NOT:     loop.for serial [t < 7]
// CHECK:         loop.for serial [t < 9]
func.func @unused(%x: !graph.tensor<f32[n]>) -> !graph.tensor<i64[c]> {
  %a = graph.loop [t < 7] { graph.yield %x } : f32[7, n]
  %b = graph.loop [t < 9] count c { graph.yield %x until [n <= t] } : f32[c, n]
  %r = graph.iota c : i64[c]
  func.return %r : !graph.tensor<i64[c]>
}

// Each part is written where the last one ended, and nothing is copied.
// CHECK-LABEL: @joined
// CHECK:       loop.for serial [t < n] {
// CHECK:         be k_before_
// CHECK-NEXT:    loop.grow %[[ALL:.*]] size k_before_ + t
// CHECK-NEXT:    loop.view %[[ALL]] offset k_before_ * 8
// CHECK:         scalar.position [k_before_ + t]
func.func @joined(%x: !graph.tensor<f32[n]>) -> !graph.tensor<i64[k]> {
  %all = graph.loop [t < n] joins 1 finds [k] {
    %part = graph.iota t : i64[t]
    graph.yield %part
  } : i64[k]
  func.return %all : !graph.tensor<i64[k]>
}
