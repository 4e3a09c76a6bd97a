// RUN: fusewright-opt %s -p 'unroll{factor=2}' | filecheck %s

// Two iterations share one reduction loop and the read that they have in common. One is left.
// CHECK-LABEL: @side_by_side
// CHECK-NEXT:    loop.for parallel [i0 < 2] {
// CHECK-NEXT:      %[[A:[^,]*]], %[[B:.*]] = loop.reduce arith.addf [k0 < 100] {
// CHECK-NEXT:        loop.load %x[k0 * 40 + i0 * 16 + lane]
// CHECK-NEXT:        loop.load %x[k0 * 40 + i0 * 16 + lane + 8]
// CHECK-NEXT:        loop.load %w[k0 * 8 + lane]
// CHECK-NEXT:        arith.mulf
// CHECK:           loop.store %[[A]], %y[i0 * 16 + lane]
// CHECK-NEXT:      loop.store %[[B]], %y[i0 * 16 + lane + 8]
// CHECK:         loop.store %{{.*}}, %y[lane + 32]
func.func @side_by_side(%x: memref<?xf32>, %w: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i0 < 5] {
    %sum = loop.reduce arith.addf [k0 < 100] {
      %a = loop.load %x[k0 * 40 + i0 * 8 + lane] : vector<8xf32>
      %b = loop.load %w[k0 * 8 + lane] : vector<8xf32>
      %c = arith.mulf %a, %b : vector<8xf32>
      scalar.yield %c
    } : vector<8xf32>
    loop.store %sum, %y[i0 * 8 + lane]
  }
  func.return
}

// With no loop around it, the reduction splits in two, and the odd step makes a third part.
// CHECK-LABEL: @split
// CHECK-NEXT:    %[[EVEN:[^,]*]], %[[ODD:.*]] = loop.reduce arith.addf [k0 < 4] {
// CHECK-NEXT:      loop.load %x[k0 * 16 + lane]
// CHECK-NEXT:      loop.load %x[k0 * 16 + lane + 8]
// CHECK:         %[[LAST:.*]] = loop.reduce arith.addf [k0 < 1] {
// CHECK-NEXT:      loop.load %x[lane + 64]
// CHECK:         %[[PAIR:.*]] = arith.addf %[[EVEN]], %[[ODD]]
// CHECK-NEXT:    %[[ALL:.*]] = arith.addf %[[LAST]], %[[PAIR]]
// CHECK-NEXT:    loop.store %[[ALL]], %y[lane]
func.func @split(%x: memref<?xf32>, %y: memref<?xf32>) {
  %sum = loop.reduce arith.addf [k0 < 9] {
    %a = loop.load %x[k0 * 8 + lane] : vector<8xf32>
    scalar.yield %a
  } : vector<8xf32>
  loop.store %sum, %y[lane]
  func.return
}

// CHECK-LABEL: @short_or_scalar
// CHECK-NEXT:    %short = loop.reduce arith.addf [k0 < 3] {
// CHECK:         %scalar = loop.reduce arith.addf [k0 < 100] {
func.func @short_or_scalar(%x: memref<?xf32>) {
  %short = loop.reduce arith.addf [k0 < 3] {
    %a = loop.load %x[k0 * 8 + lane] : vector<8xf32>
    scalar.yield %a
  } : vector<8xf32>
  %scalar = loop.reduce arith.addf [k0 < 100] {
    %a = loop.load %x[k0] : f32
    scalar.yield %a
  } : f32
  func.return
}

// The iterations reduce over different lengths, so they cannot share a loop.
// CHECK-LABEL: @triangle
// CHECK-NEXT:    loop.for parallel [i0 < 8] {
func.func @triangle(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i0 < 8] {
    %sum = loop.reduce arith.addf [k0 < i0] {
      %a = loop.load %x[k0 * 8 + lane] : vector<8xf32>
      scalar.yield %a
    } : vector<8xf32>
    loop.store %sum, %y[i0 * 8 + lane]
  }
  func.return
}

// A guarded reduction is a border or a tail, which runs too seldom to pay for more code.
// CHECK-LABEL: @guarded
// CHECK-NEXT:    %sum = loop.reduce arith.addf [k0 < 100] {
func.func @guarded(%x: memref<?xf32>) {
  %sum = loop.reduce arith.addf [k0 < 100] {
    %a = loop.load %x[k0 * 8 + lane] if [lane <= 2] : vector<8xf32>
    scalar.yield %a
  } : vector<8xf32>
  func.return
}

