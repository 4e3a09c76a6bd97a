// RUN: fusewright-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: expected f32[n], found f32[3]
func.func @main(%x: !graph.tensor<f32[n]>, %y: !graph.tensor<f32[3]>) {
  %r = graph.if [2 <= n] { graph.yield %x } { graph.yield %y } : f32[n]
  func.return
}

// -----

// CHECK: expected k as one whole size, found [k + 1]
func.func @main(%x: !graph.tensor<f32[n]>) {
  %r = graph.if [2 <= n] finds [k] { graph.yield %x } { graph.yield %x } : f32[k + 1]
  func.return
}

// -----

// CHECK: expected a region that yields 1, found 2
func.func @main(%x: !graph.tensor<f32[n]>) {
  %r = graph.if [2 <= n] { graph.yield %x } { graph.yield %x, %x } : f32[n]
  func.return
}

// -----

// CHECK: expected f32[n], found f32[3]
func.func @main(%x: !graph.tensor<f32[n]>, %y: !graph.tensor<f32[3]>) {
  %r = graph.loop %x [t < 9] {
  ^bb0(%s: !graph.tensor<f32[n]>):
    graph.yield %y
  } : f32[n]
  func.return
}

// -----

// CHECK: expected `until` just in a loop with `count`
func.func @main(%x: !graph.tensor<f32[n]>) {
  %r = graph.loop [t < 9] { graph.yield %x until [n <= t] } : f32[9, n]
  func.return
}

// -----

// CHECK: expected f32[9, n], found f32[c, n]
func.func @main(%x: !graph.tensor<f32[n]>) {
  %r = graph.loop [t < 9] count c { graph.yield %x until [n <= t] } : f32[9, n]
  func.return
}

// -----

// CHECK: expected the body's symbols to stay inside it, found ['t']
func.func @main() {
  %r = graph.loop [t < 9] {
    %row = graph.iota t : i64[t]
    graph.yield %row
  } : i64[9, t]
  func.return
}

// -----

// CHECK: expected a serial loop with one axis around it
func.func @main() {
  loop.for parallel [i < 4] { loop.break [2 <= i] }
  func.return
}

// -----

// CHECK: expected the result of a loop.alloc
func.func @main(%x: memref<?xf32>) {
  loop.grow %x size 8
  func.return
}

// -----

// CHECK: expected only serial loops around it, found threads
func.func @main(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for threads [i < 4] { %z = loop.choose %x, %y [2 <= i] : memref<?xf32> }
  func.return
}

// -----

// CHECK: expected a vector whose length it finds, found f32[n]
func.func @main(%x: !graph.tensor<f32[n]>) {
  %all = graph.loop [t < 3] joins 1 { graph.yield %x } : f32[n]
  func.return
}
