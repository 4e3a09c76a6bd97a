// RUN: fusewright-opt %s -p plan-memory | filecheck %s

// %a is dead by the time that %c is first written, so two buffers' room holds all three.
// CHECK-LABEL: @reuse
// CHECK-NEXT:    %[[ARENA:.*]] = loop.alloc 512 : memref<?xi8>
// CHECK-NEXT:    %a = loop.view %[[ARENA]] offset 0
// CHECK-NEXT:    %b = loop.view %[[ARENA]] offset 256
// CHECK-NEXT:    %c = loop.view %[[ARENA]] offset 0
func.func @reuse(%v: f32) attributes {inputs = #graph.ports<[]>, outputs = #graph.ports<[]>} {
  %a = loop.alloc 64 : memref<?xf32>
  %b = loop.alloc 64 : memref<?xf32>
  %c = loop.alloc 64 : memref<?xf32>
  loop.store %v, %a[0]
  loop.store %v, %b[0]
  %from_a = loop.load %a[0] : f32
  loop.store %from_a, %c[0]
  %from_b = loop.load %b[0] : f32
  func.return
}

// The next iteration reads %a again, so %b may not take its place. Offsets are aligned.
// CHECK-LABEL: @live_through_a_loop
// CHECK:         %a = loop.view %{{.*}} offset 0
// CHECK-NEXT:    %b = loop.view %{{.*}} offset 64
func.func @live_through_a_loop() attributes {inputs = #graph.ports<[]>, outputs = #graph.ports<[]>} {
  %a = loop.alloc 3 : memref<?xf32>
  %b = loop.alloc 3 : memref<?xf32>
  loop.for serial [i0 < 3] {
    %v = loop.load %a[i0] : f32
    loop.store %v, %b[i0]
  }
  func.return
}

// CHECK-LABEL: @symbolic
// CHECK-NEXT:    loop.let [n * 128] be [[OFFSET:.*]]
// CHECK-NEXT:    loop.alloc
// CHECK-NEXT:    %small = loop.view %{{.*}} offset [[OFFSET]]
// CHECK-NEXT:    %large = loop.view %{{.*}} offset 0
func.func @symbolic(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<[]>} {
  %small = loop.alloc n * 16 : memref<?xf32>
  %large = loop.alloc n * 32 : memref<?xf32>
  %v = loop.load %small[0] : f32
  loop.store %v, %large[0]
  loop.store %v, %small[0]
  func.return
}

// CHECK-LABEL: @outside_the_arena
// CHECK-NOT:     loop.view
// CHECK:         func.return
func.func @outside_the_arena(%size: i64) -> memref<?xf32> attributes {inputs = #graph.ports<[]>, outputs = #graph.ports<[]>} {
  %returned = loop.alloc 64 : memref<?xf32>
  loop.let [%size] be count
  %sized_by_the_run = loop.alloc count : memref<?xf32>
  loop.for threads [t0 < 2] {
    %private = loop.alloc 64 : memref<?xf32>
  }
  func.return %returned : memref<?xf32>
}