// Where the lanes are parts of one sum, the reduction splits, and the loop around it stays.
// CHECK-LABEL: @along_a_row
// CHECK-NEXT:    loop.for parallel [i0 < 4] {
// CHECK-NEXT:      loop.reduce arith.addf [k0 < 4] {
func.func @along_a_row(%x: memref<?xf32>) {
  loop.for parallel [i0 < 4] {
    %lanes = loop.reduce arith.addf [k0 < 8] {
      %a = loop.load %x[i0 * 64 + k0 * 8 + lane] : vector<8xf32>
      scalar.yield %a
    } : vector<8xf32>
    %sum = vector.reduction <add>, %lanes : vector<8xf32> into f32
  }
  func.return
}

// This body is large, but each of its loads waits for the one before.
// CHECK-LABEL: @chained_loads
// CHECK-NEXT:    loop.reduce arith.addi [k0 < 4] {
func.func @chained_loads(%t: memref<?xi32>) {
  %sum = loop.reduce arith.addi [k0 < 8] {
    %a0 = loop.load %t[k0 * 8 + lane] : vector<8xi32>
    %p0 = scalar.cast %a0 i32 to i64 : vector<8xi64>
    %b0 = loop.load %t[%p0] : vector<8xi32>
    %c0 = arith.addi %b0, %b0 : vector<8xi32>
    %d0 = arith.andi %c0, %a0 : vector<8xi32>
    %a1 = arith.xori %d0, %b0 : vector<8xi32>
    %p1 = scalar.cast %a1 i32 to i64 : vector<8xi64>
    %b1 = loop.load %t[%p1] : vector<8xi32>
    %c1 = arith.addi %b1, %b1 : vector<8xi32>
    %d1 = arith.andi %c1, %a0 : vector<8xi32>
    %a2 = arith.xori %d1, %b1 : vector<8xi32>
    %p2 = scalar.cast %a2 i32 to i64 : vector<8xi64>
    %b2 = loop.load %t[%p2] : vector<8xi32>
    %c2 = arith.addi %b2, %b2 : vector<8xi32>
    %d2 = arith.andi %c2, %a0 : vector<8xi32>
    %a3 = arith.xori %d2, %b2 : vector<8xi32>
    %p3 = scalar.cast %a3 i32 to i64 : vector<8xi64>
    %b3 = loop.load %t[%p3] : vector<8xi32>
    %c3 = arith.addi %b3, %b3 : vector<8xi32>
    %d3 = arith.andi %c3, %a0 : vector<8xi32>
    %a4 = arith.xori %d3, %b3 : vector<8xi32>
    %p4 = scalar.cast %a4 i32 to i64 : vector<8xi64>
    %b4 = loop.load %t[%p4] : vector<8xi32>
    %c4 = arith.addi %b4, %b4 : vector<8xi32>
    %d4 = arith.andi %c4, %a0 : vector<8xi32>
    %a5 = arith.xori %d4, %b4 : vector<8xi32>
    scalar.yield %a5
  } : vector<8xi32>
  func.return
}

// The two vectors of a short row have a window each, and both are jammed.
// CHECK-LABEL: @two_windows
// CHECK-COUNT-2: %{{.*}}, %{{.*}} = loop.reduce arith.addf [k0 < 3]
func.func @two_windows(%x: memref<?xf32>) {
  loop.for parallel [i0 < 4] {
    %left = loop.reduce arith.addf [k0 < 3] {
      %v = loop.load %x[i0 * 14 + k0 + lane] : vector<8xf32>
      scalar.yield %v
    } : vector<8xf32>
    %right = loop.reduce arith.addf [k0 < 3] {
      %v = loop.load %x[i0 * 14 + k0 + lane + 4] : vector<8xf32>
      scalar.yield %v
    } : vector<8xf32>
  }
  func.return
}

// The last step of k0 has a shorter loop inside it, so two steps cannot share one.
// CHECK-LABEL: @ragged_inside
// CHECK-NEXT: %sum = loop.reduce arith.addf [k0 < 20] {
// CHECK-NEXT: %part = loop.reduce arith.addf [k1 < min(
func.func @ragged_inside(%x: memref<?xf32>) {
  %sum = loop.reduce arith.addf [k0 < 20] {
    %part = loop.reduce arith.addf [k1 < min(58 - k0 * 3, 3)] {
      %v = loop.load %x[k0 * 24 + k1 * 8 + lane] : vector<8xf32>
      scalar.yield %v
    } : vector<8xf32>
    scalar.yield %part
  } : vector<8xf32>
  loop.store %sum, %x[lane]
  func.return
}
