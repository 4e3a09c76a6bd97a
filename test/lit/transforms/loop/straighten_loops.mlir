// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},straighten-loops' | filecheck %s

// CHECK-LABEL: @runs(
// CHECK-NEXT: [r0 < 3]
// CHECK-NEXT: [i < {{.*}}min(
// CHECK-NEXT: loop.load %x[r0 * 64 + i]
// CHECK-NEXT: loop.store %v, %y[r0 * 36 + i]
func.func @runs(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i < 100] {
    %v = loop.load %x[div(i, 36) * 64 + mod(i, 36)] : f32
    loop.store %v, %y[i]
  }
  func.return
}

// CHECK-LABEL: @edges(
// CHECK-NEXT: [i < 3]
// CHECK-NEXT: loop.load %x[0]
// CHECK:      [i < 19]
// CHECK-NEXT: loop.load %x[i]
// CHECK-NEXT: %y[i + 3]
// CHECK:      [i < 4]
// CHECK-NEXT: loop.load %x[19]
// CHECK-NEXT: %y[i + 22]
func.func @edges(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i < 26] {
    %v = loop.load %x[max(min(i - 3, 19), 0)] : f32
    loop.store %v, %y[i]
  }
  func.return
}

// Must not fire: runs shorter than a vector, runs of whole vectors, a second bend that no cut
// removes, a bend that data decides, and steps that depend on one another.
// CHECK-LABEL: @whole(
// CHECK-NEXT: [a < 100]
// CHECK:      [b < 100]
// CHECK:      [c < 100]
// CHECK:      [d < 100]
// CHECK:      [e < 100]
func.func @whole(%x: memref<?xf32>, %at: memref<?xi64>) {
  loop.for parallel [a < 100] {
    %v = loop.load %x[mod(a, 7)] : f32
  }
  loop.for parallel [b < 100] {
    %v = loop.load %x[mod(b, 32)] : f32
  }
  loop.for parallel [c < 100] {
    %v = loop.load %x[min(c, 50) + div(c * 3, 20)] : f32
  }
  loop.for parallel [d < 100] {
    %place = loop.load %at[d] : i64
    %v = loop.load %x[min(d, %place)] : f32
  }
  loop.for serial [e < 100] {
    %v = loop.load %x[mod(e, 36)] : f32
  }
  func.return
}

// Each reduction's guard is judged by its own extent, though their variables have one name.
// CHECK-LABEL: @two_reductions(
// CHECK:       [k < 5]
// CHECK-NEXT:  loop.load %x[{{.*}}] if [k <= 3]
// CHECK:       [k < 3]
// CHECK-NEXT:  loop.load %x[r0 * 64 + i + k] : f32
func.func @two_reductions(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i < 100] {
    %a = loop.reduce arith.addf [k < 5] {
      %v = loop.load %x[div(i, 36) * 64 + mod(i, 36) + k] if [k <= 3] : f32
      scalar.yield %v
    } : f32
    %b = loop.reduce arith.addf [k < 3] {
      %v = loop.load %x[div(i, 36) * 64 + mod(i, 36) + k] if [k <= 3] : f32
      scalar.yield %v
    } : f32
    %c = arith.addf %a, %b : f32
    loop.store %c, %y[i]
  }
  func.return
}
