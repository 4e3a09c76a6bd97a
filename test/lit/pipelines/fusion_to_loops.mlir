// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},fusion-pipeline,convert-fusion-to-loops' | filecheck %s

// The kernel writes straight into the caller's array, and the ports keep the shapes.
// CHECK-LABEL: @elementwise
// CHECK-SAME:    (%x: memref<?xf32>, %[[OUT:.*]]: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n, 64]]>
// CHECK-NOT:     loop.alloc
// CHECK:         loop.kernel {
// CHECK-NEXT:      loop.for threads
// CHECK:             %[[A:.*]] = loop.load %x[[AT:.*]] : f32
// CHECK-NEXT:        %[[B:.*]] = math.exp %[[A]]
// CHECK-NEXT:        loop.store %[[B]], %[[OUT]][[AT]]
// CHECK:         } from [0 Exp "exp"]
func.func @elementwise(%x: !graph.tensor<f32[n, 64]>) -> !graph.tensor<f32[n, 64]> {
  %r = graph.exp %x : f32[n, 64] from [0 Exp "exp"]
  func.return %r : !graph.tensor<f32[n, 64]>
}

// The row sums live in a buffer of the thread's own.
// CHECK-LABEL: @tile_local
// CHECK-NOT:     loop.alloc
// CHECK:         loop.for threads
// CHECK-NEXT:      %[[SUMS:.*]] = loop.alloc
// CHECK:           %[[SUM:.*]] = loop.reduce arith.addf
// CHECK:           loop.store %[[SUM]], %[[SUMS]]
// CHECK:           loop.load %[[SUMS]]
// CHECK-NOT:     loop.kernel
func.func @tile_local(%x: !graph.tensor<f32[n, 64]>) -> !graph.tensor<f32[n, 64]> {
  %sums = graph.reduce %x add axes [1] : f32[n, 1]
  %r = graph.div %x, %sums : f32[n, 64]
  func.return %r : !graph.tensor<f32[n, 64]>
}

// A product is made of register tiles, and its epilogue is in the same kernel.
// CHECK-LABEL: @matmul
// CHECK:         loop.contract
// CHECK-NOT:     loop.kernel
// CHECK:         arith.maximumf
// CHECK:         } from [0 MatMul "product", 1 Relu "relu"]
func.func @matmul(%a: !graph.tensor<f32[48, 32]>, %b: !graph.tensor<f32[32, 64]>) -> !graph.tensor<f32[48, 64]> {
  %p = graph.matmul %a, %b : f32[48, 64] from [0 MatMul "product"]
  %r = graph.relu %p : f32[48, 64] from [1 Relu "relu"]
  func.return %r : !graph.tensor<f32[48, 64]>
}

// A reduction that is no product has no register tiles.
// CHECK-LABEL: @pool
// CHECK-NOT:     loop.contract
// CHECK:         loop.reduce arith.maximumf
func.func @pool(%x: !graph.tensor<f32[1, 16, 64]>) -> !graph.tensor<f32[1, 16, 32]> {
  %r = graph.pool %x max window [2] strides [2] dilations [1] pads [0, 0] : f32[1, 16, 32]
  func.return %r : !graph.tensor<f32[1, 16, 32]>
}

// The caller owns each output, so an input that is returned is copied.
// CHECK-LABEL: @identity
// CHECK-SAME:    (%x: memref<?xf32>, %[[COPY:.*]]: memref<?xf32>)
// CHECK:         %[[V:.*]] = loop.load %x
// CHECK-NEXT:    loop.store %[[V]], %[[COPY]]
func.func @identity(%x: !graph.tensor<f32[4]>) -> !graph.tensor<f32[4]> {
  func.return %x : !graph.tensor<f32[4]>
}

// Only the run knows this output's size, so the function allocates and returns it.
// CHECK-LABEL: @sized_by_the_run
// CHECK-SAME:    (%size: memref<?xi64>) -> memref<?xi64>
// CHECK:         loop.let [%{{.*}}] be count
// CHECK-NEXT:    loop.check [count <= 100] "too many"
// CHECK-NEXT:    %[[R:.*]] = loop.alloc count
// CHECK:         func.return %[[R]]
func.func @sized_by_the_run(%size: !graph.tensor<i64[1]>) -> !graph.tensor<i64[count]> {
  graph.bind %size to [count]
  graph.check [count <= 100] "too many"
  %r = graph.iota count : i64[count]
  func.return %r : !graph.tensor<i64[count]>
}
